//! Follows the ranges that the program marks.

use std::collections::BTreeSet;

use clscope_format::problem::Code;
use rustc_hash::FxHashMap;

use super::catalog::push;
use crate::{MarkedRange, Problem, RangeId, RangeName, Run, count_of};

const MOST_NAMES: usize = 100_000;
const DEEPEST: usize = 128;
/// The name of every range past the limit on names.
const OTHERS: &str = "(other ranges)";

/// The names that ranges were given as they ended, by their number. The first pass finds them for the second.
pub type Renamings = FxHashMap<u64, Box<[u8]>>;

/// One thread's open ranges.
#[derive(Default)]
pub struct Nest {
    /// The open ranges, each with its number and its start.
    open: Vec<(RangeId, u64, u64)>,
    too_deep: u64,
}

impl Nest {
    #[inline]
    pub fn innermost(&self) -> Option<RangeId> {
        self.open.last().map(|open| open.0)
    }
}

pub struct Ranges<'a> {
    ids: FxHashMap<RangeName, RangeId>,
    renamings: &'a mut Renamings,
    begun: u64,
    past_limits: u64,
    unended: BTreeSet<RangeId>,
}

impl<'a> Ranges<'a> {
    pub fn new(renamings: &'a mut Renamings) -> Self {
        Self { ids: FxHashMap::default(), renamings, begun: 0, past_limits: 0, unended: BTreeSet::new() }
    }

    pub fn begin(&mut self, nest: &mut Nest, text: &[u8], ns: u64, run: &mut Run) {
        self.begun += 1;
        if nest.open.len() == DEEPEST {
            (nest.too_deep, self.past_limits) = (nest.too_deep + 1, self.past_limits + 1);
            return;
        }
        let text = self.renamings.get(&self.begun).map_or(text, |renamed| renamed);
        let mut parts = text.split(|&byte| byte == 0).map(|part| String::from_utf8_lossy(part).into_owned());
        let (name, group) = (parts.next().unwrap_or_default(), parts.next().filter(|group| !group.is_empty()));
        let mut name = RangeName { name, group, parent: nest.innermost(), depth: nest.open.len() };
        if self.ids.len() >= MOST_NAMES && !self.ids.contains_key(&name) {
            (name.name, name.group, self.past_limits) = (OTHERS.to_owned(), None, self.past_limits + 1);
        }
        let id = *self.ids.entry(name).or_insert_with_key(|name| push(&mut run.ranges, name.clone()));
        nest.open.push((id, self.begun, ns));
    }

    /// Returns its name and its start.
    pub fn end(&mut self, nest: &mut Nest, renamed: &[u8]) -> Option<(RangeId, u64)> {
        if nest.too_deep > 0 {
            nest.too_deep -= 1;
            return None;
        }
        let (id, number, start_ns) = nest.open.pop()?;
        self.renamings.extend((!renamed.is_empty()).then(|| (number, renamed.into())));
        Some((id, start_ns))
    }

    /// Ends the ranges that are still open, and returns them innermost first.
    pub fn abandon(&mut self, nest: &mut Nest, process: usize, thread: u64, end_ns: u64) -> Vec<MarkedRange> {
        let open = std::mem::take(nest).open;
        self.unended.extend(open.iter().map(|open| open.0));
        let range = |(name, _, start_ns)| MarkedRange { name, process, thread, start_ns, end_ns, has_ended: false };
        open.into_iter().rev().map(range).collect()
    }

    pub fn problems(self, run: &Run) -> impl Iterator<Item = Problem> + use<> {
        let names: Vec<_> = self.unended.iter().take(8).map(|&id| run.ranges[id].name.clone()).collect();
        let unended = (!names.is_empty()).then(|| {
            let message = "Some ranges had not ended by their thread's last record, and are taken to end there.";
            Problem::note(Code::UnendedRanges, message, "End each range on the thread that began it.")
                .with_evidence(names)
        });
        let past_limits = (self.past_limits > 0).then(|| {
            Problem::warning(
                Code::TooManyRanges,
                format!(
                    "{} lie past the limits of {} and a depth of {DEEPEST}. They count as {OTHERS}, or as their parents.",
                    count_of(self.past_limits, "range"),
                    count_of(MOST_NAMES as u64, "name"),
                ),
                "Leave counters out of ranges' names, and end each range that is begun.",
            )
        });
        unended.into_iter().chain(past_limits)
    }
}
