//! Two runs, side by side. The field names are the JSON of `clscope diff`.

mod change;
mod crowding;
mod figures;
mod gate;
mod iterations;
mod json;
mod kernels;
mod lines;
mod measured;
mod notes;
mod one_run;
mod pace;
mod rows;
mod workload;

use std::collections::{BTreeMap, BTreeSet};

pub use change::{Change, Verdict};
use clscope_format::problem::Code;
use clscope_model::{Basis, Problem};
pub use figures::{Figure, Unit};
pub use gate::{Criterion, Excess, Gate};
pub use iterations::{CommandChange, IterationsRow};
pub use json::{OldAndNew, RowFigures};
pub use lines::{LineRow, LineSide};
pub use measured::Measured;
pub use rows::{Row, RowSide};
use rows::{kernel_rows, prominence, range_rows, rows_by_name, sorted};
use serde::Serialize;

use self::crowding::Crowding;
use self::one_run::OneRun;
use self::pace::Paces;
use crate::iterations::Iterations;
use crate::{Report, SCHEMA};

/// Runs whose counts of calls in an iteration are this near are taken to make the same ones.
const LIKE_CALLS: f64 = 0.1;

/// Two runs compared. In each list, what stands out from the noise comes first, and then what differs by most time.
#[derive(Debug)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(as = "json::ComparisonJson<'static>"))]
pub struct Comparison {
    pub schema: u32,
    pub old: Side,
    pub new: Side,
    /// `None` if neither run has a loop.
    pub iterations: Option<IterationsRow>,
    /// A range's typical time is its [pace](IterationsRow::pace_ns).
    pub ranges: Vec<Row>,
    pub totals: Vec<Figure>,
    pub kernels: Vec<Row>,
    pub transfers: Vec<Row>,
    pub calls: Vec<Row>,
    pub memory: Vec<Figure>,
    pub lines: Vec<LineRow>,
    /// What is missing, or makes the runs unlike.
    pub notes: Vec<String>,
    /// The count of all calls but those that poll.
    counted_calls: Change,
    /// Whether all commands of both runs ran on CPUs.
    is_on_cpus: bool,
    /// Present if the new side is a single run, whose kernels were spread over several cores.
    one_run: Option<OneRun>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Side {
    pub name: String,
    pub command: Vec<String>,
    pub reruns: usize,
    pub problems: Vec<Problem>,
    #[serde(skip)]
    failure: Option<String>,
    #[serde(skip)]
    is_cut: bool,
    /// How the run's totals were obtained, by name. Any other is measured.
    #[serde(skip)]
    bases: BTreeMap<&'static str, Basis>,
    /// The names of the kernels of which `--time-every` skipped launches.
    #[serde(skip)]
    sampled_kernels: BTreeSet<String>,
    /// The kinds of transfer of which `--overhead` skipped some.
    #[serde(skip)]
    sampled_transfers: BTreeSet<&'static str>,
}

impl Comparison {
    pub fn of(old: &Measured, new: &Measured) -> Self {
        let matches = kernels::matches([&old.kernels, &new.kernels]);
        let with_lines = matches.iter().filter_map(|found| match found.with_lines() {
            [Some(old), Some(new)] => Some([old, new]),
            _ => None,
        });
        let mut lines: Vec<_> = with_lines.flat_map(lines::compare).collect();
        lines.sort_by_key(|row| prominence(&row.time_ns, [row.time_ns.old, row.time_ns.new]));
        let have_calls = old.report.has_calls() && new.report.has_calls();
        let have_transfers = old.report.has_transfers() && new.report.has_transfers();
        let is_on_cpus = old.report.is_on_cpus() && new.report.is_on_cpus();
        let is_one_parallel_run = is_on_cpus && new.reruns == 0 && new.has_several_cores;
        let (counted_calls, loops) =
            (figures::counted_calls([old, new]), [old, new].map(|run| run.report.iterations.as_ref()));
        let have_like_calls = have_like_calls(counted_calls, loops);
        let mut iterations = IterationsRow::of(loops, Paces::change(&old.paces, &new.paces, have_like_calls));
        let (mut ranges, mut kernels, mut totals) =
            (range_rows(old, new), kernel_rows(&matches), figures::totals([old, new]));
        let one_run = is_one_parallel_run.then(|| {
            let mut one_run = OneRun::default();
            one_run.allow_for_kernels(&mut kernels, &matches, &mut totals);
            if let (Some(row), [Some(old_loop), Some(new_loop)]) = (&mut iterations, loops)
                && one_run::have_same_work([old_loop, new_loop], &matches)
                && let Some(kernels_ns) = Paces::awaited_kernels_ns(&old.paces, &new.paces, have_like_calls)
            {
                one_run.allow_for_loop(gate::ITERATION, &mut row.pace_ns, kernels_ns);
            }
            one_run
        });
        let crowding = Crowding([old.free_cores, new.free_cores]);
        iterations.iter_mut().for_each(|row| crowding.allow_for(&mut row.pace_ns));
        ranges.iter_mut().for_each(|row| crowding.allow_for(&mut row.typical_ns));
        let total_times = totals.iter_mut().filter(|row| row.unit == Unit::Ns).map(|row| &mut row.value);
        let kernel_times = kernels.iter_mut().map(|row| &mut row.typical_ns).chain(total_times);
        kernel_times.filter(|_| is_on_cpus).for_each(|time| crowding.allow_for(time));
        let slower_calls = Paces::note(&old.paces, &new.paces).filter(|_| have_like_calls);
        let later_notes = [one_run.as_ref().and_then(OneRun::note), slower_calls].into_iter().flatten();
        let notes = crowding.note().into_iter().chain(notes::notes([old, new], &matches)).chain(later_notes).collect();
        Self {
            schema: SCHEMA,
            old: Side::new(old),
            new: Side::new(new),
            iterations,
            ranges: sorted(ranges),
            counted_calls,
            is_on_cpus,
            one_run,
            totals,
            kernels: sorted(kernels),
            transfers: if have_transfers { sorted(rows_by_name(&old.transfers, &new.transfers)) } else { Vec::new() },
            calls: if have_calls { sorted(rows_by_name(&old.calls, &new.calls)) } else { Vec::new() },
            memory: figures::memory([old, new]),
            lines,
            notes,
        }
    }
}

/// Whether both runs have a loop, and make about as many calls for each iteration.
fn have_like_calls(calls: Change, [old_loop, new_loop]: [Option<&Iterations>; 2]) -> bool {
    let in_each = |calls: Option<u64>, its_loop: Option<&Iterations>| Some(calls? as f64 / its_loop?.count as f64);
    let both = in_each(calls.old, old_loop).zip(in_each(calls.new, new_loop));
    both.is_some_and(|(old, new)| (new / old - 1.0).abs() <= LIKE_CALLS)
}

impl Side {
    fn new(run: &Measured) -> Self {
        const CUTS: [Code; 5] =
            [Code::FileCut, Code::TraceDamaged, Code::RecordingStopped, Code::LauncherDied, Code::StillRecording];
        let Report { run: row, problems, .. } = &run.report;
        Self {
            name: run.name.clone(),
            command: row.command.clone(),
            reruns: run.reruns,
            problems: problems.clone(),
            failure: row.failed().then(|| row.ending()),
            is_cut: problems.iter().any(|problem| CUTS.iter().any(|&code| problem.is(code))),
            bases: figures::bases(&run.report),
            sampled_transfers: run.report.transfers.iter().filter(|row| row.estimated).map(|row| row.kind).collect(),
            sampled_kernels: run
                .report
                .kernels
                .iter()
                .filter(|row| row.estimated)
                .map(|row| row.name.clone())
                .collect(),
        }
    }
}
