//! Cuts the steps into iterations, at the unit's anchor.

use std::ops::Range;

use clscope_model::{QueueId, Run, Trace, entry};
use rustc_hash::FxHashMap;

use super::iteration::{Iteration, Kept};
use super::statistics::{Last, Statistics};
use super::symbol::Symbol;
use super::{Iterations, Unit};
use crate::path::{Action, Enqueue, Part, Step, StepCommand};

/// A stretch is an iteration if it has this many quarters of the unit's firm kinds of command. Start-up and an iteration's
/// extra work may use the anchor too.
const QUARTERS_NEEDED: usize = 3;

pub struct Tracker {
    unit: Unit,
    /// Each symbol's place among the unit's commands, and the latest symbol that was looked up.
    places: FxHashMap<Symbol, usize>,
    latest: (Symbol, Option<usize>),
    /// For each of the unit's commands, the latest stretch that had it, and how many times.
    seen: Vec<(u64, u32)>,
    /// For each of the unit's commands, whether it came before the first anchor.
    came_first: Vec<bool>,
    /// For each of the unit's commands, how many have an estimate for their time, and the sum of those.
    estimates: Vec<(u64, u64)>,
    /// By queue, the latest command's symbol.
    previous: Vec<Option<Symbol>>,
    /// By queue, whether the program itself asked for profiling.
    are_profiled: Vec<bool>,
    /// Numbers the stretches from 1; 0 before the first anchor.
    stretch: u64,
    kinds_seen: usize,
    current: Iteration,
    /// When the unit's commands so far had ended, with any wait that followed them at once.
    end_ns: u64,
    follows_unit: bool,
    /// The queue of the unit's latest command, if that is untimed and nothing has shown yet that it is over.
    unfinished_queue: Option<QueueId>,
    /// When the first command since the unit's latest was enqueued.
    next_enqueued_ns: Option<u64>,
    /// The time of all kernels so far, and the part of that sum which lies in the loop.
    kernels_ns: u64,
    loop_kernels_ns: Range<u64>,
    statistics: Statistics,
}

impl Tracker {
    pub fn new(unit: Unit, trace: &Trace, run: &Run) -> Self {
        Self {
            places: unit.commands.iter().map(|&(symbol, _)| symbol).zip(0..).collect(),
            latest: (unit.commands[0].0, Some(0)),
            seen: vec![(0, 0); unit.commands.len()],
            came_first: vec![false; unit.commands.len()],
            estimates: vec![(0, 0); unit.commands.len()],
            unit,
            previous: Vec::new(),
            are_profiled: run.queues.iter().map(|queue| queue.is_profiled).collect(),
            stretch: 0,
            kinds_seen: 0,
            current: Iteration::default(),
            end_ns: 0,
            follows_unit: false,
            unfinished_queue: None,
            next_enqueued_ns: None,
            kernels_ns: 0,
            loop_kernels_ns: 0..0,
            statistics: Statistics::new(trace),
        }
    }

    #[inline(never)]
    pub fn step(&mut self, step: &Step) {
        if step.thread.0 != self.unit.process {
            return;
        }
        if !step.before.known.is_empty() {
            let (host, known) = (&mut self.current.host, &step.before.known);
            let (paused_ns, polling_ns) = (known.get(Part::Paused), known.get(Part::Polling));
            host.paused_ns += paused_ns;
            host.waiting_ns += polling_ns;
            host.calls_ns += known.total() - paused_ns - polling_ns;
        }
        if let Some((enqueue, command)) = step.enqueued() {
            self.enqueued(step, enqueue, command);
        }
        let host = &mut self.current.host;
        match step.action {
            Action::Enqueue(Enqueue { blocks: false, .. }) => host.enqueues_ns += step.duration_ns(),
            Action::Other(Part::Builds) => host.builds_ns += step.duration_ns(),
            Action::Other(_) => host.calls_ns += step.duration_ns(),
            _ => self.waited(step),
        }
    }

    #[inline(always)]
    fn waited(&mut self, step: &Step) {
        self.current.has_wait = true;
        self.current.host.waiting_ns += step.duration_ns();
        if self.follows_unit {
            self.end_ns = self.end_ns.max(step.end_ns);
        }
        if self.unfinished_queue.is_some() {
            self.seen_finished(step.location.ns..step.end_ns);
        }
    }

    /// Something `waited` for the untimed commands. If it hardly had to, they may have ended at any time before.
    fn seen_finished(&mut self, waited: Range<u64>) {
        if waited.end.saturating_sub(waited.start) >= waited.start.saturating_sub(self.end_ns) / 100 {
            self.end_ns = self.end_ns.max(waited.end);
        }
        self.unfinished_queue = None;
    }

    #[inline(always)]
    fn enqueued(&mut self, step: &Step, enqueue: &Enqueue, command: &StepCommand) {
        let (symbol, anchor) = (self.unit.symbols.of(command), self.unit.anchor);
        let is_in_place =
            anchor.after.is_none() || entry(&mut self.previous, command.queue).replace(symbol) == anchor.after;
        if symbol == anchor.symbol && is_in_place {
            self.cut(step.location.ns, command.ran.map(|(start_ns, _)| start_ns));
        }
        if symbol.is_kernel() {
            let ns = command.ran.map(|(start_ns, end_ns)| end_ns - start_ns).or(command.estimate_ns.map(u64::from));
            self.kernels_ns = self.kernels_ns.saturating_add(ns.unwrap_or(0));
        }
        if self.latest.0 != symbol {
            self.latest = (symbol, self.places.get(&symbol).copied());
        }
        if self.stretch == 0 {
            if let Some(place) = self.latest.1 {
                self.came_first[place] = true;
            }
            return;
        }
        self.follows_unit = self.latest.1.is_some_and(|place| {
            let (stretch, count) = &mut self.seen[place];
            if std::mem::replace(stretch, self.stretch) != self.stretch {
                (*count, self.kinds_seen) = (0, self.kinds_seen + 1);
            }
            *count = count.saturating_add(1);
            *count <= self.unit.commands[place].1
        });
        if self.follows_unit {
            self.end_ns = self.end_ns.max(step.end_ns).max(command.ran.map_or(0, |(_, end_ns)| end_ns));
            (self.next_enqueued_ns, self.unfinished_queue) = (None, command.is_skipped.then_some(command.queue));
            self.loop_kernels_ns.end = self.kernels_ns;
        } else {
            self.next_enqueued_ns.get_or_insert(step.location.ns);
            if let Some((start_ns, _)) = command.ran.filter(|_| self.unfinished_queue == Some(command.queue)) {
                self.seen_finished(step.location.ns..start_ns);
            }
        }
        if let (Some(ns), Some(place)) = (command.estimate_ns, self.latest.1) {
            let (count, total_ns) = &mut self.estimates[place];
            (*count, *total_ns) = (*count + 1, total_ns.saturating_add(ns.get()));
        }
        self.current.add(Kept { symbol, queue: command.queue, ran: command.ran });
        self.current.extra_commands += u64::from(!self.follows_unit);
        self.current.host.builds_ns += command.compiling_ns;
        self.current.skipped += u64::from(command.is_skipped);
        let is_stamped_anyway = enqueue.event.is_some() && self.are_profiled.get(command.queue) == Some(&true);
        self.current.added_stamps += u64::from(!command.is_skipped && !is_stamped_anyway);
    }

    #[inline(always)]
    fn is_whole(&self) -> bool {
        self.stretch > 0 && self.kinds_seen * 4 >= self.unit.firm_kinds * QUARTERS_NEEDED
    }

    /// A stretch that is no whole iteration joins the next one, or else start-up.
    #[inline(always)]
    fn cut(&mut self, enqueued_ns: u64, started_ns: Option<u64>) {
        if self.is_whole() {
            self.statistics.add(&self.current, (enqueued_ns, started_ns));
        } else if self.statistics.has_any() {
            return;
        } else {
            self.loop_kernels_ns.start = self.kernels_ns;
        }
        self.current.restart(enqueued_ns, started_ns);
        (self.stretch, self.kinds_seen) = (self.stretch + 1, 0);
    }

    /// The anchor may lie in the middle of a step, so what came before the first one can complete the last. A steady
    /// state starts at an anchor, and so has lost those commands.
    fn is_last_whole(&self) -> bool {
        let kinds = self.seen.iter().zip(&self.came_first);
        let kinds = kinds.filter(|&(&(stretch, _), &came_first)| stretch == self.stretch || came_first).count();
        self.is_whole() || kinds >= self.unit.firm_kinds || self.statistics.is_steady
    }

    pub fn finish(self, run: &Run) -> Option<Iterations> {
        let calls_end_ns = self.next_enqueued_ns.unwrap_or(u64::MAX).min(self.end_ns);
        let last = self.is_last_whole().then_some(Last { end_ns: self.end_ns, calls_end_ns });
        let estimates_ns = Vec::from_iter(self.estimates.iter().map(|&(count, ns)| ns.checked_div(count)));
        let in_loop_ns = self.loop_kernels_ns.end.saturating_sub(self.loop_kernels_ns.start);
        let kernel_share = (self.kernels_ns > 0).then(|| in_loop_ns as f64 / self.kernels_ns as f64);
        Some(Iterations { kernel_share, ..self.statistics.finish(last, &self.unit, &estimates_ns, run)? })
    }
}
