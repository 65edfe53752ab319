//! Kernels' machine code for GPUs. It takes a build but no capture, so it is there even where a replay fails.

mod of_build;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clscope_backend::{LineMethod, Settings};
use clscope_disassembly::{Executions, Listings, Request, no_machine_code};
use clscope_format::problem::Code;
use clscope_model::capture::{DeviceName, Headers, Recipe};
use clscope_model::profile::{KernelLines, MachineCode, Profile};
use clscope_model::{Device, Problem, Progress};
use clscope_replay::{DeviceChoice, ReplayDevice, included_headers};
pub use of_build::{BuildOrder, disassemble_build};
use serde::{Deserialize, Serialize};

use crate::backends;
use crate::jobs::{Subject, Task};
use crate::replays::{Replays, is_mishap};

/// Lists the machine code of one program's kernels.
#[derive(Serialize, Deserialize)]
pub struct Disassemble {
    device: DeviceChoice,
    loader: Option<String>,
    recipe: Recipe,
    headers: Headers,
    working_directory: PathBuf,
    /// `None` for all.
    kernels: Option<Vec<String>>,
    /// Those that have exact counts.
    counted: Vec<KernelLines>,
    pub settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KernelCode {
    pub name: String,
    pub machine_code: Option<MachineCode>,
    /// Why there is no code, or it lacks lines.
    pub problem: Option<Problem>,
}

impl Disassemble {
    fn new(device: DeviceChoice, recipe: Recipe, working_directory: PathBuf) -> Self {
        let (headers, (loader, kernels, counted, settings)) =
            (included_headers(&recipe, &working_directory), Default::default());
        Self { device, loader, recipe, headers, working_directory, kernels, counted, settings }
    }
}

impl Task for Disassemble {
    const NAME: &'static str = "machine-code";
    type Output = Vec<KernelCode>;

    fn subject(&self) -> Subject {
        Subject {
            name: format!("disassembly of build {}", self.recipe.id),
            loader: self.loader.clone(),
            kernel_ns: None,
        }
    }

    fn run(self, _: &mut dyn FnMut(&Self::Output)) -> Result<Self::Output, Problem> {
        let device = &ReplayDevice::open_for_builds(&self.device)?;
        let disassembler = backends::disassembler(&device.platform).filter(|_| !device.is_cpu());
        let disassembler = disassembler.ok_or_else(|| not_read(&device.name))?;
        let Self { recipe, headers, working_directory, kernels, .. } = &self;
        let request = Request { device, recipe, headers, working_directory, kernels: kernels.as_deref() };
        let Listings { files, kernels } = (disassembler.run)(&request, &self.settings)?;
        let describe = |(name, listing): (String, Result<clscope_disassembly::Listing, Problem>)| match listing {
            Ok(listing) => {
                let counted = self.counted.iter().find(|lines| lines.name == name);
                let counted =
                    counted.and_then(|lines| Some((lines, lines.replay.as_ref()?.original.global.iter().product())));
                let executions =
                    counted.map_or(Executions::Unknown, |(lines, items)| Executions::Counted(lines, items));
                KernelCode {
                    machine_code: Some(listing.describe(&name, &files, executions)),
                    problem: listing.problem,
                    name,
                }
            }
            Err(failure) => KernelCode { name, machine_code: None, problem: Some(as_note(failure)) },
        };
        Ok(kernels.into_iter().map(describe).collect())
    }
}

fn not_read(device: &str) -> Problem {
    let cause = format!("clscope reads only that of AMD's, Intel's and NVIDIA's own GPU drivers, and not of {device}");
    no_machine_code(cause, "On a CPU, `clscope lines --asm` lists the code that has samples.")
}

/// Whatever went wrong, only the machine code is lost.
fn as_note(failure: Problem) -> Problem {
    match failure.is(Code::NoMachineCode) {
        true => failure,
        false => {
            let message = format!("There is no machine code to show. {}", failure.message);
            let fix = if is_mishap(&failure) {
                "The fault is the driver's or clscope's. Please report it.".into()
            } else {
                failure.fix
            };
            Problem::note(Code::NoMachineCode, message, fix).with_evidence(failure.evidence)
        }
    }
}

fn is_read(device: &Device) -> bool {
    !device.is_cpu() && device.platform.as_deref().and_then(backends::disassembler).is_some()
}

fn recorded(device: &Device) -> DeviceChoice {
    let Device { label, name, platform, .. } = device.clone();
    DeviceChoice::Recorded(DeviceName { label, name, platform })
}

/// Adds machine code to the `most` kernels with most time that ran on a GPU, unless its sampler has seen to that.
pub fn complete(profile: &mut Profile, most: usize, replays: &Replays<'_>, progress: Progress<'_>) {
    let (run, mut groups) = (&replays.gathered.run, BTreeMap::new());
    for (rank, launched) in replays.gathered.kernels.iter().filter(|it| !replays.device(it).is_cpu()).enumerate() {
        let (totals, device) = (replays.totals(launched), replays.device(launched));
        let Some(place) = profile.kernels.iter().position(|known| known.is_same_kernel(&totals)) else { continue };
        let lines = &mut profile.kernels[place];
        match &launched.recipe {
            _ if lines.method.as_deref() == Some(LineMethod::GpuSamples.name()) => {}
            _ if !is_read(device) => lines.problems.push(not_read(&device.label)),
            _ if rank >= most => {
                let cause = format!("the kernel is not among the {most} with most time");
                lines.problems.push(no_machine_code(cause, "`clscope builds --asm` shows it."));
            }
            None => lines.problems.push(no_machine_code("the trace lacks the kernel's program", "Record again.")),
            Some(recipe) => {
                let new = || {
                    let folder = replays.launcher.manifest.working_directory.clone().into();
                    let loader = run.processes[launched.process].loaders.first().map(|(path, _)| path.clone());
                    (Vec::new(), Disassemble { loader, ..Disassemble::new(recorded(device), recipe.clone(), folder) })
                };
                let (places, task) = groups.entry((&recipe.id, launched.device)).or_insert_with(new);
                places.push(place);
                task.kernels.get_or_insert_default().push(lines.name.clone());
                let is_counted = lines.method.as_deref() == Some(LineMethod::Counts.name());
                task.counted.extend(is_counted.then(|| KernelLines { estimate: None, ..lines.clone() }));
            }
        }
    }
    let (places, tasks): (Vec<_>, Vec<_>) = groups.into_values().unzip();
    for (places, result) in places.into_iter().zip(replays.disassemble(tasks, progress)) {
        for place in places {
            let lines = &mut profile.kernels[place];
            match result.as_ref().map(|all| all.iter().find(|code| code.name == lines.name)) {
                Ok(Some(KernelCode { machine_code, problem, .. })) => {
                    lines.machine_code.clone_from(machine_code);
                    lines.problems.extend(problem.clone());
                }
                Ok(None) => lines.problems.push(no_machine_code("a new build lacks the kernel", "Please report this.")),
                Err(failure) => lines.problems.push(as_note(failure.clone())),
            }
        }
    }
}
