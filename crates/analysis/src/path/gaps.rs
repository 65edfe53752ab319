//! The gaps in which no device ran anything, each put down to what the thread that ended it had been doing.

use std::cmp::{Ordering, Reverse};

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_model::stored;
use clscope_model::{KernelId, Run, Trace};
use serde::Serialize;

use super::schedule::THREADS_KEPT;
use super::step::{HostInterval, Step, Thread};
use super::{Idle, Part, Parts};
use crate::lru_map::LruMap;
use crate::min_heap::MinHeap;
use crate::place::{CallLocation, Place};

const LONGEST_KEPT: usize = 10;

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct GapRow {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub parts: Parts,
    /// The call that took most of it, if one took a good part.
    #[borsh(deserialize_with = "stored::interned")]
    pub longest_call: Option<&'static str>,
    /// The enqueue of the command that ended it. `None` at the end of the run.
    pub ended_by: Option<Place>,
}

/// A thread's time since the devices ran out of work, by what it went on.
#[derive(Clone, Copy, Default)]
struct Doings {
    parts: Parts,
    longest: Option<(u64, Function)>,
}

#[derive(Default)]
struct ThreadState {
    /// When the gap that `doings` is about began.
    idle_since_ns: u64,
    doings: Doings,
    /// The thread's last step. It is counted only at the next, when it is known which commands ran meanwhile.
    last: Option<(CallLocation, u64, Part)>,
}

/// A command that starts after the latest step.
struct Upcoming {
    start_ns: u64,
    end_ns: u64,
    enqueue: CallLocation,
    kernel: Option<KernelId>,
    copying_ns: u64,
    compiling_ns: u64,
    /// Its thread's doings, if the devices were idle at the enqueue, and may be so until it starts.
    doings: Option<Box<Doings>>,
}

impl Upcoming {
    /// Adds to `parts` the gap from `since_ns` to the command's start.
    #[inline(always)]
    fn divide_gap(&self, since_ns: u64, parts: &mut Parts) {
        let enqueued_ns = self.enqueue.ns.clamp(since_ns, self.start_ns);
        match &self.doings {
            _ if enqueued_ns == since_ns => {}
            Some(known) => parts.fill(enqueued_ns - since_ns, &known.parts, Part::Host),
            None => parts.add(Part::Host, enqueued_ns - since_ns),
        }
        let copying_ns = self.copying_ns.min(self.start_ns - enqueued_ns);
        parts.add(Part::Capture, copying_ns);
        let compiling_ns = self.compiling_ns.min(self.start_ns - enqueued_ns - copying_ns);
        parts.add(Part::Builds, compiling_ns);
        parts.add(Part::Latency, self.start_ns - enqueued_ns - copying_ns - compiling_ns);
    }
}

impl Ord for Upcoming {
    fn cmp(&self, other: &Self) -> Ordering {
        self.start_ns.cmp(&other.start_ns)
    }
}

impl PartialOrd for Upcoming {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Upcoming {
    fn eq(&self, other: &Self) -> bool {
        self.start_ns == other.start_ns
    }
}

impl Eq for Upcoming {}

struct Gap {
    start_ns: u64,
    duration_ns: u64,
    doings: Doings,
    ended_by: Option<(CallLocation, Option<KernelId>)>,
}

#[derive(Default)]
pub struct Gaps {
    threads: LruMap<Thread, ThreadState, THREADS_KEPT>,
    upcoming: MinHeap<Upcoming>,
    #[allow(clippy::vec_box, reason = "they are kept to be used again")]
    spare: Vec<Box<Doings>>,
    busy_until_ns: u64,
    /// Whether paused time only lies outside the trace's limit, and so is no part of any gap that is listed.
    is_limited: bool,
    count: u64,
    parts: Parts,
    longest: Vec<Gap>,
}

impl Gaps {
    pub fn new(trace: &Trace) -> Self {
        let (busy_until_ns, mut parts) = (trace.lead().map_or(0, |lead| lead.end), Parts::default());
        parts.add(Part::Paused, busy_until_ns);
        Self { is_limited: trace.limit.is_some(), busy_until_ns, parts, ..Self::default() }
    }

    #[inline(never)]
    pub fn step(&mut self, step: &Step) {
        self.sweep(step.location.ns);
        let is_next = |(start_ns, _)| self.upcoming.first().is_none_or(|other| start_ns <= other.start_ns);
        let ends_idling = self.busy_until_ns < step.location.ns && step.ran().is_some_and(is_next);
        let spare = ends_idling.then(|| self.spare.pop().unwrap_or_default());
        let thread = self.catch_up(step.thread, &step.before, step.location.ns);
        thread.last = Some((step.location, step.end_ns, step.part()));
        if let Some(((_, command), (start_ns, end_ns))) = step.enqueued().zip(step.ran()) {
            let doings = spare.map(|mut boxed| {
                boxed.parts.clear();
                boxed.parts.add_all(&thread.doings.parts);
                boxed.longest = thread.doings.longest;
                boxed
            });
            self.upcoming.push(Upcoming {
                start_ns,
                end_ns,
                enqueue: step.location,
                kernel: command.kernel,
                copying_ns: command.copying_ns,
                compiling_ns: command.compiling_ns,
                doings,
            });
        }
    }

    #[inline(always)]
    fn catch_up(&mut self, thread: Thread, interval: &HostInterval, now_ns: u64) -> &mut ThreadState {
        let (thread, idle_since_ns) = (self.threads.entry(thread), self.busy_until_ns);
        if idle_since_ns >= now_ns {
            return thread;
        }
        if std::mem::replace(&mut thread.idle_since_ns, idle_since_ns) != idle_since_ns {
            thread.doings.parts.clear();
            thread.doings.longest = None;
        }
        let (doings, idle) = (&mut thread.doings, |start: u64, end: u64| end.saturating_sub(start.max(idle_since_ns)));
        if let Some((location, end_ns, part)) = thread.last {
            doings.parts.add(part, idle(location.ns, end_ns));
            doings.longest = doings.longest.max(Some((idle(location.ns, end_ns), location.function)));
        }
        let ns = idle(interval.since_ns, now_ns);
        doings.parts.fill(ns, &interval.known, interval.rest);
        doings.longest = doings.longest.max(interval.longest.map(|(longest, function)| (longest.min(ns), function)));
        thread
    }

    #[inline(always)]
    fn sweep(&mut self, now_ns: u64) {
        while let Some(next) = self.upcoming.pop_if(|next| next.start_ns <= now_ns) {
            if next.start_ns > self.busy_until_ns {
                let since_ns = self.busy_until_ns;
                next.divide_gap(since_ns, &mut self.parts);
                self.count(next.start_ns, || {
                    let longest =
                        next.doings.as_ref().filter(|_| next.enqueue.ns > since_ns).and_then(|known| known.longest);
                    let mut doings = Doings { longest, ..Doings::default() };
                    next.divide_gap(since_ns, &mut doings.parts);
                    (doings, Some((next.enqueue, next.kernel)))
                });
            }
            self.busy_until_ns = self.busy_until_ns.max(next.end_ns);
            self.spare.extend(next.doings);
        }
    }

    /// Counts a gap. Few are among the longest, so only those are described.
    #[inline(always)]
    fn count(&mut self, end_ns: u64, describe: impl FnOnce() -> (Doings, Option<(CallLocation, Option<KernelId>)>)) {
        let (start_ns, duration_ns) = (self.busy_until_ns, end_ns - self.busy_until_ns);
        self.count += 1;
        if self.longest.get(LONGEST_KEPT - 1).is_none_or(|shortest| shortest.duration_ns < duration_ns) {
            let (mut doings, ended_by) = describe();
            let outside_ns = doings.parts.take(&[Part::Paused], if self.is_limited { u64::MAX } else { 0 });
            let (start_ns, duration_ns) = (start_ns + ended_by.map_or(0, |_| outside_ns), duration_ns - outside_ns);
            self.longest.push(Gap { start_ns, duration_ns, doings, ended_by });
            self.longest.sort_by_key(|gap| Reverse(gap.duration_ns));
            self.longest.truncate(LONGEST_KEPT);
            self.longest.pop_if(|gap| gap.duration_ns == 0);
        }
    }

    /// `thread` made the last step, and `ending` is what it did afterwards.
    pub fn finish(mut self, thread: Thread, ending: &HostInterval, run: &Run) -> Idle {
        self.sweep(run.end_ns);
        if let Some(ns @ 1..) = run.end_ns.checked_sub(self.busy_until_ns) {
            let known = self.catch_up(thread, ending, run.end_ns).doings;
            let mut doings = Doings { longest: known.longest, ..Doings::default() };
            doings.parts.fill(ns, &known.parts, Part::Host);
            self.parts.add_all(&doings.parts);
            self.count(run.end_ns, || (doings, None));
        }
        let row = |Gap { start_ns, duration_ns, doings, ended_by }| GapRow {
            start_ns,
            duration_ns,
            parts: doings.parts,
            longest_call: doings.longest.filter(|(ns, _)| *ns >= duration_ns / 10).map(|(_, function)| function.name()),
            ended_by: ended_by.map(|(location, kernel)| match kernel {
                Some(kernel) => location.place(run).launching(kernel, run),
                None => location.place(run),
            }),
        };
        Idle {
            gaps: self.count,
            total_ns: self.parts.total(),
            parts: self.parts,
            recording_ns: 0,
            longest: self.longest.into_iter().map(row).collect(),
        }
    }
}
