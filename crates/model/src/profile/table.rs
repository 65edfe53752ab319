//! Adds up one kernel's costs by line, loop and function, whichever method measured them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cost, KernelLines, Line, Outline, Region, Span, Unplaced};

pub struct SourceFile {
    pub name: String,
    pub text: Arc<str>,
    pub outline: Outline,
}

impl SourceFile {
    pub fn new(name: String, text: Arc<str>) -> Self {
        // Compilers take a lone carriage return for the end of a line.
        let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text };
        Self { name, outline: Outline::of(&text), text }
    }
}

/// Reads a header from the disk, so it is only for the machine that ran the program, or for a trace that is trusted.
pub fn read_header(path: &Path) -> Option<Arc<str>> {
    const MAX_BYTES: u64 = 16 << 20;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into())
}

/// What to call the source of the build with this id, among the `parts` that were linked.
pub fn source_name(build: &str, parts: usize) -> String {
    if parts == 1 { "<source>".to_owned() } else { format!("<source {build}>") }
}

/// A line of one of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub file: usize,
    pub line: u32,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    weight: f64,
    samples: u64,
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        (self.weight, self.samples) = (self.weight + other.weight, self.samples + other.samples);
    }
}

pub struct Table<'a> {
    files: &'a [SourceFile],
    /// The costs that have lines, by stack, innermost frame first.
    placed: BTreeMap<Vec<Frame>, Amount>,
    unplaced: BTreeMap<String, Amount>,
    /// How much hot code of each vector width, 0 for scalar, lies under each stack.
    widths: BTreeMap<(Vec<Frame>, u16), f64>,
}

impl<'a> Table<'a> {
    pub fn new(files: &'a [SourceFile]) -> Self {
        Self { files, placed: BTreeMap::new(), unplaced: BTreeMap::new(), widths: BTreeMap::new() }
    }

    /// Adds a cost. With an empty `stack`, it is listed under `symbol`.
    pub fn add(&mut self, stack: &[Frame], symbol: &str, weight: f64, samples: u64) {
        let amount = match stack {
            [] => self.unplaced.entry(symbol.to_owned()).or_default(),
            _ => self.placed.entry(stack.to_vec()).or_default(),
        };
        *amount += Amount { weight, samples };
    }

    pub fn add_width(&mut self, stack: &[Frame], bits: u16, weight: f64) {
        *self.widths.entry((stack.to_vec(), bits)).or_default() += weight;
    }

    /// Fills in the lines of `kernel`, which has its name, dispatches, time and cycles already. Returns each line's
    /// place in its list.
    pub fn fill(self, kernel: &mut KernelLines) -> BTreeMap<Frame, usize> {
        let total: f64 = self.placed.values().chain(self.unplaced.values()).map(|amount| amount.weight).sum();
        let mean_ns = kernel.total_ns.map(|ns| ns as f64 / kernel.dispatches as f64);
        let (each_ns, cycles) =
            (kernel.replay.as_ref().map(|replay| replay.replay_ns as f64).or(mean_ns), kernel.cycles);
        let cost = |amount: Amount| {
            let share = (total > 0.0).then(|| amount.weight / total);
            let part = |whole: Option<f64>| Some((share? * whole?).round() as u64);
            Cost {
                share,
                time_ns: part(each_ns),
                cycles: part(cycles.map(|cycles| cycles as f64)),
                samples: amount.samples,
            }
        };

        let (mut own, mut inclusive) = (BTreeMap::<Frame, Amount>::new(), BTreeMap::<Frame, Amount>::new());
        for (stack, &amount) in &self.placed {
            *own.entry(stack[0]).or_default() += amount;
            BTreeSet::from_iter(stack).into_iter().for_each(|&frame| *inclusive.entry(frame).or_default() += amount);
        }
        let is_hot = |file, span: &Span| {
            let (first, last) = (Frame { file, line: *span.lines.start() }, Frame { file, line: *span.lines.end() });
            inclusive.range(first..=last).next().is_some()
        };

        let mut shown: BTreeSet<_> = inclusive.keys().copied().collect();
        for (file, SourceFile { outline, .. }) in self.files.iter().enumerate() {
            // Of several versions of the kernel, only one that has cost is the one that was compiled.
            let is_found = outline.functions.iter().any(|span| span.function == kernel.name && is_hot(file, span));
            for span in
                outline.functions.iter().filter(|span| is_hot(file, span) || !is_found && span.function == kernel.name)
            {
                shown.extend(span.lines.clone().map(|line| Frame { file, line }));
                kernel.functions.push(self.region(file, span, &cost));
            }
            kernel.loops.extend(
                outline.loops.iter().filter(|span| is_hot(file, span)).map(|span| self.region(file, span, &cost)),
            );
        }
        kernel.functions.sort_by(|a, b| b.inclusive.share.unwrap_or(0.0).total_cmp(&a.inclusive.share.unwrap_or(0.0)));

        let mut positions = BTreeMap::new();
        for (file, SourceFile { name, text, .. }) in self.files.iter().enumerate() {
            let lines =
                (1..).map(|line| Frame { file, line }).zip(text.lines()).filter(|(frame, _)| shown.contains(frame));
            for (frame, text) in lines {
                positions.insert(frame, kernel.lines.len());
                kernel.lines.push(Line {
                    file: name.clone(),
                    line: frame.line,
                    text: text.trim_start_matches('\u{feff}').to_owned(),
                    own: cost(own.get(&frame).copied().unwrap_or_default()),
                    inclusive_share: cost(inclusive.get(&frame).copied().unwrap_or_default()).share,
                    ..Line::default()
                });
            }
        }
        kernel.unplaced.extend(
            self.unplaced.iter().map(|(symbol, &amount)| Unplaced { symbol: symbol.clone(), cost: cost(amount) }),
        );
        kernel.unplaced.sort_by_key(|unplaced| std::cmp::Reverse(unplaced.cost.samples));
        positions
    }

    fn region(&self, file: usize, span: &Span, cost: &impl Fn(Amount) -> Cost) -> Region {
        let is_inside = |frame: &Frame| frame.file == file && span.lines.contains(&frame.line);
        let (mut inclusive, mut own) = (Amount::default(), Amount::default());
        for (stack, &amount) in self.placed.iter().filter(|(stack, _)| stack.iter().any(is_inside)) {
            inclusive += amount;
            own += if is_inside(&stack[0]) { amount } else { Amount::default() };
        }
        let mut widths = BTreeMap::<u16, f64>::new();
        for ((_, bits), weight) in self.widths.iter().filter(|((stack, _), _)| stack.iter().any(is_inside)) {
            *widths.entry(*bits).or_default() += weight;
        }
        Region {
            function: span.function.clone(),
            file: self.files[file].name.clone(),
            first_line: *span.lines.start(),
            last_line: *span.lines.end(),
            inclusive: cost(inclusive),
            self_share: cost(own).share,
            vector_bits: widths.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(bits, _)| bits),
        }
    }
}
