//! Two runs' loops, side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use super::Change;
use crate::iterations::Iterations;

/// A run's *pace* is this quantile of its iterations' times. Whatever disturbs a run only adds time, so the quick
/// iterations repeat best from run to run; but the very quickest are luck.
const PACE_QUANTILE: f64 = 0.25;
/// The run is cut into so many stretches, whose paces show how far the machine drifted.
const STRETCHES: usize = 4;
/// Reruns differ by this much even where each is steady.
const LEAST_NOISE: f64 = 0.02;
/// A machine can be slower all through a run, which that run cannot show. Each rerun makes that less likely.
const UNSEEN_DRIFT: f64 = 0.14;
/// With fewer iterations than this in a stretch there is no drift to measure, and this share is assumed.
const LEAST_IN_STRETCH: usize = 2;
const ASSUMED_DRIFT: f64 = 0.125;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "ComparedIterations"))]
pub struct IterationsRow {
    /// The time of a quick iteration: the first quartile.
    pub pace_ns: Change,
    pub median_ns: Change,
    pub p95_ns: Change,
    pub count: Change,
    /// The time in a typical iteration in which no device worked.
    pub idle_ns: Change,
    /// The commands whose count in an iteration, or time, differs; the greatest difference first.
    pub commands: Vec<CommandChange>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CommandChange {
    pub name: String,
    pub old_count: u64,
    pub new_count: u64,
    pub old_ns: Option<u64>,
    pub new_ns: Option<u64>,
}

/// The paces of one side's runs, each with its drift.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Paces(Vec<(f64, f64)>);

fn pace_of(times: &[u64]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_unstable();
    sorted[((sorted.len() - 1) as f64 * PACE_QUANTILE) as usize] as f64
}

impl Paces {
    /// `times` are in the order of the run.
    pub fn of(times: &[u64]) -> Self {
        let stretch = times.len() / STRETCHES;
        let drift = |pace: f64| {
            let mut paces = Vec::from_iter(times.chunks_exact(stretch).take(STRETCHES).map(pace_of));
            paces.sort_by(f64::total_cmp);
            // The slowest stretch is left out: one disturbance does not move the pace.
            (paces[STRETCHES - 2] - paces[0].min(pace)) / 2.0
        };
        let pace = (!times.is_empty()).then(|| pace_of(times));
        Self(Vec::from_iter(
            pace.map(|pace| (pace, if stretch < LEAST_IN_STRETCH { pace * ASSUMED_DRIFT } else { drift(pace) })),
        ))
    }

    pub fn add_rerun(&mut self, rerun: &Self) {
        self.0.extend(&rerun.0);
    }

    /// The quickest run's pace, and how unsure that is.
    fn best(&self) -> Option<(f64, f64)> {
        let &(pace, drift) = self.0.iter().min_by(|one, other| one.0.total_cmp(&other.0))?;
        Some((pace, drift / (self.0.len() as f64).sqrt()))
    }

    pub fn change(old: &Self, new: &Self) -> Change {
        let least_share = LEAST_NOISE + UNSEEN_DRIFT / old.0.len().min(new.0.len()).max(1) as f64;
        let (old, new) = (old.best(), new.best());
        // A disturbance of the quicker run can only have narrowed the difference, so its drift does not count.
        let noise_ns = old.zip(new).map_or(0.0, |(old, new)| {
            let (quicker, slower) = if old.0 <= new.0 { (old, new) } else { (new, old) };
            slower.1 + least_share * quicker.0
        });
        let [old, new] = [old, new].map(|best| best.map(|(pace, _)| pace as u64));
        Change::beyond(old, new, noise_ns)
    }
}

impl IterationsRow {
    /// `None` if neither run has a loop.
    pub(super) fn of(sides: [Option<&Iterations>; 2], [old_paces, new_paces]: [&Paces; 2]) -> Option<Self> {
        let [old, new] = sides;
        let present = |change: Change| change.given_presence(old.is_some(), new.is_some());
        let unjudged =
            |of: fn(&Iterations) -> Option<u64>| present(Change::unjudged(old.and_then(of), new.and_then(of)));
        old.or(new).map(|_| Self {
            pace_ns: present(Paces::change(old_paces, new_paces)),
            median_ns: unjudged(|it| Some(it.median_ns)),
            p95_ns: unjudged(|it| Some(it.p95_ns)),
            count: unjudged(|it| Some(it.count)),
            idle_ns: unjudged(|it| Some(it.typical?.idle_ns)),
            commands: old.zip(new).map(|(old, new)| changed_commands(old, new)).unwrap_or_default(),
        })
    }
}

fn changed_commands(old: &Iterations, new: &Iterations) -> Vec<CommandChange> {
    /// A command's time is worth a row if it changed by a tenth, and by this share of an iteration.
    const LEAST_SHARE: f64 = 0.02;
    let mut by_name = BTreeMap::<_, [(u64, Option<u64>); 2]>::new();
    for (side, iterations) in [old, new].into_iter().enumerate() {
        for row in &iterations.commands {
            by_name.entry((&row.name, row.is_kernel)).or_default()[side] = (row.count, row.total_ns);
        }
    }
    let rows = by_name.into_iter().map(|((name, _), [(old_count, old_ns), (new_count, new_ns)])| CommandChange {
        name: name.clone(),
        old_count,
        new_count,
        old_ns,
        new_ns,
    });
    let difference_ns = |row: &CommandChange| row.old_ns.unwrap_or(0).abs_diff(row.new_ns.unwrap_or(0));
    let least_ns = |old_ns: u64| (old_ns / 10).max((old.median_ns as f64 * LEAST_SHARE) as u64);
    let took_otherwise =
        |row: &CommandChange| row.old_ns.zip(row.new_ns).is_some_and(|(old, new)| old.abs_diff(new) > least_ns(old));
    let mut rows = Vec::from_iter(rows.filter(|row| row.old_count != row.new_count || took_otherwise(row)));
    rows.sort_by_key(|row| Reverse((row.old_count != row.new_count, difference_ns(row))));
    rows
}

#[test]
fn a_disturbed_run_is_excused_but_does_not_excuse_the_other() {
    use super::Verdict::*;
    let run = |stretches: [u64; 4]| {
        Paces::of(&stretches.map(|ns| [ns; 10]).concat().into_iter().chain([stretches[0]; 3]).collect::<Vec<_>>())
    };
    let verdict = |old, new| Paces::change(&run(old), &run(new)).verdict;
    assert_eq!([verdict([100; 4], [114; 4]), verdict([100; 4], [130; 4])], [Same, Worse]);
    assert_eq!([verdict([100, 180, 180, 180], [130; 4]), verdict([100; 4], [130, 180, 180, 180])], [Worse, Same]);
}
