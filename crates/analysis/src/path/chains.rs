//! Finds the critical path forwards. Each thread, queue and event carries the sums of the chain that made it as
//! late as it is, so nothing is kept to walk back through unless a [`Trail`] is asked for.

use std::cmp::Reverse;

use clscope_format::api::Work;
use clscope_model::{KernelId, QueueId, Run, Trace};

use super::kernel_sums::KernelSums;
use super::schedule::{Hosts, THREADS_KEPT};
use super::step::{Action, Enqueue, HostInterval, Step, StepCommand, Thread};
use super::trail::Trail;
use super::{CriticalPath, Part, Parts, PathKernelRow};
use crate::lru_map::LruMap;
use crate::summary::entry;

const EVENTS_KEPT: usize = 1 << 13;
const QUEUES_KEPT: usize = 1 << 10;

#[derive(Clone, Default)]
struct Chain {
    /// The sum of its parts.
    end_ns: u64,
    parts: Parts,
    /// Each kernel's time on the chain, by its place in [`Chains::launched`].
    kernels: KernelSums,
    trail: Option<Trail>,
}

impl Chain {
    #[inline(always)]
    fn extend(&mut self, to_ns: u64, part: Part) -> u64 {
        self.leave_trail(to_ns, part);
        let ns = to_ns.saturating_sub(self.end_ns);
        self.parts.add(part, ns);
        self.end_ns += ns;
        ns
    }

    #[inline]
    fn pass(&mut self, to_ns: u64, interval: &HostInterval) {
        self.leave_trail(to_ns, interval.rest);
        self.parts.fill(to_ns.saturating_sub(self.end_ns), &interval.known, interval.rest);
        self.end_ns = self.end_ns.max(to_ns);
    }

    #[inline]
    fn leave_trail(&mut self, to_ns: u64, part: Part) {
        if let Some(trail) = &mut self.trail {
            trail.extend(self.end_ns..to_ns, part);
        }
    }
}

/// The command that ended last, of those that a step waited for.
#[derive(Clone, Copy, Default)]
pub struct Awaited {
    pub queue: QueueId,
    /// [`StepCommand::call`].
    pub call: u64,
    pub end_ns: u64,
}

type Link = Option<(Awaited, Chain)>;

#[derive(Default)]
pub struct Chains {
    /// The thread that made the latest step is kept out of `threads`.
    current: (Thread, Chain),
    threads: LruMap<Thread, Chain, THREADS_KEPT>,
    /// The command that ends last on each.
    queues: LruMap<QueueId, Link, QUEUES_KEPT>,
    events: LruMap<(usize, u64), Link, EVENTS_KEPT>,
    /// The latest command that a call blocked on.
    blocking: Link,
    /// The queue that each device's last command is from.
    devices: Vec<Option<QueueId>>,
    /// Each kernel's place in `launched`.
    slots: Vec<Option<usize>>,
    /// The kernels in the order of their first launches, which keeps the sums of a few kernels in few nodes.
    launched: Vec<KernelId>,
    /// The chain that a new thread starts with.
    first: Chain,
}

impl Chains {
    pub fn new(trace: &Trace) -> Self {
        Self::leaving(trace, None)
    }

    pub(super) fn leaving(trace: &Trace, trail: Option<Trail>) -> Self {
        let mut first = Chain { trail, ..Chain::default() };
        first.extend(trace.lead().map_or(0, |lead| lead.end), Part::Paused);
        Self { current: (Thread::default(), first.clone()), first, ..Self::default() }
    }

    #[inline(never)]
    pub fn step(&mut self, step: &Step) -> Option<Awaited> {
        if step.thread != self.current.0 {
            self.switch_to(step);
        }
        self.current.1.pass(step.location.ns, &step.before);
        let is_timed = step.enqueued().is_some_and(|(enqueue, command)| {
            match step.ran() {
                Some(times) => self.enqueue(step, enqueue, command, times),
                None => self.pass_on(step, enqueue, command),
            }
            step.ran().is_some()
        });
        let (awaited, since_ns) = match step.action {
            Action::Enqueue(enqueue) if enqueue.blocks && is_timed => (self.blocking.as_ref(), 0),
            Action::Finish(queue) => (self.queues.get(queue).and_then(Option::as_ref), step.location.ns),
            Action::Wait => (latest(of_events(&self.events, step), u64::MAX), step.location.ns),
            Action::Poll => (latest(of_events(&self.events, step), u64::MAX), step.before.polling_since_ns),
            Action::Enqueue(_) | Action::Other(_) => (None, 0),
        };
        if let Some((_, chain)) = awaited.filter(|(_, chain)| (since_ns..=step.end_ns).contains(&chain.end_ns)) {
            self.current.1.clone_from(chain);
        }
        self.current.1.extend(step.end_ns, step.part());
        awaited.map(|(awaited, _)| *awaited)
    }

    /// Locks and joins are not in the trace. A thread that made no step while another did is taken to have been
    /// waiting for it.
    #[cold]
    fn switch_to(&mut self, step: &Step) {
        let (thread, chain) = std::mem::take(&mut self.current);
        *self.threads.entry(thread) = chain;
        let own = self.threads.entry(step.thread);
        if own.end_ns == 0 {
            own.clone_from(&self.first);
        }
        let own = own.clone();
        let others = self
            .threads
            .iter()
            .map(|(_, other)| other)
            .filter(|other| (own.end_ns..=step.location.ns).contains(&other.end_ns));
        self.current = (step.thread, others.max_by_key(|other| other.end_ns).cloned().unwrap_or(own));
    }

    #[inline(always)]
    fn enqueue(&mut self, step: &Step, enqueue: &Enqueue, command: &StepCommand, (start_ns, end_ns): (u64, u64)) {
        // A command that had to wait for the device, and not for its own queue, follows another queue's.
        let last_on_device = entry(&mut self.devices, command.device).replace(command.queue);
        let own = self.queues.get(command.queue).and_then(Option::as_ref);
        let other =
            last_on_device.filter(|&queue| queue != command.queue).and_then(|queue| self.queues.get(queue)?.as_ref());
        let earlier = latest(own.into_iter().chain(other).chain(of_events(&self.events, step)), start_ns);
        let earlier = earlier.filter(|(_, chain)| chain.end_ns > step.location.ns);
        let ends_last = own.is_none_or(|(last, _)| last.end_ns <= end_ns);
        // Most commands only lengthen their queue's chain, which then needs no copy.
        let lengthens_own = ends_last && earlier.zip(own).is_some_and(|(earlier, own)| std::ptr::eq(earlier, own));

        let mut overtaking = None;
        let link = if lengthens_own {
            self.queues.entry(command.queue)
        } else {
            let copy = Some((Awaited::default(), earlier.map_or(&self.current.1, |(_, chain)| chain).clone()));
            let link = if ends_last { self.queues.entry(command.queue) } else { &mut overtaking };
            *link = copy;
            link
        };
        let Some((awaited, chain)) = link else { return };
        *awaited = Awaited { queue: command.queue, call: command.call, end_ns };
        if !enqueue.blocks {
            chain.extend(step.end_ns.min(start_ns), Part::Calls);
        }
        if command.copying_ns > 0 {
            chain.extend(start_ns.min(chain.end_ns.saturating_add(command.copying_ns)), Part::Capture);
        }
        if command.compiling_ns > 0 {
            chain.extend(start_ns.saturating_sub(command.compiling_ns), Part::Latency);
            chain.extend(start_ns, Part::Builds);
        }
        chain.extend(start_ns, Part::Latency);
        let ns = chain.extend(end_ns, part_of(command));
        if let Some(kernel) = command.kernel {
            let slot = *entry(&mut self.slots, kernel).get_or_insert_with(|| {
                self.launched.push(kernel);
                self.launched.len() - 1
            });
            chain.kernels.add(slot, ns);
        }
        if let Some(event) = enqueue.event {
            self.events.entry((command.process, event)).clone_from(link);
        }
        if enqueue.blocks {
            self.blocking.clone_from(link);
        }
    }

    /// A barrier that has no times still makes what follows it wait for all that it waits for.
    fn pass_on(&mut self, step: &Step, enqueue: &Enqueue, command: &StepCommand) {
        if command.work == Work::Other {
            let own = self.queues.get(command.queue).and_then(Option::as_ref);
            let link = latest(own.into_iter().chain(of_events(&self.events, step)), u64::MAX).cloned();
            if let Some(event) = enqueue.event {
                self.events.entry((command.process, event)).clone_from(&link);
            }
            *self.queues.entry(command.queue) = link;
        }
    }

    fn longest(&mut self, hosts: &mut Hosts, run: &Run) -> (Chain, Thread, HostInterval) {
        *self.threads.entry(self.current.0) = std::mem::take(&mut self.current.1);
        let last = self.threads.iter().max_by_key(|(_, chain)| chain.end_ns);
        let (thread, mut chain) = last.map(|(thread, chain)| (thread, chain.clone())).unwrap_or_default();
        let (thread, ending) = hosts.last_interval(thread, run.end_ns);
        chain.pass(run.end_ns, &ending);
        (chain, thread, ending)
    }

    pub(super) fn into_trail(mut self, hosts: &mut Hosts, run: &Run) -> Option<Trail> {
        self.longest(hosts, run).0.trail
    }

    /// Also returns the thread that made the last step, and what it did afterwards.
    pub fn finish(mut self, hosts: &mut Hosts, left_out: u64, run: &Run) -> (CriticalPath, Thread, HostInterval) {
        let (chain, thread, ending) = self.longest(hosts, run);
        let row = |(slot, &id): (usize, &KernelId)| {
            let (kernel, total_ns) = (&run.kernels[id], chain.kernels.get(slot));
            let build = kernel.build.map(|build| run.builds[build].id.clone());
            (total_ns > 0).then(|| PathKernelRow {
                name: kernel.name.clone(),
                display_name: run.display_name(id),
                build,
                total_ns,
            })
        };
        let mut kernels: Vec<_> = self.launched.iter().enumerate().filter_map(row).collect();
        kernels.sort_by_key(|row| Reverse(row.total_ns));
        (CriticalPath { parts: chain.parts, kernels, left_out }, thread, ending)
    }
}

#[inline]
fn of_events<'a>(
    events: &'a LruMap<(usize, u64), Link, EVENTS_KEPT>,
    step: &'a Step,
) -> impl Iterator<Item = &'a (Awaited, Chain)> {
    step.events.iter().filter_map(|&event| events.get((step.thread.0, event))?.as_ref())
}

#[inline]
fn latest<'a>(links: impl Iterator<Item = &'a (Awaited, Chain)>, by_ns: u64) -> Option<&'a (Awaited, Chain)> {
    links.filter(|(_, chain)| chain.end_ns <= by_ns).max_by_key(|(_, chain)| chain.end_ns)
}

#[inline]
fn part_of(command: &StepCommand) -> Part {
    match command.work {
        Work::Kernel | Work::CommandBuffer => Part::Kernels,
        Work::Other => Part::Latency,
        _ => Part::Transfers,
    }
}
