//! Gives the host's samples their functions and lines, and joins them to those of Python's frames.
//!
//! The two kinds are taken at different moments. They are joined only where Python stood still around the native sample.
//! Elsewhere the nearest Python sample takes its place, which keeps lines' shares true, and invents no stack.

use std::collections::{BTreeMap, BTreeSet};

use clscope_model::host_samples::{HostSamples, HostStack, Location, NativeSample, NativeSamples};
use clscope_model::manifest::Site;
use clscope_model::profile::Part;
use rustc_hash::FxHashMap;

use crate::python::{self, Role};
use crate::stacks::{DELETED, PythonFrames, PythonSample, site_of};
use crate::{OwnCode, RawStacks, native};

/// How many Python samples on each side must agree, for Python to have stood still.
const WITNESSES: usize = 3;
/// A Python sample that is further off than this says nothing of a moment.
const NEAR_NS: u64 = 50_000_000;
/// The outermost frame of a stack whose start is not known.
const CUT: &str = "(callers unknown)";
/// What stands for the interpreter's frames where there are no Python samples, as before a thread's first OpenCL call.
const UNSEEN_PYTHON: &str = "(Python, not sampled)";
/// What stands for the agent's frames.
const AGENT: &str = "[clscope]";

impl RawStacks {
    pub fn host_samples(mut self, native: &NativeSamples, own_code: &OwnCode) -> HostSamples {
        let located = self.located_frames(native, own_code);
        let stand_ins = [CUT, UNSEEN_PYTHON].map(|name| self.builder.frame(stand_in(name)));
        let frames = &self.builder.tree.frames;
        let may_be_own = |frame: &Site| frame.line.is_some() || !frame.module.is_empty() && !is_python(&frame.module);
        let is_own = Vec::from_iter(frames.iter().map(|frame| may_be_own(frame) && own_code.contains(frame)));
        let mut by_thread = FxHashMap::<u64, Vec<&PythonSample>>::default();
        self.python_samples.iter().for_each(|sample| by_thread.entry(sample.thread).or_default().push(sample));

        let (mut result, mut known, mut numbers) = (HostSamples::default(), FxHashMap::default(), FxHashMap::default());
        for sample in &native.samples {
            let around = by_thread.get(&sample.thread).map_or(&[][..], Vec::as_slice);
            let (ns, part, stack, python) = match python_at(sample.ns, around) {
                Some((near, false)) => (near.ns, Part::Program, None, Some(&near.frames)),
                still => (sample.ns, sample.part, Some(sample.stack), still.map(|(near, _)| &near.frames)),
            };
            let number = *known
                .entry((part, stack, sample.is_whole, python.map(|frames| frames.as_ptr())))
                .or_insert_with(|| {
                    let frames = joined(stack.map(|_| sample), python, native, &located, stand_ins);
                    // A linker that the runtime starts is a program like any other, and is not the user's.
                    let site = site_of(&frames, |&frame| is_own[frame], &self.builder.tree.frames).filter(|&site| {
                        is_own[site] && part != Part::Compiler || self.builder.tree.frames[site].line.is_some()
                    });
                    let stack = HostStack { part, stack: self.builder.stack(&frames).unwrap_or(0), site };
                    *numbers.entry(stack).or_insert_with(|| {
                        result.stacks.push(stack);
                        result.stacks.len() - 1
                    })
                });
            result.samples.push((ns, number, sample.cpu_ns));
        }
        result.samples.sort_unstable();
        HostSamples { tree: self.builder.tree, ..result }
    }

    /// The frames at each place. Only the user's own have lines, so that a library's function is one frame.
    fn located_frames(
        &mut self,
        native: &NativeSamples,
        own_code: &OwnCode,
    ) -> FxHashMap<Location, Vec<(usize, Role)>> {
        let mut by_module = BTreeMap::<u32, BTreeSet<u32>>::new();
        native.nodes.iter().for_each(|(at, _)| _ = by_module.entry(at.module).or_default().insert(at.offset));
        let mut all = FxHashMap::default();
        for (module, offsets) in by_module {
            let path = &*native.modules[module as usize];
            let path = &if self.replaced.contains(path) { format!("{path}{DELETED}") } else { path.to_owned() }[..];
            let addresses = addresses_of(path, &offsets).unwrap_or_else(|| vec![0; offsets.len()]);
            let is_interpreter = self.interpreters.contains(path) || is_python(path);
            let wants_lines =
                !is_interpreter && own_code.contains(&Site { module: path.to_owned(), ..Site::default() });
            for (&offset, frames) in offsets.iter().zip(native::frames_at(path, &addresses, wants_lines)) {
                let frames = frames.into_iter().map(|frame| {
                    let role = Role::of(is_interpreter, frame.function.as_deref());
                    if path.contains("clscope-agent") {
                        return (self.builder.frame(stand_in(AGENT)), role);
                    }
                    let module = if path.is_empty() { "(generated code)".to_owned() } else { frame.module };
                    (self.builder.frame(Site { address: 0, module, ..frame }), role)
                });
                all.insert(Location { module, offset }, frames.collect());
            }
        }
        all
    }
}

fn stand_in(name: &str) -> Site {
    Site { function: Some(name.to_owned()), ..Site::default() }
}

#[cfg(target_os = "linux")]
fn addresses_of(module: &str, offsets: &BTreeSet<u32>) -> Option<Vec<u64>> {
    crate::functions::Symbols::of(module, |symbols| {
        offsets.iter().map(|&offset| symbols.address_of(offset.into()).unwrap_or(0)).collect()
    })
}

/// Windows has no sampler.
#[cfg(windows)]
fn addresses_of(_: &str, _: &BTreeSet<u32>) -> Option<Vec<u64>> {
    None
}

/// A process may run Python and never call OpenCL, so that no agent names its interpreter.
fn is_python(module: &str) -> bool {
    module.rsplit('/').next().is_some_and(|name| name.trim_start_matches("lib").starts_with("python"))
}

/// The Python sample nearest to a time, and whether its neighbours show that the thread stood still there.
fn python_at<'a>(ns: u64, samples: &[&'a PythonSample]) -> Option<(&'a PythonSample, bool)> {
    let after = samples.partition_point(|sample| sample.ns < ns);
    let around = &samples[after.saturating_sub(WITNESSES)..samples.len().min(after + WITNESSES)];
    let nearest = around.iter().min_by_key(|sample| sample.ns.abs_diff(ns))?;
    let stood_still = around.len() == 2 * WITNESSES && around.iter().all(|sample| sample.frames == nearest.frames);
    (nearest.ns.abs_diff(ns) <= NEAR_NS && !nearest.frames.is_empty()).then_some((nearest, stood_still))
}

fn joined(
    sample: Option<&NativeSample>,
    python: Option<&PythonFrames>,
    native: &NativeSamples,
    located: &FxHashMap<Location, Vec<(usize, Role)>>,
    [cut, unseen_python]: [usize; 2],
) -> Vec<usize> {
    let nodes = std::iter::successors(sample.map(|sample| sample.stack), |&node| native.nodes[node].1);
    let mut frames = Vec::from_iter(nodes.flat_map(|node| &located[&native.nodes[node].0]).copied());
    let is_whole = sample.is_some_and(|sample| sample.is_whole);
    let outermost = frames.iter().rposition(|&(_, role)| role != Role::Outside);
    match outermost {
        // What starts the interpreter is the same in every sample, and is missing from those that have only Python's frames.
        Some(outermost) if is_whole => frames.truncate(outermost + 1),
        None if python.is_none() && !is_whole => frames.push((cut, Role::Outside)),
        _ => {}
    }
    if python.is_none() {
        frames.iter_mut().filter(|(_, role)| *role == Role::Evaluator).for_each(|(_, role)| *role = Role::Interpreter);
    }
    let unseen = Vec::from_iter(outermost.map(|_| (unseen_python, true)));
    let mut frames = python::interleave(&frames, python.map_or(&unseen, |frames| frames));
    frames.dedup();
    frames
}
