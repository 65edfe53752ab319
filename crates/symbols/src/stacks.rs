//! Reads the raw stacks that a trace's processes logged, and resolves them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use clscope_format::record::{MetadataRecord, Topic};
use clscope_format::stack::{PythonCode, RawStack};
use clscope_format::wire::little_endian;
use clscope_model::manifest::Site;
use clscope_model::stacks::{StoredStacks, TreeBuilder};
use clscope_model::{StackId, Trace};
use rustc_hash::FxHashMap;

use crate::python::{self, Role};
use crate::{OwnCode, native};

/// Python frames as places in a tree's frames, the innermost first, each with whether it is an entry frame.
pub type PythonFrames = Rc<[(usize, bool)]>;

pub struct PythonSample {
    pub thread: u64,
    pub ns: u64,
    pub frames: PythonFrames,
}

/// What Linux puts after the path of a running program that has been deleted or replaced.
pub(crate) const DELETED: &str = " (deleted)";

/// A module's path, and an address as its file has it.
type Address = (Rc<str>, u64);

#[derive(Default)]
pub struct RawStacks {
    pub(crate) python_samples: Vec<PythonSample>,
    /// The paths of the modules that hold an interpreter.
    pub(crate) interpreters: BTreeSet<Rc<str>>,
    /// Why interpreters' frames could not be read.
    pub python_failures: BTreeSet<String>,
    /// The modules whose files are no longer those that ran.
    pub replaced: BTreeSet<String>,
    /// The wall clock's time at the trace's time 0.
    origin: Option<SystemTime>,
    pub(crate) builder: TreeBuilder,
    processes: BTreeMap<String, Process>,
}

#[derive(Default)]
struct Process {
    /// Size and path, by load address.
    modules: BTreeMap<u64, (u64, Rc<str>)>,
    /// An address in the interpreter, and its minor version.
    python: Option<(u64, u32)>,
    code: FxHashMap<u32, PythonCode>,
    python_frames: FxHashMap<(u32, u32), Option<usize>>,
    stacks: BTreeMap<u64, (Vec<Address>, PythonFrames)>,
    remainders: BTreeMap<u32, u32>,
}

impl Process {
    fn locate(&self, address: u64) -> Option<Address> {
        let (base, (size, path)) = self.modules.range(..=address).next_back()?;
        (address - base < *size).then(|| (path.clone(), address - base))
    }

    fn add_stack(&mut self, number: u64, stack: &RawStack, builder: &mut TreeBuilder) {
        let (minor_version, mut frames) = (self.python.map_or(0, |(_, minor)| minor), Vec::new());
        for raw in &stack.python {
            let frame = *self.python_frames.entry((raw.code, raw.offset)).or_insert_with(|| {
                Some(builder.frame(python::frame(self.code.get(&raw.code)?, minor_version, raw.offset)?))
            });
            frames.extend(frame.map(|frame| (frame, raw.is_entry)));
        }
        let native = stack.native.iter().filter_map(|&address| self.locate(address)).collect();
        self.stacks.insert(number, (native, frames.into()));
    }
}

impl RawStacks {
    pub fn read(trace: &Trace) -> Self {
        let origin_ns = trace.launchers.first().and_then(|launcher| launcher.origin_unix_ns());
        let origin = origin_ns.map(|ns| SystemTime::UNIX_EPOCH + Duration::from_nanos(ns));
        let mut all = Self { origin, ..Self::default() };
        trace.stack_records(|log, ns, record| all.add(log, ns, record));
        let interpreters = all.processes.values().filter_map(|process| Some(process.locate(process.python?.0)?.0));
        all.interpreters = interpreters.collect();
        all
    }

    fn add(&mut self, log: &str, ns: u64, MetadataRecord { topic, subject, key, value }: MetadataRecord<'_>) {
        let process = self.processes.entry(log.to_owned()).or_default();
        match topic {
            Topic::Module => {
                // Whatever lay there has been unloaded. A program that is not position-independent lies at 0.
                process.modules.extract_if(subject..subject.saturating_add(key), |_, _| subject > 0).for_each(drop);
                let mut path = String::from_utf8_lossy(value).into_owned();
                // A new build has other lines at the same addresses. Under this name, no file is found for them.
                if self.origin.is_some_and(|origin| has_changed_since(&path, origin + Duration::from_nanos(ns))) {
                    path += DELETED;
                }
                self.replaced.extend(path.strip_suffix(DELETED).map(str::to_owned));
                process.modules.insert(subject, (key, path.into()));
            }
            Topic::Python if value.is_empty() => process.python = Some((subject, key as u32)),
            Topic::Python => _ = self.python_failures.insert(String::from_utf8_lossy(value).into_owned()),
            Topic::PythonCode => _ = process.code.insert(subject as u32, PythonCode::from_bytes(key as u32, value)),
            Topic::Stack => process.add_stack(subject, &RawStack::from_bytes(value), &mut self.builder),
            Topic::Remainder => _ = process.remainders.insert(subject as u32, key as u32),
            Topic::PythonSample => {
                let frames = process.stacks.get(&key).map(|(_, frames)| frames.clone());
                let ns = ns.saturating_sub(little_endian(value));
                self.python_samples.extend(frames.map(|frames| PythonSample { thread: subject, ns, frames }));
            }
            _ => {}
        }
    }

    /// The calls' stacks, while the programs' files are at hand. `is_between` says whether a module is a loader or a
    /// layer, whose frames are left out.
    pub fn resolve(mut self, own_code: &OwnCode, is_between: impl Fn(&str) -> bool) -> StoredStacks {
        let native_frames = self.native_frames(is_between);
        let is_own = Vec::from_iter(self.builder.tree.frames.iter().map(|frame| own_code.contains(frame)));
        let (mut logs, mut remainders) = (BTreeMap::new(), BTreeMap::new());
        for (name, process) in self.processes {
            let mut resolved = Vec::<Option<(StackId, usize)>>::new();
            // A stack of Python frames alone is a sample's.
            for (&number, (native, python)) in process.stacks.iter().filter(|(_, (native, _))| !native.is_empty()) {
                let native = native.iter().filter_map(|address| native_frames.get(address)).flatten().copied();
                let native = Vec::from_iter(native);
                let frames = python::interleave(&native, python);
                let may_be_own = |&frame: &usize| is_own[frame] && !native.contains(&(frame, Role::Interpreter));
                let site = site_of(&frames, may_be_own, &self.builder.tree.frames);
                *clscope_model::entry(&mut resolved, number as usize) = self.builder.stack(&frames).zip(site);
            }
            remainders.extend((!process.remainders.is_empty()).then(|| (name.clone(), process.remainders)));
            logs.extend((!resolved.is_empty()).then_some((name, resolved)));
        }
        StoredStacks { tree: self.builder.tree, logs, remainders }
    }

    fn native_frames(&mut self, is_between: impl Fn(&str) -> bool) -> FxHashMap<Address, Vec<(usize, Role)>> {
        let mut by_module = BTreeMap::<&Rc<str>, BTreeSet<u64>>::new();
        let stacks = self.processes.values().flat_map(|process| process.stacks.values());
        for (module, address) in stacks.flat_map(|(native, _)| native) {
            by_module.entry(module).or_default().insert(*address);
        }
        let mut all = FxHashMap::default();
        for (module, addresses) in by_module.into_iter().filter(|(module, _)| !is_between(module)) {
            let (addresses, is_interpreter) = (Vec::from_iter(addresses), self.interpreters.contains(module));
            for (&address, frames) in addresses.iter().zip(native::frames_at(module, &addresses, !is_interpreter)) {
                let frames = frames.into_iter().map(|frame| {
                    let role = Role::of(is_interpreter, frame.function.as_deref());
                    (self.builder.frame(frame), role)
                });
                all.insert((module.clone(), address), frames.collect());
            }
        }
        all
    }
}

/// A time in the future comes from a file server's clock, and tells nothing.
fn has_changed_since(path: &str, seen: SystemTime) -> bool {
    std::fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| (seen..SystemTime::now()).contains(&time))
}

/// The innermost frame of the user's own code, by preference one with a line. A program may have none, such as an
/// installed tool: its innermost line is then the best that there is.
pub(crate) fn site_of(stack: &[usize], is_own: impl Fn(&usize) -> bool, frames: &[Site]) -> Option<usize> {
    // The C runtime's entry point lies in every program.
    let stack = || stack.iter().copied().filter(|&frame| frames[frame].function.as_deref() != Some("_start"));
    let has_line = |&frame: &usize| frames[frame].line.is_some();
    let is_file = |&frame: &usize| frames[frame].file.as_ref().is_some_and(|file| !file.starts_with('<'));
    let is_python = |&frame: &usize| frames[frame].module.is_empty();
    // `python -c` calls its program `<string>`, as `exec` does any.
    let command = stack().rfind(is_python).filter(|&frame| frames[frame].file.as_deref() == Some("<string>"));
    (stack().filter(&is_own).find(has_line))
        .or(command)
        .or_else(|| stack().filter(is_python).find(is_file))
        .or_else(|| stack().find(&is_own))
        .or_else(|| stack().next())
}
