//! Everything that `clscope report` says, gathered in one walk. The field names are its JSON.

mod cached;
mod distortion;
mod estimated;
pub mod figures;
mod gatherer;
mod imported;
mod json;
pub(crate) mod rows;
mod steps;
mod sums;
mod wall_parts;

pub use wall_parts::WallPart;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::counters::Counters;
use clscope_model::import::Coverage;
use clscope_model::profile::{Avoidable, KernelLines, Profile};
use clscope_model::stored;
use clscope_model::{Problem, Progress, Run, Trace, Visitor};
use serde::Serialize;

use crate::advice::{self, Finding};
use crate::counters::CounterColumns;
use crate::iterations::Iterations;
use crate::memory::Memory;
use crate::path::{CriticalPath, Idle};
use crate::problems::{exception_name, signal_name};
use crate::profile::{self, PartRow};
use crate::summary::*;

/// The JSON's version, which rises only if a key changes its meaning. Keys may be added at any time.
pub const SCHEMA: u32 = 1;

#[derive(Debug, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(as = "json::ReportJson<'static>"))]
pub struct Report {
    pub schema: u32,
    pub run: RunRow,
    pub totals: Totals,
    /// `None` for a report on the whole run.
    pub limit: Option<LimitRow>,
    pub wall: Wall,
    /// `None` if the program has no loop.
    pub iterations: Option<Iterations>,
    /// What recording cost; `None` for another profiler's files.
    pub overhead: Option<Overhead>,
    pub processes: Vec<ProcessRow>,
    /// The ranks of an MPI or Slurm job.
    pub cluster: Option<Cluster>,
    pub ranges: Vec<RangeRow>,
    pub devices: Vec<DeviceRow>,
    pub kernels: Vec<KernelRow>,
    pub transfers: Vec<TransferRow>,
    pub builds: Vec<BuildRow>,
    pub calls: Vec<CallRow>,
    pub failed_calls: Vec<FailedCallRow>,
    pub call_sites: Vec<SiteRow>,
    pub host_lines: Vec<HostLineRow>,
    /// The parts of CPU time, with `--lines`.
    pub hotspots: Vec<PartRow>,
    pub memory: Memory,
    pub critical_path: CriticalPath,
    pub idle: Idle,
    /// The findings, the greatest saving first.
    pub advice: Vec<Finding>,
    /// The problems, the most severe first.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct RunRow {
    pub command: Vec<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// The name of the signal, or of Windows' exception, that ended the program.
    pub killed_by: Option<String>,
    /// The number of processes that called OpenCL.
    pub processes: usize,
    pub host: String,
    pub working_directory: String,
    /// The version of clscope that recorded the trace.
    pub recorder: String,
    /// Whether `clscope lines` has anything to show.
    pub has_lines: bool,
    /// Whether the run is a notebook's cell, whose process went on.
    pub is_excerpt: bool,
    /// Whether a sample of the calls got stacks, rather than all or none.
    pub sampled_stacks: bool,
    /// What the files cover, if the run was imported from AMD's profiler.
    pub imported: Option<Coverage>,
}

#[derive(Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Totals {
    pub calls: u64,
    pub commands: u64,
    pub dispatches: u64,
    pub kernel_ns: u64,
    pub busy_ns: u64,
    pub untimed: u64,
    /// Whether the times include an estimate for the launches that `--time-every` skipped.
    pub estimated: bool,
    /// How far off `kernel_ns` then is, 19 times in 20.
    pub kernel_error_ns: Option<u64>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct ProcessRow {
    pub rank: Option<u32>,
    pub pid: u64,
    pub parent_pid: Option<u64>,
    pub command: Vec<String>,
    pub calls: u64,
    pub loaders: Vec<LoaderRow>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct LoaderRow {
    pub path: String,
    /// How the agent was injected: `layer`, `injector` or `exports`.
    #[borsh(deserialize_with = "stored::interned")]
    pub entrance: &'static str,
}

impl Report {
    /// Also shows a whole walk to another visitor. [`Report::beside`] takes one pass fewer.
    pub fn along_with(other: &mut impl Visitor, trace: &Trace, progress: Progress<'_>) -> (Self, Run) {
        let report = Self::of(trace, &|done| progress(done / 2.0));
        (report, trace.walk(other, &|done| progress(0.5 + done / 2.0)))
    }

    /// Returns the kernels' lines, for the advice.
    fn add_profile(&mut self, mut profile: Profile) -> Vec<KernelLines> {
        const FUNCTIONS_KEPT: usize = 5;
        self.hotspots = profile::parts(&profile.hotspots, FUNCTIONS_KEPT);
        self.run.has_lines = profile.kernels.iter().any(|kernel| !kernel.lines.is_empty());
        self.add_problems(profile::failures(&profile.kernels).chain(profile.problems));
        for kernel in &mut profile.kernels {
            if let Some(row) = kernel_row(&mut self.kernels, &kernel.name, &kernel.build, &kernel.device) {
                row.avoidable = std::mem::take(&mut kernel.avoidable);
            }
        }
        profile.kernels
    }

    fn add_counters(&mut self, counters: Counters) {
        self.add_problems(counters.problems);
        for kernel in counters.kernels {
            let Some(row) = kernel_row(&mut self.kernels, &kernel.name, &kernel.build, &kernel.device) else {
                continue;
            };
            row.measured = CounterColumns::of(&kernel);
            let device = self.devices.iter().find(|known| known.device.label == kernel.device);
            if let Some((known, resources)) = device.zip(kernel.compiled.resources) {
                row.set_resources(&known.device, resources, kernel.compiled.chosen_group_size);
            }
            // Where the lines have been sampled too, what was measured stands.
            let is_new = |line: &Avoidable| row.avoidable.iter().all(|known| known.fault != line.fault);
            let new: Vec<_> = kernel.avoidable.into_iter().filter(is_new).collect();
            row.avoidable.extend(new);
        }
    }

    /// Merges the findings that say the same of one place, and keeps the greatest saving first.
    pub fn add_advice(&mut self, findings: impl IntoIterator<Item = Finding>) {
        advice::merge(&mut self.advice, findings);
        // Threads, processes and devices each lose time of their own, side by side.
        let recorded_ns = self.wall.total_ns - self.wall.paused_ns;
        self.advice
            .iter_mut()
            .filter_map(|finding| finding.saving_ns.as_mut())
            .for_each(|ns| *ns = recorded_ns.min(*ns));
    }

    /// The time that the report is about: the run's, less what lies outside its limit.
    pub fn counted_ns(&self) -> u64 {
        self.limit.as_ref().map_or(self.wall.total_ns, |limit| limit.counted_ns)
    }

    /// Adds problems, keeping the most severe first.
    pub fn add_problems(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.problems.extend(problems);
        self.problems.sort_by_key(|problem| problem.severity);
    }
}

fn kernel_row<'a>(
    rows: &'a mut [KernelRow],
    name: &str,
    build: &Option<String>,
    device: &str,
) -> Option<&'a mut KernelRow> {
    rows.iter_mut().find(|row| row.name == name && row.build == *build && row.device == device)
}

impl RunRow {
    fn new(trace: &Trace, processes: usize) -> Self {
        let manifests = || trace.launchers.iter().map(|launcher| &launcher.manifest);
        let failed = manifests().find(|manifest| manifest.signal.is_some() || manifest.exit_code.unwrap_or(0) != 0);
        let unfinished = || manifests().find(|manifest| manifest.exit_code.is_none());
        let manifest = failed.or_else(unfinished).unwrap_or(&trace.launchers[0].manifest);
        Self {
            command: manifest.command.clone(),
            exit_code: manifest.exit_code,
            signal: manifest.signal,
            killed_by: manifest.signal.map(signal_name).or_else(|| exception_name(manifest.exit_code?)),
            processes,
            host: manifest.host.clone(),
            working_directory: manifest.working_directory.clone(),
            recorder: manifest.writer.clone(),
            has_lines: false,
            is_excerpt: manifest.is_excerpt,
            sampled_stacks: manifests().any(|manifest| manifest.sampled_stacks),
            imported: None,
        }
    }

    /// How the run ended, as words that follow "the program".
    pub fn ending(&self) -> String {
        match &self.killed_by {
            Some(killer) => format!("was killed by {killer}"),
            None => format!("exited with status {}", self.exit_code.unwrap_or(0)),
        }
    }

    pub fn failed(&self) -> bool {
        self.signal.is_some() || self.exit_code.is_some_and(|code| code != 0)
    }
}
