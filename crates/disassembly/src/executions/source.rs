//! The source's loops and functions, with the exact counts of a dispatch.

use clscope_model::profile::{Frame, KernelLines, Line, SourceFile, Trips};
use rustc_hash::FxHashMap;

use crate::Place;

pub struct Source<'a> {
    /// Outer loops come before those in them.
    pub loops: Vec<SourceLoop<'a>>,
    /// How often each function was entered.
    entries: Vec<u64>,
    /// The kernel's own function, unless a macro hides it.
    pub kernel: Option<usize>,
    /// Each line's function, and its innermost loop.
    function_at: FxHashMap<Frame, usize>,
    loop_at: FxHashMap<Frame, usize>,
    lines: FxHashMap<Frame, &'a Line>,
}

pub struct SourceLoop<'a> {
    pub first: Frame,
    pub last_line: u32,
    parent: Option<usize>,
    /// `None` without counts, or if they cannot be told from those of another loop on the line.
    pub trips: Option<&'a Trips>,
}

/// What code is measured against: a trip of a loop, or a run of a function.
#[derive(Clone, Copy)]
pub struct Scope {
    pub source_loop: Option<usize>,
    pub function: Option<usize>,
    /// How often that happened in all.
    pub total: u64,
}

/// How some code runs, for each time that its scope does.
#[derive(Clone, Copy)]
pub struct Share {
    /// The chance that one copy of it runs.
    pub chance: f64,
    /// The copies that it would have if the loops on the way were unrolled, and the calls inlined.
    pub copies: f64,
}

impl Share {
    fn scale(&mut self, runs: u64, of: u64) {
        let ratio = runs as f64 / of.max(1) as f64;
        (self.chance, self.copies) = (self.chance * ratio.min(1.0), self.copies * ratio.max(1.0));
    }
}

impl<'a> Source<'a> {
    pub fn new(files: &[SourceFile], name: &str, counted: Option<&'a KernelLines>) -> Self {
        let numbers = FxHashMap::from_iter(files.iter().enumerate().map(|(number, file)| (&file.name, number)));
        let framed = |line: &'a Line| Some((Frame { file: *numbers.get(&line.file)?, line: line.line }, line));
        let lines = counted.iter().flat_map(|kernel| &kernel.lines).filter_map(framed).collect();
        let (loops, entries, kernel, function_at, loop_at) = Default::default();
        let mut source = Self { loops, entries, kernel, function_at, loop_at, lines };
        for (file, SourceFile { outline, .. }) in files.iter().enumerate() {
            outline.loops.iter().for_each(|span| source.add_loop(file, *span.lines.start(), *span.lines.end()));
        }
        // A macro's loops are in no outline.
        let is_hidden =
            |(frame, line): &(&Frame, &&Line)| !line.counted.loops.is_empty() && source.head(**frame).is_none();
        let hidden = Vec::from_iter(source.lines.iter().filter(is_hidden).map(|(&frame, line)| (frame, *line)));
        for (frame, line) in hidden {
            if line.counted.loops.iter().any(|trips| trips.max_trips > 1) {
                source.add_loop(frame.file, frame.line, frame.line);
            }
        }
        for (file, SourceFile { outline, .. }) in files.iter().enumerate() {
            for span in &outline.functions {
                let (function, frames) = (source.entries.len(), span.lines.clone().map(|line| Frame { file, line }));
                source.function_at.extend(frames.clone().map(|frame| (frame, function)));
                let entries = frames.filter_map(|frame| source.runs_outside_loops(frame)).next().unwrap_or(0);
                source.entries.push(entries);
                if span.function == name && (entries > 0 || source.kernel.is_none()) {
                    source.kernel = Some(function);
                }
            }
        }
        source
    }

    fn add_loop(&mut self, file: usize, first_line: u32, last_line: u32) {
        let first = Frame { file, line: first_line };
        let all = self.lines.get(&first).map_or(&[][..], |line| &line.counted.loops);
        // A macro's `do { } while (0)` is no loop.
        let mut repeating = all.iter().filter(|trips| trips.max_trips > 1);
        let trips = repeating.next().or(all.first()).filter(|_| repeating.next().is_none());
        self.loops.push(SourceLoop { first, last_line, parent: self.loop_at(first), trips });
        self.loop_at.extend((first_line..=last_line).map(|line| (Frame { file, line }, self.loops.len() - 1)));
    }

    fn runs_outside_loops(&self, frame: Frame) -> Option<u64> {
        match self.loop_at(frame).map(|index| &self.loops[index]) {
            None => self.lines.get(&frame)?.executions,
            Some(found) => found.trips.filter(|_| found.parent.is_none()).map(|trips| trips.entries),
        }
    }

    pub fn loop_at(&self, frame: Frame) -> Option<usize> {
        self.loop_at.get(&frame).copied()
    }

    /// The loops that hold a line, innermost first.
    pub fn loops_around(&self, frame: Frame) -> impl Iterator<Item = usize> {
        std::iter::successors(self.loop_at(frame), |&index| self.loops[index].parent)
    }

    /// The loop that begins on this line.
    fn head(&self, frame: Frame) -> Option<usize> {
        self.loop_at(frame).filter(|&index| self.loops[index].first == frame)
    }

    pub fn function_at(&self, frame: Frame) -> Option<usize> {
        self.function_at.get(&frame).copied()
    }

    pub fn function_scope(&self, function: usize) -> Scope {
        Scope { source_loop: None, function: Some(function), total: self.entries[function] }
    }

    pub fn loop_scope(&self, index: usize) -> Option<Scope> {
        let SourceLoop { first, trips, .. } = self.loops[index];
        Some(Scope { source_loop: Some(index), function: self.function_at(first), total: trips?.iterations })
    }

    /// The chance that a line's only `if` is true.
    pub fn taken_share(&self, frame: Frame) -> Option<f64> {
        let [branch] = &self.lines.get(&frame)?.counted.branches[..] else { return None };
        Some(branch.taken as f64 / branch.taken.saturating_add(branch.not_taken).max(1) as f64)
    }

    /// The chance that the loop which begins on this line makes a trip, at most.
    pub fn entered_share(&self, frame: Frame) -> Option<f64> {
        Some(self.loops[self.head(frame)?].trips?.mean_trips?.min(1.0))
    }

    /// `None` if the code has no counts, or lies outside the scope.
    pub fn share(&self, stack: &[Place], scope: Scope) -> Option<Share> {
        let (mut share, mut function) = (Share { chance: 1.0, copies: 1.0 }, None);
        // Clang inlines a kernel into a stub of the same lines.
        for places in stack.chunk_by(|a, b| self.function_at(a.frame) == self.function_at(b.frame)) {
            let frame = places[0].frame;
            let mut runs = if self.head(frame).is_some() { None } else { Some(self.lines.get(&frame)?.executions?) };
            for index in self.loops_around(frame) {
                let trips = self.loops[index].trips?;
                runs.into_iter().for_each(|runs| share.scale(runs, trips.iterations));
                if Some(index) == scope.source_loop {
                    return Some(share);
                }
                share.copies *= trips.mean_trips.unwrap_or(1.0).max(1.0);
                runs = Some(trips.entries);
            }
            let own = self.function_at(frame);
            share.scale(runs?, own.filter(|_| own != scope.function).map_or(scope.total, |own| self.entries[own]));
            function = Some(own);
        }
        match function? {
            // A function that was inlined, where the line table does not say from where.
            Some(own) if Some(own) != scope.function && Some(own) != self.kernel => {
                share.scale(self.entries[own], scope.total);
                Some(share)
            }
            _ => scope.source_loop.is_none().then_some(share),
        }
    }
}
