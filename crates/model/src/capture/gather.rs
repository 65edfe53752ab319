//! Joins what the agent captured with what the trace knows of each kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::capture::{Dispatch, Ending};
use clscope_format::layout;
use rustc_hash::FxHashMap;

use super::{Capture, DeviceName, Original, Peers, Recipe, refusals};
use crate::{Command, DeviceId, KernelId, Problem, Progress, Run, Shape, Trace, Visitor};

/// Some programs launch with another size every time. Past this many, only captured shapes are counted.
const SHAPES_KEPT: usize = 4096;

pub struct Gathered {
    pub run: Run,
    /// The one with most time first.
    pub kernels: Vec<Launched>,
    /// How long the program was kept waiting for the captures that were stored.
    pub cost_ns: u64,
}

/// One kernel of one build on one device.
pub struct Launched {
    pub kernel: KernelId,
    pub device: DeviceId,
    /// The first that ran it.
    pub process: usize,
    /// Those that were timed.
    pub dispatches: u64,
    pub total_ns: u64,
    pub recipe: Option<Recipe>,
    pub captures: Vec<Capture>,
    /// Why each dispatch that was tried, by its number, has no capture.
    pub refusals: Vec<(u64, Problem)>,
}

#[derive(Default)]
struct Attempt {
    dispatch: Dispatch,
    command: Option<Command>,
    ending: Option<Ending>,
}

#[derive(Default)]
struct Tally {
    process: usize,
    all: Times,
    shapes: FxHashMap<Shape, Times>,
}

#[derive(Clone, Copy, Default)]
struct Times {
    count: u64,
    total: u64,
    min: u64,
    max: u64,
}

impl Times {
    fn add(&mut self, ns: u64) {
        let min = if self.count == 0 { ns } else { self.min.min(ns) };
        *self = Self { count: self.count + 1, total: self.total.saturating_add(ns), min, max: self.max.max(ns) };
    }
}

#[derive(Default)]
struct Gatherer {
    /// By process and number.
    attempts: BTreeMap<(usize, u32), Attempt>,
    tallies: FxHashMap<(KernelId, DeviceId), Tally>,
    cost_ns: u64,
}

impl Visitor for Gatherer {
    fn capture_began(&mut self, process: usize, capture: u32, dispatch: Dispatch) {
        self.attempts.entry((process, capture)).or_default().dispatch = dispatch;
    }

    fn capture_ended(&mut self, process: usize, capture: u32, ending: Ending) {
        if let Ending::Stored { cost_ns, .. } = ending {
            self.cost_ns = self.cost_ns.saturating_add(cost_ns);
        }
        // Another thread's word that it was superseded may come first.
        let known = &mut self.attempts.entry((process, capture)).or_default().ending;
        *known = known.take().filter(|known| *known == Ending::Superseded).or(Some(ending));
    }

    fn command(&mut self, command: &Command, _: &Run) {
        let Some(kernel) = command.kernel else { return };
        let new = || Tally { process: command.process, ..Tally::default() };
        let tally = self.tallies.entry((kernel, command.device)).or_insert_with(new);
        if let Some(capture) = command.capture {
            self.attempts.entry((command.process, capture)).or_default().command = Some(*command);
        }
        let Some((ns, shape)) = command.duration_ns().zip(command.shape) else { return };
        tally.all.add(ns);
        if tally.shapes.len() < SHAPES_KEPT || command.capture.is_some() || tally.shapes.contains_key(&shape) {
            tally.shapes.entry(shape).or_default().add(ns);
        }
    }
}

impl Gathered {
    pub fn from(trace: &Trace, progress: Progress<'_>) -> Self {
        let mut gatherer = Gatherer::default();
        let run = trace.walk(&mut gatherer, progress);
        let launched = |(&(kernel, device), tally): (&(KernelId, DeviceId), &Tally)| {
            let (process, dispatches, total_ns) = (tally.process, tally.all.count, tally.all.total);
            let recipe = run.kernels[kernel].build.and_then(|build| Recipe::of(build, &run));
            let (captures, refusals) = Default::default();
            ((kernel, device), Launched { kernel, device, process, dispatches, total_ns, recipe, captures, refusals })
        };
        let mut kernels: BTreeMap<_, _> = gatherer.tallies.iter().map(launched).collect();

        for Attempt { dispatch, command, ending } in gatherer.attempts.into_values() {
            let Some((command, key)) = command.and_then(|command| Some((command, (command.kernel?, command.device))))
            else {
                continue;
            };
            let (Some(launched), name, number) = (kernels.get_mut(&key), &run.kernels[key.0].name, dispatch.number)
            else {
                continue;
            };
            match (ending, &launched.recipe) {
                (Some(Ending::Superseded), _) => {}
                _ if let Some(variable) = host_variable(key.0, &run) => {
                    launched
                        .refusals
                        .push((number, refusals::of_variable(run.readable_name(key.0), number, &variable)));
                }
                (Some(Ending::Stored { files, .. }), Some(recipe)) => {
                    let (process, device) = (&run.processes[command.process], &run.devices[command.device]);
                    let log = trace.logs[command.process].name();
                    launched.captures.push(Capture {
                        kernel: name.clone(),
                        build: recipe.id.clone(),
                        device: DeviceName {
                            label: device.label.clone(),
                            name: device.name.clone(),
                            platform: device.platform.clone(),
                        },
                        pid: process.pid,
                        loader: process.loaders.first().map(|(path, _)| path.clone()),
                        original: original(&command, &gatherer.tallies[&key]),
                        dispatch,
                        files: files.into_iter().map(|file| layout::capture_file(&log, file)).collect(),
                        seal: None,
                    });
                }
                (ending, _) => {
                    launched.refusals.push((number, refusals::problem(run.readable_name(key.0), number, ending)))
                }
            }
        }
        let mut kernels: Vec<_> = kernels.into_values().collect();
        kernels.sort_by_key(|launched| Reverse(launched.total_ns));
        Self { run, kernels, cost_ns: gatherer.cost_ns }
    }
}

/// A global variable of a kernel's that the host can write, and that a replay would find with its initial value.
fn host_variable(kernel: KernelId, run: &Run) -> Option<String> {
    let (name, parts) = (&run.kernels[kernel].name, run.compiled_parts(run.kernels[kernel].build?));
    parts.iter().find_map(|part| part.spirv()?.host_variable_of(name))
}

fn original(command: &Command, tally: &Tally) -> Original {
    let Some(shape) = command.shape else { return Original::default() };
    Original {
        global: shape.global().to_vec(),
        local: shape.local().map(<[u64]>::to_vec),
        original_ns: command.duration_ns(),
        peers: tally.shapes.get(&shape).map(|times| Peers {
            dispatches: times.count,
            min_ns: times.min,
            mean_ns: times.total / times.count,
            max_ns: times.max,
            share: times.total as f64 / tally.all.total.max(1) as f64,
        }),
    }
}
