//! The tables of kernels, transfers and calls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use clscope_model::kernel_name::readable;
use serde::Serialize;

use super::change::{Change, FEW};
use super::kernels::Match;
use super::measured::{Measured, Timings};
use super::pace::Paces;

/// A kernel, a kind of transfer, a function or a range.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "ComparedRow"))]
pub struct Row {
    pub name: String,
    /// The readable name, and for a kernel that several builds have, what sets this one apart.
    pub display_name: String,
    pub old: Option<RowSide>,
    pub new: Option<RowSide>,
    /// The median time of one dispatch, transfer or call. Where sizes vary, the weighted mean of the sizes' medians.
    pub typical_ns: Change,
    /// How many there were, at the least among reruns.
    pub count: Change,
    pub remarks: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct RowSide {
    pub count: u64,
    pub total_ns: Option<u64>,
    pub bytes: Option<u64>,
    /// A kernel's builds; empty for a transfer or a call.
    pub builds: Vec<String>,
    pub devices: Vec<String>,
}

impl Row {
    fn new(name: &str, sides: [Option<&Timings>; 2]) -> Self {
        let [old, new] = match sides {
            [Some(old), Some(new)] => Timings::typical_of_both(old, new),
            _ => sides.map(|side| side.and_then(Timings::typical)),
        };
        let [old_count, new_count] = sides.map(|side| Some(side.map(Timings::counted).unwrap_or_default()));
        let typical_ns = Change::estimated(old, new).given_presence(sides[0].is_some(), sides[1].is_some());
        let mut remarks = Vec::new();
        if let [Some(old), Some(new)] = sides {
            let sizes = |side: &Timings| BTreeSet::from_iter(side.by_size.iter().map(|(size, _)| *size));
            let is_thin = |side: &Timings| side.by_size.iter().any(|(_, spread)| spread.count < FEW);
            remarks.extend((typical_ns.change.is_some() && sizes(old) != sizes(new)).then(|| "other sizes".to_owned()));
            remarks.extend((is_thin(old) || is_thin(new)).then(|| "noise assumed".to_owned()));
        }
        remarks.extend(sides.iter().flatten().any(|side| side.timed() < side.count).then(|| "some untimed".to_owned()));
        let [old, new] = sides.map(|side| {
            let &Timings { count, total_ns, bytes, .. } = side?;
            Some(RowSide { count, total_ns, bytes, builds: Vec::new(), devices: Vec::new() })
        });
        let (name, count) = (name.to_owned(), Change::counted(old_count, new_count));
        Self { display_name: name.clone(), name, old, new, typical_ns, count, remarks }
    }
}

pub(super) fn prominence(change: &Change, [old_ns, new_ns]: [Option<u64>; 2]) -> impl Ord + use<> {
    Reverse((change.stands_out(), old_ns.unwrap_or(0).abs_diff(new_ns.unwrap_or(0))))
}

pub(super) fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| prominence(&row.typical_ns, [&row.old, &row.new].map(|side| side.as_ref()?.total_ns)));
    rows
}

pub(super) fn rows_by_name(old: &BTreeMap<&str, Timings>, new: &BTreeMap<&str, Timings>) -> Vec<Row> {
    let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
    names.into_iter().map(|name| Row::new(name, [old.get(name), new.get(name)])).collect()
}

pub(super) fn range_rows(old: &Measured, new: &Measured) -> Vec<Row> {
    let (names, none) = (BTreeSet::from_iter(old.ranges.keys().chain(new.ranges.keys())), Paces::default());
    let row = |name: &String| {
        let sides = [old, new].map(|run| run.ranges.get(name));
        let [old, new] = sides.map(|side| side.map_or(&none, |(_, paces)| paces));
        let typical_ns = Paces::change(old, new, false).given_presence(sides[0].is_some(), sides[1].is_some());
        Row { typical_ns, remarks: Vec::new(), ..Row::new(name, sides.map(|side| side.map(|(timings, _)| timings))) }
    };
    names.into_iter().map(row).collect()
}

pub(super) fn kernel_rows(matches: &[Match<'_>]) -> Vec<Row> {
    let mut uses = BTreeMap::<_, usize>::new();
    matches.iter().for_each(|found| *uses.entry(found.name()).or_default() += 1);
    let row = |found: &Match<'_>| {
        let mut row = Row::new(found.name(), found.timings().each_ref().map(Option::as_ref));
        let (builds, devices) = (found.distinct(|key| key.build.as_ref()), found.distinct(|key| Some(&key.device)));
        let differ = |[old, new]: &[Vec<String>; 2]| !old.is_empty() && !new.is_empty() && old != new;
        let latest = |[old, new]: &[Vec<String>; 2]| if new.is_empty() { old } else { new }.join(" + ");
        let remarks = [
            differ(&builds).then(|| "other build".to_owned()),
            differ(&devices).then(|| "other device".to_owned()),
            found.has_other_arguments().then(|| "other arguments".to_owned()),
            builds.iter().any(|side| side.len() > 1).then(|| "several builds".to_owned()),
            (uses[found.name()] > 1).then(|| format!("{} on {}", latest(&builds), latest(&devices))),
        ];
        let variants = latest(&found.distinct(|key| key.variant.as_ref()));
        row.display_name = readable(&row.name).into_owned();
        if !variants.is_empty() {
            row.display_name += &format!(" [{variants}]");
        }
        row.remarks.splice(0..0, remarks.into_iter().flatten());
        for ((side, builds), devices) in [&mut row.old, &mut row.new].into_iter().zip(builds).zip(devices) {
            if let Some(side) = side {
                (side.builds, side.devices) = (builds, devices);
            }
        }
        row
    };
    matches.iter().map(row).collect()
}
