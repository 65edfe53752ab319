//! Limits a trace to a part of the run: a range, a window of time, or where the two meet.

use std::ops::{ControlFlow, Range};

use clscope_format::api::Function;
use clscope_format::capture::{Dispatch, Ending};

use super::{Progress, Visitor};
use crate::store::{Stretches, union};
use crate::{
    Binding, Call, CodeChange, Command, FrameId, Launch, MarkedRange, Outcome, RawCommand, RoutineCall, Run, Template,
    TemplateId, Trace,
};

pub struct Limit {
    /// The name of the range, if `has_range`.
    pub range: String,
    has_range: bool,
    window: Option<Window>,
    /// For each process, the times at which its calls count.
    inside: Vec<Stretches>,
    /// The times at which no process was, and no command of the range's was running.
    pub(crate) outside: Stretches,
}

/// A stretch of the run's time.
#[derive(Clone, Debug)]
pub struct Window {
    /// The time that is counted.
    pub times: Range<u64>,
    /// When the calls that are kept began. In a steady state, the host may be ahead of `times`.
    pub calls: Range<u64>,
    /// Whether it is the program's steady state, or lies in that.
    pub is_steady: bool,
}

impl Window {
    fn name(&self) -> String {
        let end = Some(self.times.end).filter(|&ns| ns < Trace::END).map_or("the end".to_owned(), seconds);
        format!(
            "the {} from {} to {end}",
            if self.is_steady { "steady state" } else { "time" },
            seconds(self.times.start)
        )
    }
}

fn seconds(ns: u64) -> String {
    format!("{} s", (ns as f64 / 1e6).round() / 1e3)
}

#[derive(Debug, thiserror::Error)]
#[error("the program marked no range named {asked:?}; {known}")]
pub struct NoSuchRange {
    asked: String,
    known: String,
}

impl Limit {
    /// The part, in words.
    pub fn name(&self) -> String {
        let range = self.has_range.then(|| format!("the range {:?}", self.range));
        Vec::from_iter(range.into_iter().chain(self.window.as_ref().map(Window::name))).join(" in ")
    }

    /// Text that differs for any two parts of one trace, for naming caches. It is known before the limit has been found.
    pub fn key_of(range: Option<&str>, window: Option<&Window>) -> Option<String> {
        window.map(|window| format!("{range:?}\0{window:?}")).or(range.map(str::to_owned))
    }

    pub fn key(&self) -> Option<String> {
        Self::key_of(self.has_range.then_some(&self.range), self.window.as_ref())
    }

    /// From the first moment within the limit to the last.
    pub fn hull(&self) -> Range<u64> {
        let all = || self.inside.iter().flatten();
        all().map(|stretch| stretch.0).min().unwrap_or(0)..all().map(|stretch| stretch.1).max().unwrap_or(0)
    }

    /// Whether the part lies in the program's steady state.
    pub fn is_steady(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.is_steady)
    }

    /// From the first call that is kept until the device got to it, if the host was ahead. That time is not counted.
    pub fn lead(&self) -> Option<Range<u64>> {
        self.window.as_ref().map(|window| window.calls.start..window.times.start).filter(|lead| !lead.is_empty())
    }

    /// How much of a run that ends at `end_ns` lies outside.
    pub fn outside_ns(&self, end_ns: u64) -> u64 {
        let outside = union(self.outside.iter().copied().chain(self.lead().map(|it| (it.start, it.end))).collect());
        outside.iter().map(|&(start, end)| end.min(end_ns).saturating_sub(start)).sum()
    }

    /// Whether a call that began then is within the limit, with its command.
    #[inline]
    pub fn holds(&self, process: usize, ns: u64) -> bool {
        let stretches = self.inside.get(process).map_or(&[][..], Vec::as_slice);
        stretches.get(stretches.partition_point(|&(_, end)| end <= ns)).is_some_and(|&(start, _)| start <= ns)
    }
}

/// Gathers a range's stretches, or, once the trace is limited to those, the stretches in which its commands ran.
struct Finder<'a> {
    name: Option<&'a str>,
    by_process: Vec<Stretches>,
}

impl Visitor for Finder<'_> {
    const TAKES_ROUTINE_CALLS: bool = true;

    fn range(&mut self, range: &MarkedRange, run: &Run) {
        if self.name == Some(&run.ranges[range.name].name) {
            self.by_process[range.process].push((range.start_ns, range.end_ns));
        }
    }

    fn command(&mut self, command: &Command, _: &Run) {
        if let (None, Outcome::Timed(times)) = (self.name, command.outcome) {
            match self.by_process[command.process].last_mut() {
                Some((start, end)) if (*start..=*end).contains(&command.enqueued_ns) => *end = times.host.end.max(*end),
                _ => self.by_process[command.process].push((command.enqueued_ns, times.host.end)),
            }
        }
    }
}

impl Trace {
    /// From now on, walks show only the calls that began, on any thread, while their process was in a range of this
    /// name, and those calls' commands.
    pub fn limit_to(&mut self, range: &str, progress: Progress<'_>) -> Result<(), NoSuchRange> {
        self.limit_to_part(Some(range), None, progress)
    }

    /// As [`Trace::limit_to`], for a range, a window, or the times that lie in both.
    pub fn limit_to_part(
        &mut self,
        range: Option<&str>,
        window: Option<Window>,
        progress: Progress<'_>,
    ) -> Result<(), NoSuchRange> {
        let mut inside = match range {
            Some(range) => self.stretches_of(range, &|done| progress(done / 2.0))?,
            None => vec![vec![(0, Self::END)]; self.logs.len()],
        };
        if let Some(Window { calls, .. }) = &window {
            inside.iter_mut().flatten().for_each(|it| *it = (it.0.max(calls.start), it.1.min(calls.end)));
            inside.iter_mut().for_each(|stretches| stretches.retain(|(start, end)| start < end));
        }
        let (has_range, range) = (range.is_some(), range.unwrap_or_default().to_owned());
        self.limit = Some(Limit { range, has_range, window, inside: inside.clone(), outside: Vec::new() });

        let mut commands = Finder { name: None, by_process: vec![Vec::new(); self.logs.len()] };
        self.walk(&mut commands, &|done| progress(if has_range { 0.5 + done / 2.0 } else { done }));
        let active = union(inside.into_iter().chain(commands.by_process).flatten().collect());
        let starts = std::iter::once(0).chain(active.iter().map(|stretch| stretch.1));
        let outside: Vec<_> = starts.zip(active.iter().map(|stretch| stretch.0).chain([Trace::END])).collect();
        self.limit.iter_mut().for_each(|limit| limit.outside.clone_from(&outside));
        Ok(())
    }

    /// For each process, the times at which any of its threads was in a range of this name.
    fn stretches_of(&self, range: &str, progress: Progress<'_>) -> Result<Vec<Stretches>, NoSuchRange> {
        let mut ranges = Finder { name: Some(range), by_process: vec![Vec::new(); self.logs.len()] };
        let run = self.walk(&mut ranges, progress);
        if ranges.by_process.iter().all(Vec::is_empty) {
            let mut names: Vec<_> = run.ranges.iter().map(|known| format!("{:?}", known.name)).take(20).collect();
            names.sort();
            names.dedup();
            let known = match names.is_empty() {
                true => "`clscope header` prints the functions that mark them".to_owned(),
                false => format!("those that it did include {}", names.join(", ")),
            };
            return Err(NoSuchRange { asked: range.to_owned(), known });
        }
        Ok(ranges.by_process.into_iter().map(union).collect())
    }
}

/// Shows a visitor only what is within the limit, if there is one.
pub(super) struct Limited<'a, V>(pub Option<&'a Limit>, pub &'a mut V);

impl<V> Limited<'_, V> {
    #[inline]
    fn holds(&self, process: usize, ns: u64) -> bool {
        self.0.is_none_or(|limit| limit.holds(process, ns))
    }
}

impl<V: Visitor> Visitor for Limited<'_, V> {
    const SEES_ARGUMENTS_BEGIN: bool = V::SEES_ARGUMENTS_BEGIN;
    const SEES_BINDINGS: bool = V::SEES_BINDINGS;
    const SEES_ARGUMENT_VALUES: bool = V::SEES_ARGUMENT_VALUES;
    const SEES_RAW_COMMANDS: bool = V::SEES_RAW_COMMANDS;
    const TAKES_ROUTINE_CALLS: bool = V::TAKES_ROUTINE_CALLS;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>, run: &Run) {
        if self.holds(call.process, call.start_ns) {
            self.1.routine_call(call, handle, run);
        } else {
            self.1.call_stored_in(call.frame);
        }
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, run: &Run) {
        if self.holds(call.process, call.start_ns) {
            self.1.routine_launch(call, launch, run);
        } else {
            self.1.call_stored_in(call.frame);
        }
    }

    #[inline(always)]
    fn call_stored_in(&mut self, frame: FrameId) {
        self.1.call_stored_in(frame);
    }

    fn binding(&mut self, binding: &Binding) {
        self.1.binding(binding);
    }

    #[inline(always)]
    fn raw_command(&mut self, id: TemplateId, template: &Template, command: &RawCommand, run: &Run) {
        self.1.raw_command(id, template, command, run);
    }

    #[inline(always)]
    fn call_began(&mut self, call: &Call<'_>) {
        if self.holds(call.process, call.start_ns) || call.function.names_objects() {
            self.1.call_began(call);
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        if self.holds(call.process, call.start_ns) {
            self.1.call(call, run);
        } else if call.function.names_objects() {
            self.1.call(&Call { hidden: true, ..*call }, run);
        }
    }

    #[inline]
    fn command(&mut self, command: &Command, run: &Run) {
        if self.holds(command.process, command.enqueued_ns) {
            self.1.command(command, run);
        }
    }

    fn range(&mut self, range: &MarkedRange, run: &Run) {
        if self.holds(range.process, range.start_ns) {
            self.1.range(range, run);
        }
    }

    fn argument_value(&mut self, kernel: crate::KernelId, index: u64, value: u64) {
        self.1.argument_value(kernel, index, value);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.1.pixel_size(process, image, bytes);
    }

    fn code(&mut self, change: &CodeChange<'_>) {
        self.1.code(change);
    }

    fn capture_began(&mut self, process: usize, capture: u32, dispatch: Dispatch) {
        self.1.capture_began(process, capture, dispatch);
    }

    fn copies_ran(&mut self, process: usize, capture: u32, ran: Range<u64>) {
        self.1.copies_ran(process, capture, ran);
    }

    fn capture_ended(&mut self, process: usize, capture: u32, ending: Ending) {
        self.1.capture_ended(process, capture, ending);
    }

    fn upload_hashed(&mut self, process: usize, buffer: u64, hash: u64) {
        self.1.upload_hashed(process, buffer, hash);
    }

    fn held_up(&mut self, process: usize, thread: u64, ns: u64) {
        self.1.held_up(process, thread, ns);
    }

    fn repeats(&mut self, process: usize, function: Function, count: u64, ns: u64) {
        if self.holds(process, ns) {
            self.1.repeats(process, function, count, ns);
        }
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.1.process_ended(process, run);
    }

    fn watermark(&mut self, ns: u64) -> ControlFlow<()> {
        self.1.watermark(ns)
    }
}
