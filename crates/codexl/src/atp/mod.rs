//! An `.atp` trace, or a file with only some of its sections: a header, and then a block for each thread in each.

pub mod arguments;
mod rows;

use std::borrow::Cow;

pub use rows::{CallRow, Enqueued, MarkerRow, TimeRow, site};
use rustc_hash::FxHashMap;

use crate::error::Faults;
use crate::header::Header;
use crate::lines::{self, Line};

/// Comments that only clscope writes.
pub const HIDDEN: &str = "outside the recording";
pub const UNFINISHED: &str = "did not return";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Calls,
    Times,
    Stacks,
    Markers,
    /// A section that is not read, such as HSA's.
    Other,
}

impl Section {
    /// The section that a line begins. Each version of the profiler words its headings differently.
    pub fn begun_by(line: &str) -> Option<Self> {
        let name = line.strip_prefix("=====")?.to_lowercase().replace(char::is_whitespace, " ");
        let is_opencls = name.contains("ocl") || name.contains("app profiler");
        Some(match () {
            _ if name.contains("perfmarker") => Self::Markers,
            _ if is_opencls && name.contains("stack trace") => Self::Stacks,
            _ if is_opencls && name.contains("timestamp") => Self::Times,
            _ if is_opencls && name.contains("trace") => Self::Calls,
            _ => Self::Other,
        })
    }
}

/// A row, and its line's number.
pub type Numbered<'a> = (usize, Cow<'a, str>);

#[derive(Default)]
pub struct Thread<'a> {
    pub id: u64,
    /// The nth row of these three is about the same call.
    pub calls: Vec<Numbered<'a>>,
    pub times: Vec<Numbered<'a>>,
    pub stacks: Vec<Numbered<'a>>,
    pub markers: Vec<Numbered<'a>>,
}

#[derive(Default)]
pub struct Atp<'a> {
    pub header: Header,
    pub threads: Vec<Thread<'a>>,
    pub has_other_sections: bool,
    /// Each thread's place, by its id and by how many threads before it had that id.
    places: FxHashMap<(u64, usize), usize>,
}

/// A thread's rows in one section, while they are being read.
struct Block<'a> {
    line: usize,
    thread: u64,
    promised: Option<u64>,
    rows: Vec<Numbered<'a>>,
}

impl<'a> Atp<'a> {
    /// Adds a file's sections to those that are here.
    pub fn read(&mut self, text: &'a str, faults: &mut Faults) {
        let (mut section, mut block, mut seen) = (None, None::<Block<'a>>, FxHashMap::default());
        let mut is_open = false;
        for line in lines::of(text) {
            let (text, Line { number, .. }) = (line.whole(), line);
            is_open = line.is_open;
            if let Some(next) = Section::begun_by(&text) {
                self.close(section.zip(block.take()), false, &mut seen, faults);
                (section, self.has_other_sections) = (Some(next), self.has_other_sections || next == Section::Other);
                continue;
            }
            match (section, &mut block, text.parse::<u64>()) {
                (None, ..) => self.header.add(&text),
                (Some(Section::Other), ..) => {}
                (_, Some(Block { promised: promised @ None, .. }), Ok(count)) => *promised = Some(count),
                (.., Ok(thread)) => {
                    let next = Block { line: number, thread, promised: None, rows: Vec::new() };
                    self.close(section.zip(block.replace(next)), false, &mut seen, faults);
                }
                (_, Some(block), _) => block.rows.push((number, text)),
                _ if text.starts_with("ProfilerVersion") => self.header.add(&text),
                _ => faults.skip(number, "no thread's id comes before it"),
            }
        }
        self.close(section.zip(block), is_open, &mut seen, faults);
    }

    fn close(
        &mut self,
        block: Option<(Section, Block<'a>)>,
        is_open: bool,
        seen: &mut FxHashMap<(Section, u64), usize>,
        faults: &mut Faults,
    ) {
        let Some((section, Block { line, thread: id, promised, mut rows })) = block else { return };
        match promised {
            None => return faults.cut(format!("line {line}: a thread's rows should follow")),
            Some(promised) if promised > rows.len() as u64 => {
                rows.truncate(rows.len().saturating_sub(is_open.into()));
                faults.cut(format!("line {line}: thread {id} should have {promised} rows, and has {}", rows.len()));
            }
            Some(_) => {}
        }
        let earlier = seen.entry((section, id)).and_modify(|count| *count += 1).or_insert(0);
        let place = *self.places.entry((id, *earlier)).or_insert(self.threads.len());
        self.threads.extend((place == self.threads.len()).then(|| Thread { id, ..Thread::default() }));
        let thread = &mut self.threads[place];
        let own = match section {
            Section::Calls => &mut thread.calls,
            Section::Times => &mut thread.times,
            Section::Stacks => &mut thread.stacks,
            Section::Markers | Section::Other => &mut thread.markers,
        };
        // A file beside the trace may repeat one of its sections.
        if own.is_empty() {
            *own = rows;
        }
    }

    /// Drops the rows of times from the first that is about another call than its row of the calls.
    pub fn pair_rows(&mut self, faults: &mut Faults) {
        if let Some(count) = self.header.get("CallsLeftOut").filter(|&count| count != "0") {
            faults.cut(format!("its last {count} calls were past the limit of --maxapicalls"));
        }
        for thread in &mut self.threads {
            let agree = |((_, call), (_, time)): &(&Numbered<'_>, &Numbered<'_>)| {
                CallRow::name_in(call).zip(TimeRow::name_in(time)).is_none_or(|(call, time)| call == time)
            };
            let paired = std::iter::zip(&thread.calls, &thread.times).take_while(agree).count();
            if let Some((line, _)) = thread.times.get(paired) {
                faults.skip(*line, "from here on, the thread's times do not match its calls");
            } else if let Some((line, _)) = thread.calls.get(paired) {
                faults.cut(format!("line {line}: from here on, the calls of thread {} have no times", thread.id));
            }
            thread.times.truncate(paired);
        }
    }

    pub fn has_calls(&self) -> bool {
        self.threads.iter().any(|thread| !thread.calls.is_empty())
    }

    /// Each thread's process: its number, and its id. Only clscope writes them, as `ID:THREADS` for each in turn.
    pub fn processes(&self) -> Vec<(usize, Option<u64>)> {
        let process = |word: &str| {
            let (id, threads) = word.split_once(':')?;
            Some((id.parse().ok()?, threads.parse().ok().filter(|&threads| threads > 0)?))
        };
        let listed = self.header.get("Processes").unwrap_or_default().split_whitespace().filter_map(process);
        let each =
            listed.enumerate().flat_map(|(number, (id, threads))| std::iter::repeat_n((number, Some(id)), threads));
        each.chain(std::iter::repeat((0, None))).take(self.threads.len()).collect()
    }
}
