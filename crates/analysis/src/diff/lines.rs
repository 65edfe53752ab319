//! Follows a kernel's lines through an edit, by their text.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use clscope_model::profile::{KernelLines, Line};
use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::change::{Change, Estimate};
use super::measured::Kernel;

/// The time allowed for matching one kernel. After this, its lines are matched more roughly.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct LineRow {
    pub kernel: String,
    pub old: Option<LineSide>,
    pub new: Option<LineSide>,
    /// The line's part of the kernel's typical dispatch.
    pub time_ns: Change,
    /// Whether, in either run, the line's share was estimated and not sampled.
    pub estimated: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct LineSide {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub share: Option<f64>,
    pub executions: Option<u64>,
}

/// A row for each line that costs anything in either run.
pub(super) fn compare(kernels: [&Kernel; 2]) -> Vec<LineRow> {
    let [Some(old), Some(new)] = kernels.map(|kernel| kernel.lines.as_ref()) else { return Vec::new() };
    let typical = kernels.map(|kernel| kernel.timings.typical());
    let [old_texts, new_texts] = [old, new].map(|kernel| Vec::from_iter(kernel.lines.iter().map(|line| &*line.text)));
    let row = |(old_at, new_at): Pair| {
        let lines = [old_at.map(|at| &old.lines[at]), new_at.map(|at| &new.lines[at])];
        let costs = lines.iter().flatten().any(|line| line.own.share.is_some_and(|share| share > 0.0));
        let time = |side: usize, kernel| time_of(lines[side]?, kernel, typical[side]?);
        costs.then(|| LineRow {
            kernel: new.name.clone(),
            old: lines[0].map(LineSide::new),
            new: lines[1].map(LineSide::new),
            time_ns: Change::estimated(time(0, old), time(1, new)).given_presence(old_at.is_some(), new_at.is_some()),
            estimated: [old, new].iter().any(|kernel| kernel.method.as_deref() == Some("counts")),
        })
    };
    pairs(&old_texts, &new_texts).into_iter().filter_map(row).collect()
}

fn time_of(line: &Line, kernel: &KernelLines, dispatch: Estimate) -> Option<Estimate> {
    // A count of n samples is off by about its root, and one of 0 by about 1.
    let sampling = (kernel.samples > 0).then(|| (line.own.samples.max(1) as f64).sqrt() / kernel.samples as f64);
    Some(dispatch.times(line.own.share?).widened(dispatch.ns * sampling.unwrap_or(0.0)))
}

impl LineSide {
    fn new(line: &Line) -> Self {
        let (file, text) = (line.file.clone(), line.text.clone());
        Self { file, line: line.line, text, share: line.own.share, executions: line.executions }
    }
}

/// Positions in the old text and the new.
type Pair = (Option<usize>, Option<usize>);

/// Pairs the lines that stayed, then those that moved, then those that were edited in place. Spacing does not count.
fn pairs(old: &[&str], new: &[&str]) -> Vec<Pair> {
    let squeezed = |line: &&str| line.split_whitespace().collect::<String>();
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(squeezed)));
    let edits = similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(Instant::now() + PATIENCE));
    let (kept, changed): (Vec<&similar::DiffOp>, _) = edits.iter().partition(|edit| edit.tag() == DiffTag::Equal);

    let mut origins = vec![None; new.len()];
    kept.iter().flat_map(|edit| edit.old_range().zip(edit.new_range())).for_each(|(from, to)| origins[to] = Some(from));

    let mut gone = BTreeMap::<&str, VecDeque<usize>>::new();
    changed.iter().flat_map(|edit| edit.old_range()).for_each(|at| gone.entry(&old[at]).or_default().push_back(at));
    for at in changed.iter().flat_map(|edit| edit.new_range()) {
        origins[at] = gone.get_mut(&*new[at]).and_then(VecDeque::pop_front);
    }

    let mut is_gone = vec![false; old.len()];
    gone.into_values().flatten().for_each(|at| is_gone[at] = true);
    for edit in changed {
        let from = Vec::from_iter(edit.old_range().filter(|&at| is_gone[at]));
        let to = Vec::from_iter(edit.new_range().filter(|&at| origins[at].is_none()));
        for (from, to) in edited(&from, &to, |from, to| likeness(&old[from], &new[to])) {
            (origins[to], is_gone[from]) = (Some(from), false);
        }
    }
    let removed = (0..old.len()).filter(|&at| is_gone[at]).map(|at| (Some(at), None));
    origins.into_iter().enumerate().map(|(to, from)| (from, Some(to))).chain(removed).collect()
}

/// Pairs each old line with the most similar of the next few new ones, if they are at least half alike.
fn edited(old: &[usize], mut new: &[usize], likeness: impl Fn(usize, usize) -> f64) -> Vec<(usize, usize)> {
    const REACH: usize = 16;
    let mut pair = |from: usize| {
        let scores = new.iter().take(REACH).map(|&to| likeness(from, to)).enumerate().rev();
        let (at, _) = scores.filter(|&(_, score)| score >= 0.5).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let to = new[at];
        new = &new[at + 1..];
        Some((from, to))
    };
    old.iter().filter_map(|&from| pair(from)).collect()
}

fn likeness(old: &str, new: &str) -> f64 {
    const COMPARED_BYTES: usize = 200;
    let [old, new] = [old, new].map(|text| &text.as_bytes()[..text.len().min(COMPARED_BYTES)]);
    similar::get_diff_ratio(&similar::capture_diff_slices(Algorithm::Myers, old, new), old.len(), new.len()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_followed_when_shifted_indented_edited_or_moved() {
        let old = ["first();", "int a = 1;", "x = sin(a) * 2;", "gone[0]--;", "return;", "}"];
        let new = ["    int a = 1;", "// Why.", "x = native_sin(a) * 2;", "return;", "first();", "}"];
        let kept = [Some(1), None, Some(2), Some(4), Some(0), Some(5)].into_iter().zip((0..).map(Some));
        assert_eq!(pairs(&old, &new), Vec::from_iter(kept.chain([(Some(3), None)])));
    }
}
