//! What `--lines` stored, from every launcher, or the reason that there is nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::problem::Code;
use clscope_model::kernel_name::readable;
use clscope_model::profile::{Hotspot, KernelLines, Part, Profile};
use clscope_model::{Problem, Severity, Trace};
use serde::Serialize;

/// CPU time that belongs to the program, the runtime, the compiler or the kernels.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct PartRow {
    pub part: Part,
    pub cpu_ns: u64,
    pub share: f64,
    /// The part's functions, the most expensive first.
    pub functions: Vec<FunctionRow>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct FunctionRow {
    pub name: String,
    /// The function's library, or its kernel.
    pub within: String,
    pub cpu_ns: u64,
    /// The function's share of all CPU time.
    pub share: f64,
}

/// The parts as JSON has them, each with its `figures`. Their functions' have the same basis.
pub fn marked(parts: &[PartRow]) -> impl Serialize {
    crate::json::each_with_figures(parts, PartRow::figures)
}

pub fn of(trace: &Trace) -> Profile {
    let (mut whole, mut by_rank) = (Profile::default(), Vec::new());
    for launcher in &trace.launchers {
        let missing = |message, fix| Problem::error(Code::LinesNotRecorded, message, fix);
        let stored = launcher.profile().and_then(|profile| {
            profile.ok_or_else(|| match (launcher.manifest.lines, launcher.live) {
                _ if trace.import.is_some() => {
                    missing("AMD's files have no line costs.", "Record the program: clscope record --lines -- PROGRAM")
                }
                (false, _) => missing(
                    "This trace was recorded without --lines.",
                    "Record again: clscope record --lines -- PROGRAM",
                ),
                (true, true) => missing("Line costs are worked out when the program ends.", "Try again then."),
                (true, false) if launcher.manifest.pid.is_none() && launcher.manifest.exit_code.is_some() => {
                    missing("The program did not start, so it has no line costs.", "`clscope report` gives the cause.")
                }
                (true, false) => {
                    missing("clscope was stopped, or failed, before it had stored the line costs.", "Record again.")
                }
            })
        });
        let Profile { kernels, hotspots, problems } =
            stored.unwrap_or_else(|problem| Profile { problems: vec![problem], ..Profile::default() });
        let (rank, suffix) = (launcher.manifest.rank, trace.device_suffix(launcher));
        let placed = |kernel: KernelLines| KernelLines {
            rank,
            display_name: display_name(&kernel),
            device: kernel.device + &suffix,
            ..kernel
        };
        whole.kernels.extend(kernels.into_iter().map(placed));
        whole.hotspots.extend(hotspots);
        by_rank.push((rank, problems));
    }
    whole.kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
    whole.problems = crate::problems::once_each(by_rank.into_iter());
    whole
}

/// A kernel's stored display name, demangled if the version that recorded it did not do so.
fn display_name(kernel: &KernelLines) -> Option<String> {
    let name = readable(&kernel.name);
    let variant = kernel.shown_name().strip_prefix(&kernel.name).filter(|_| name != kernel.name);
    variant.map(|variant| format!("{name}{variant}")).or_else(|| kernel.display_name.clone())
}

/// Why kernels have no lines, or not by the best method, once for each cause.
/// Doubts about lines are left to `clscope lines`.
pub fn failures(kernels: &[KernelLines]) -> impl Iterator<Item = Problem> + use<> {
    const DOUBTS: [Code; 4] = [Code::FewSamples, Code::UnplacedSamples, Code::LostSamples, Code::ReplayTimeDiffers];
    let mut by_code = BTreeMap::<String, (Problem, Vec<String>)>::new();
    for kernel in kernels {
        let is_failure = |problem: &&Problem| {
            (kernel.lines.is_empty() || problem.severity != Severity::Note)
                && !DOUBTS.iter().any(|&code| problem.is(code))
                && !is_about_machine_code(problem)
        };
        for problem in kernel.problems.iter().filter(is_failure) {
            let known = by_code
                .entry(problem.code.clone())
                .and_modify(|(_, others)| others.push(readable(&kernel.name).into_owned()));
            known.or_insert_with(|| (problem.clone(), Vec::new()));
        }
    }
    by_code.into_values().map(|(problem, others)| {
        problem.with_evidence((!others.is_empty()).then(|| format!("the same goes for {}", others.join(", "))))
    })
}

pub fn is_about_machine_code(problem: &Problem) -> bool {
    problem.is(Code::NoMachineCode) || problem.is(Code::NoMachineLines)
}

/// CPU time, by function and its library or kernel.
type Times<'a> = BTreeMap<Option<(&'a String, &'a String)>, u64>;

/// The parts of CPU time, the most expensive first, each with its `top` functions.
pub fn parts(hotspots: &[Hotspot], top: usize) -> Vec<PartRow> {
    let all_ns: f64 = hotspots.iter().map(|hotspot| hotspot.cpu_ns as f64).sum();
    let mut parts = BTreeMap::<Part, Times<'_>>::new();
    for Hotspot { part, stack, cpu_ns } in hotspots {
        // A kernel's stack ends with a line, under its function.
        let is_line = *part == Part::Kernels
            && stack
                .last()
                .is_some_and(|leaf| leaf.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok()));
        let function = stack.iter().nth_back(usize::from(is_line)).zip(stack.first());
        let sum = parts.entry(*part).or_default().entry(function).or_default();
        *sum = sum.saturating_add(*cpu_ns);
    }
    let row = |(part, functions): (Part, Times<'_>)| {
        let cpu_ns = functions.values().fold(0, |sum: u64, &ns| sum.saturating_add(ns));
        let function = |(key, cpu_ns): (Option<(&String, &String)>, u64)| {
            key.map(|(name, within)| FunctionRow {
                name: name.clone(),
                within: within.clone(),
                cpu_ns,
                share: cpu_ns as f64 / all_ns,
            })
        };
        let mut functions: Vec<_> = functions.into_iter().filter_map(function).collect();
        functions.sort_by_key(|function| Reverse(function.cpu_ns));
        functions.truncate(top);
        PartRow { part, cpu_ns, share: cpu_ns as f64 / all_ns, functions }
    };
    let mut rows: Vec<_> = parts.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.cpu_ns));
    rows
}
