//! What a launcher writes about its run, as JSON. Keys may be added; none is ever removed.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::clock::SyncPoint;
use serde::{Deserialize, Serialize};

use crate::Problem;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// [`clscope_format::VERSION`].
    pub format: u32,
    /// The version of clscope.
    pub writer: String,
    pub run_id: String,
    pub host: String,
    /// Its place in an MPI or Slurm job, and the job's size.
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub command: Vec<String>,
    pub working_directory: String,
    /// Only the variables that OpenCL or clscope reads.
    pub environment: BTreeMap<String, String>,
    pub pid: Option<u64>,
    /// Lines up launchers on different hosts.
    pub start_unix_ns: u64,
    pub end_unix_ns: Option<u64>,
    /// How far off the host's wall clock may be, if something keeps it in step.
    pub clock_error_ns: Option<u64>,
    pub start: Option<Moment>,
    /// Absent while the program runs, and for ever if the launcher was killed.
    pub end: Option<Moment>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Where the tails are kept until the launcher brings them in, if not beside the logs.
    pub scratch: Option<String>,
    /// Whether the run is a part of a process's life, such as a notebook's cell, and so has no exit status.
    pub is_excerpt: bool,
    /// Whether a sample of the calls got stacks, rather than all or none.
    pub sampled_stacks: bool,
    /// Whether `--lines` was given.
    pub lines: bool,
    /// Whether `--counters` was given.
    pub counters: bool,
    /// The kernels that `--capture` named.
    pub captured: Vec<String>,
    /// Stretches in which the recording was paused. Opening a trace adds those in [`clscope_format::layout::PAUSE_EVENTS`].
    pub pauses: Vec<Pause>,
    /// Functions whose calls were left out.
    pub excluded: Vec<String>,
    /// Only one launch in this many was timed.
    pub time_every: Option<u32>,
    /// Commands were timed in bursts, to keep the slowdown within this share.
    pub overhead_budget: Option<f64>,
    /// The CPU time of the program and all that it started.
    pub cpu_ns: Option<u64>,
    /// How many cores the program was allowed, and how many of them other processes kept busy, on average.
    pub cores: Option<u32>,
    pub cores_taken: Option<f64>,
    /// The size of each file of a finished log, so that a cut one is noticed.
    pub logs: BTreeMap<String, u64>,
    /// What only the launcher could find out.
    pub problems: Vec<Problem>,
}

/// A [`SyncPoint`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    pub ticks: u64,
    pub ns: u64,
}

impl From<SyncPoint> for Moment {
    fn from(SyncPoint { ticks, ns }: SyncPoint) -> Self {
        Self { ticks, ns }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub start_ticks: u64,
    pub end_ticks: Option<u64>,
}

/// A place in the host code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Site {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// The program or library; empty for a Python frame.
    pub module: String,
    /// The return address, as the module's file has it.
    pub address: u64,
}

/// The last part of a path, from any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl Site {
    /// The function's name. A native one is cut down to its scopes: C++ adds types, templates' arguments and parameters.
    pub fn short_function(&self) -> Option<String> {
        let function = self.function.as_deref()?;
        if self.module.is_empty() || function.starts_with('<') {
            return Some(function.to_owned());
        }
        let (mut short, mut depth) = (String::new(), 0_u32);
        for character in function.replace("(anonymous namespace)::", "").trim_end_matches(" const").chars() {
            let is_operator = depth == 0 && short.trim_end_matches(['<', '>', '(', '-']).ends_with("operator");
            match character {
                '(' if is_operator && !short.ends_with("operator") => depth += 1,
                _ if is_operator => short.push(character),
                '<' | '(' => depth += 1,
                '>' | ')' => depth = depth.saturating_sub(1),
                ' ' if depth == 0 => short.clear(),
                _ if depth == 0 => short.push(character),
                _ => {}
            }
        }
        Some(if short.is_empty() || short.starts_with(['[', ':']) { function.to_owned() } else { short })
    }

    /// The site as one frame of a stack: its function, with its line if it has one.
    pub fn label(&self) -> String {
        match (self.short_function(), &self.file, self.line) {
            (Some(function), Some(file), Some(line)) => format!("{function} ({}:{line})", file_name(file)),
            (None, Some(file), Some(line)) => format!("{}:{line}", file_name(file)),
            (Some(function), ..) => function,
            (None, ..) => format!("[{}]", file_name(&self.module)),
        }
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line, &self.short_function()) {
            (Some(file), Some(line), _) => write!(out, "{}:{line}", file_name(file)),
            (.., Some(function)) if self.module.is_empty() => out.write_str(function),
            (.., Some(function)) => write!(out, "{function} in {}", file_name(&self.module)),
            _ if self.address == 0 => out.write_str(file_name(&self.module)),
            _ => write!(out, "{}+{:#x}", file_name(&self.module), self.address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_native_functions_name_is_cut_down_to_its_scopes() {
        for (function, short) in [
            ("std::vector<int, A<int> > a::smooth<float>(b::vector<float>&, int (*)(int)) const", "a::smooth"),
            ("(anonymous namespace)::Step::operator()(int)", "Step::operator()"),
            ("Log::operator<<(int)", "Log::operator<<"),
            ("main", "main"),
        ] {
            let site = Site { function: Some(function.into()), module: "app".into(), ..Site::default() };
            assert_eq!(site.short_function().unwrap(), short);
        }
    }
}
