//! Time by host stack: the CPU time that `--lines` sampled, and the device time that calls caused.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_model::host_samples::{HostSamples, HostStack};
use clscope_model::manifest::Site;
use clscope_model::profile::Part;
use clscope_model::{Call, Command, Outcome, Problem, Progress, RoutineCall, Run, StackId, Trace, Visitor};
use serde::Serialize;

use crate::apportion::{Apportioner, Measure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// It alone needs no pass over the trace.
    Host,
    /// The host's time while none of its launcher's commands ran.
    IdleHost,
    HostAndDevice,
}

#[derive(Default)]
pub struct StackTimes {
    /// The most expensive first, as are those below.
    pub host: Vec<HostTime>,
    pub device: Vec<DeviceTime>,
    /// Whether any launcher stored samples of the host.
    pub is_sampled: bool,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct HostTime {
    pub part: Part,
    pub cpu_ns: u64,
    /// The innermost frame of the user's own code.
    pub site: Option<Site>,
    /// The innermost first.
    pub stack: Vec<Site>,
}

#[derive(Debug)]
pub struct DeviceTime {
    /// A kernel's display name, or the function that enqueued the commands.
    pub name: String,
    pub device_ns: u64,
    /// The innermost first; empty if no such command has a stack.
    pub stack: Vec<Site>,
}

/// The CPU time of one line of the user's code, with that of the libraries that it calls.
#[derive(Debug, Serialize)]
pub struct LineTime {
    /// `None` for stacks that have no frame of the user's.
    pub site: Option<Site>,
    pub cpu_ns: u64,
    pub share: f64,
    /// The innermost frame that most of the time was spent in, if that is not the line's own.
    pub most_in: Option<String>,
}

struct Gatherer {
    /// For each launcher, its samples on the trace's clock, each with whether a command of its processes was running.
    hosts: Vec<(HostSamples, Vec<bool>)>,
    device: Apportioner<StackId>,
    /// The stacks of the enqueues whose commands are still to come.
    pending: BTreeMap<u64, StackId>,
}

impl Visitor for Gatherer {
    const TAKES_ROUTINE_CALLS: bool = true;

    fn call(&mut self, call: &Call<'_>, _: &Run) {
        if !call.hidden && call.function.spec().event.is_some() && call.succeeded() {
            self.device.call(call, call.stack.map(|stack| stack.id));
            self.pending.extend(call.stack.map(|stack| (call.index, stack.id)));
        }
    }

    fn routine_launch(&mut self, call: &RoutineCall, _: &clscope_model::Launch<'_>, _: &Run) {
        self.device.routine_call(call, call.stack.map(|stack| stack.id));
        self.pending.extend(call.stack.map(|stack| (call.index, stack.id)));
    }

    fn command(&mut self, command: &Command, run: &Run) {
        self.device.command(command, self.pending.remove(&command.call));
        if let Outcome::Timed(times) = command.outcome {
            let (host, is_busy) = &mut self.hosts[run.processes[command.process].launcher];
            let [first, end] =
                [times.host.start, times.host.end].map(|ns| host.samples.partition_point(|sample| sample.0 < ns));
            is_busy[first..end.max(first)].fill(true);
        }
    }
}

impl StackTimes {
    pub fn of(trace: &Trace, wanted: Wanted, progress: Progress<'_>) -> Self {
        let mut times = Self::default();
        let hosts = trace.launchers.iter().map(|launcher| {
            let stored = launcher.host_samples().map_err(|problem| times.problems.push(problem)).ok().flatten();
            times.is_sampled |= stored.is_some();
            let (mut host, start_ns) =
                (stored.unwrap_or_default(), launcher.manifest.start.map_or(0, |it| launcher.ns(it.ticks)));
            host.samples.iter_mut().for_each(|sample| sample.0 = sample.0.saturating_add(start_ns));
            host.samples.sort_unstable();
            let is_busy = vec![false; host.samples.len()];
            (host, is_busy)
        });
        let mut gatherer =
            Gatherer { hosts: hosts.collect(), device: Apportioner::default(), pending: BTreeMap::new() };
        let run = if wanted == Wanted::Host { Run::default() } else { trace.walk(&mut gatherer, progress) };

        let within = trace.limit.as_ref().map_or(0..u64::MAX, |limit| limit.hull());
        for (host, is_busy) in &gatherer.hosts {
            let mut sums = BTreeMap::<usize, u64>::new();
            for (&(ns, stack, cpu_ns), &is_busy) in host.samples.iter().zip(is_busy) {
                if within.contains(&ns) && !(wanted == Wanted::IdleHost && is_busy) {
                    let sum = sums.entry(stack).or_default();
                    *sum = sum.saturating_add(cpu_ns);
                }
            }
            times.host.extend(sums.into_iter().filter_map(|(stack, cpu_ns)| {
                let &HostStack { part, stack, site } = host.stacks.get(stack)?;
                let site = site.and_then(|site| host.tree.frames.get(site)).cloned();
                Some(HostTime { part, cpu_ns, site, stack: host.tree.frames_of(stack).cloned().collect() })
            }));
        }
        times.device.extend(gatherer.device.parts(|_| Vec::new()).into_iter().map(|part| {
            DeviceTime {
                name: part
                    .class
                    .kernel
                    .map_or_else(|| part.class.function.name().to_owned(), |kernel| run.display_name(kernel)),
                device_ns: part[Measure::DeviceNs],
                stack: part.place.into_iter().flat_map(|stack| run.stacks.frames_of(stack)).cloned().collect(),
            }
        }));
        let has_stacks = wanted == Wanted::HostAndDevice && !run.stacks.nodes.is_empty();
        times.device.retain(|time| time.device_ns > 0 && has_stacks);
        times.host.sort_by_key(|time| Reverse(time.cpu_ns));
        times.device.sort_by_key(|time| Reverse(time.device_ns));
        times
    }

    pub fn cpu_ns(&self) -> u64 {
        self.host.iter().fold(0, |sum, time| sum.saturating_add(time.cpu_ns))
    }

    /// The host's time by line of the user's code, the most expensive first.
    pub fn lines(&self) -> Vec<LineTime> {
        let mut by_site = rustc_hash::FxHashMap::<Option<&Site>, BTreeMap<Option<String>, u64>>::default();
        for time in &self.host {
            let innermost = time.stack.first().filter(|&frame| Some(frame) != time.site.as_ref());
            let function = innermost.map(|frame| frame.short_function().unwrap_or_else(|| frame.label()));
            let sum = by_site.entry(time.site.as_ref()).or_default().entry(function).or_default();
            *sum = sum.saturating_add(time.cpu_ns);
        }
        let all_ns = self.cpu_ns().max(1);
        let line = |(site, functions): (Option<&Site>, BTreeMap<Option<String>, u64>)| {
            let cpu_ns = functions.values().fold(0, |sum: u64, &ns| sum.saturating_add(ns));
            let most_in = functions.into_iter().max_by_key(|&(_, ns)| ns).and_then(|(function, _)| function);
            LineTime { site: site.cloned(), cpu_ns, share: cpu_ns as f64 / all_ns as f64, most_in }
        };
        let mut lines = Vec::from_iter(by_site.into_iter().map(line));
        lines.sort_by_cached_key(|line| (Reverse(line.cpu_ns), line.site.as_ref().map(Site::label)));
        lines
    }
}

impl HostTime {
    /// The same time as the flat tables have it: by library or file, and function.
    pub fn hotspot(&self) -> clscope_model::profile::Hotspot {
        let names = self.stack.first().map(|frame| {
            let path = if frame.module.is_empty() { frame.file.as_deref().unwrap_or_default() } else { &frame.module };
            let within = clscope_model::manifest::file_name(path);
            vec![within.to_owned(), frame.short_function().unwrap_or_else(|| "(no symbol)".to_owned())]
        });
        clscope_model::profile::Hotspot { part: self.part, stack: names.unwrap_or_default(), cpu_ns: self.cpu_ns }
    }
}
