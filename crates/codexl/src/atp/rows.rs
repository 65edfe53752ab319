//! The fields of each section's rows.

use clscope_format::record::DeviceTimes;
use clscope_model::manifest::Site;

/// The latest time that is accepted, which leaves room for sums below the model's own limit.
const LATEST_NS: u64 = 1 << 61;

/// `RETURNED = NAME ( ARGUMENT;ARGUMENT /*COMMENT*/ )`
pub struct CallRow<'a> {
    pub returned: &'a str,
    pub name: &'a str,
    pub arguments: Vec<&'a str>,
    pub comment: &'a str,
}

impl<'a> CallRow<'a> {
    pub fn name_in(row: &str) -> Option<&str> {
        row.split_once('(')?.0.rsplit('=').next().map(str::trim)
    }

    pub fn parse(row: &'a str) -> Option<Self> {
        let (head, rest) = row.split_once('(')?;
        let (returned, name) = head.split_once('=').unwrap_or(("", head));
        let inside = rest.strip_suffix(')')?.trim();
        let commented = inside.strip_suffix("*/").and_then(|inside| inside.rsplit_once("/*"));
        let (inside, comment) = commented.unwrap_or((inside, ""));
        // Quotes are escaped and backslashes are not, so a Windows folder's last one looks like an escape.
        let arguments = split(inside, true).or_else(|| split(inside, false))?;
        Some(Self { returned: returned.trim(), name: name.trim(), arguments, comment })
    }

    /// How many calls the row stands for.
    pub fn repeats(&self) -> u64 {
        let stated = self.comment.trim().strip_suffix("consecutive calls");
        stated.and_then(|count| count.trim().parse::<u32>().ok()).unwrap_or(1).max(1).into()
    }
}

/// Splits a row's arguments. `None` if a string is left open.
fn split(inside: &str, has_escapes: bool) -> Option<Vec<&str>> {
    let (mut arguments, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0_usize, false);
    for (at, byte) in inside.bytes().enumerate() {
        match byte {
            b'"' if !(has_escapes && inside[..at].ends_with('\\')) => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b';' if depth == 0 => arguments.push(inside[std::mem::replace(&mut start, at + 1)..at].trim()),
            _ => {}
        }
    }
    arguments.extend(Some(inside[start..].trim()).filter(|last| !last.is_empty()));
    (!is_quoted).then_some(arguments)
}

pub struct TimeRow<'a> {
    /// The call's start and end; `None` where they are written as 0.
    pub span: Option<(u64, u64)>,
    pub enqueued: Option<Enqueued<'a>>,
}

/// What a successful enqueue's row adds.
#[derive(Clone, Copy, Default)]
pub struct Enqueued<'a> {
    /// The command's type, such as `READ_BUFFER`.
    pub command: &'a str,
    pub times: Option<DeviceTimes>,
    pub queue: u64,
    pub context: u64,
    pub device: &'a str,
    pub kernel: Option<Launched<'a>>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Launched<'a> {
    pub name: &'a str,
    pub global: &'a str,
    pub local: &'a str,
}

fn time(field: &str) -> Option<u64> {
    field.parse().ok().filter(|&ns| ns < LATEST_NS)
}

impl<'a> TimeRow<'a> {
    pub fn name_in(row: &'a str) -> Option<&'a str> {
        Self::parse_span(row).map(|(name, ..)| name)
    }

    fn parse_span(row: &'a str) -> Option<(&'a str, (u64, u64), impl Iterator<Item = &'a str>)> {
        let mut fields = row.split_whitespace().skip(1);
        let (name, start, end) = (fields.next()?, time(fields.next()?)?, time(fields.next()?)?);
        (start <= end).then_some((name, (start, end), fields))
    }

    pub fn parse(row: &'a str) -> Option<Self> {
        let (_, span, fields) = Self::parse_span(row)?;
        let fields: Vec<_> = fields.collect();
        let enqueued = if fields.is_empty() { None } else { Some(Enqueued::parse(&fields)?) };
        Some(Self { span: Some(span).filter(|&(start, _)| start > 0), enqueued })
    }
}

impl<'a> Enqueued<'a> {
    fn parse(fields: &[&'a str]) -> Option<Self> {
        /// The width of the device's field. A longer name runs into the next.
        const DEVICE_WIDTH: usize = 30;
        let &[_, command, queued, submit, start, end, queue, _, context, _, device, ref rest @ ..] = fields else {
            return None;
        };
        let (start, end) = (time(start)?, time(end)?);
        let times = DeviceTimes { queued: time(queued)?.min(start), submit: time(submit)?.min(start), start, end };
        let command = command.trim_start_matches("CL_COMMAND_");
        let is_full = device.len() >= DEVICE_WIDTH;
        let (device, kernel, bytes) = match (command, rest) {
            ("NDRANGE_KERNEL" | "TASK", &[_, name, global, local]) => {
                (device, Some(Launched { name, global, local }), None)
            }
            ("NDRANGE_KERNEL" | "TASK", &[name, global, local]) if is_full => {
                (device.rsplit_once("0x")?.0, Some(Launched { name, global, local }), None)
            }
            ("NDRANGE_KERNEL" | "TASK", _) => return None,
            (_, &[bytes]) => (device, None, bytes.parse().ok()),
            _ => (device, None, None),
        };
        Some(Self {
            command,
            times: (start > 0 && end > 0).then_some(times),
            queue: queue.parse().ok()?,
            context: context.parse().ok()?,
            device,
            kernel,
            bytes,
        })
    }

    pub fn duration_ns(&self) -> Option<u64> {
        self.times.and_then(|times| times.end.checked_sub(times.start))
    }
}

fn with_spaces(field: &str) -> String {
    field.trim().replace("&nbsp;", " ")
}

pub struct MarkerRow {
    pub ns: u64,
    pub begins: bool,
    /// The marker's name, with its group. An end may give a new one.
    pub name: Option<(String, String)>,
}

impl MarkerRow {
    pub fn parse(row: &str) -> Option<Self> {
        /// The width of a marker's name. A longer one runs into the time.
        const NAME_WIDTH: usize = 50;
        let named = |name: &str, group: &str| Some((with_spaces(name), with_spaces(group)));
        let (begins, ns, name) = match row.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            ["clBeginPerfMarker", name, ns, group] => (true, ns, named(name, group)),
            ["clBeginPerfMarker", joined, group] if joined.len() > NAME_WIDTH => {
                let name = joined.trim_end_matches(|c: char| c.is_ascii_digit());
                (true, &joined[name.len()..], named(name, group))
            }
            ["clEndPerfMarker", ns] => (false, ns, None),
            // These leave spaces as they are, so the group is taken to be one word.
            ["clEndPerfMarkerEx", ns, ref name @ .., group] => (false, ns, named(&name.join(" "), group)),
            _ => return None,
        };
        Some(Self { ns: time(ns).filter(|&ns| ns > 0)?, begins, name })
    }
}

/// The call site in a row of the stacks, which has the function called, and then its caller's name or address, line and
/// file.
pub fn site(row: &str) -> Option<Site> {
    let mut fields = row.split('\t').skip(1).map(with_spaces);
    let function = Some(fields.next()?).filter(|function| function != "NA" && !function.is_empty());
    let line = fields.next().and_then(|line| line.parse().ok()).filter(|&line| line > 0);
    let file = fields.next().filter(|file| !file.is_empty());
    (function.is_some() || file.is_some()).then(|| Site { file, line, function, module: String::new(), address: 0 })
}
