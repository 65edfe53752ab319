//! Two runs' loops, side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::Change;
use crate::iterations::Iterations;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "ComparedIterations"))]
pub struct IterationsRow {
    /// The time of a quick iteration, while the machine was as quick in both runs.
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

impl IterationsRow {
    /// `None` if neither run has a loop.
    pub(super) fn of(sides: [Option<&Iterations>; 2], pace_ns: Change) -> Option<Self> {
        let [old, new] = sides;
        let present = |change: Change| change.given_presence(old.is_some(), new.is_some());
        let unjudged =
            |of: fn(&Iterations) -> Option<u64>| present(Change::unjudged(old.and_then(of), new.and_then(of)));
        old.or(new).map(|_| Self {
            pace_ns: present(pace_ns),
            median_ns: unjudged(|it| Some(it.median_ns)),
            p95_ns: unjudged(|it| it.p95_ns),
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
