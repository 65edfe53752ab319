//! Finds each kernel of one run in the other. An edit changes a kernel's build, and one name may have many builds.

use std::collections::{BTreeMap, BTreeSet};

use super::measured::{Kernel, KernelKey, Timings};

pub(super) type Member<'a> = (&'a KernelKey, &'a Kernel);

/// The old run's kernels and the new one's that count as the same. One side may have none.
#[derive(Default)]
pub(super) struct Match<'a>(pub [Vec<Member<'a>>; 2]);

/// The parts of two kernels' keys that must be equal, besides the name, for them to match.
type Likeness = fn(&KernelKey) -> [Option<&str>; 2];

/// The ways in which kernels can match, from the strictest down.
const LIKENESSES: [Likeness; 6] = [
    |key| [key.build.as_deref(), Some(&key.device)],
    |key| [key.variant.as_deref().or(key.build.as_deref()), Some(&key.device)],
    |key| [key.options.as_deref(), Some(&key.device)],
    |key| [key.build.as_deref(), None],
    |key| [None, Some(&key.device)],
    |_| [None, None],
];

pub(super) fn matches(runs: [&BTreeMap<KernelKey, Kernel>; 2]) -> Vec<Match<'_>> {
    let (mut matched, mut rest) = (Vec::new(), vec![Match(runs.map(Vec::from_iter))]);
    for likeness in LIKENESSES {
        let mut groups = BTreeMap::<_, Match<'_>>::new();
        for (side, members) in rest.into_iter().flat_map(|group| group.0.into_iter().enumerate()) {
            for (key, kernel) in members {
                groups.entry((&key.name, likeness(key))).or_default().0[side].push((key, kernel));
            }
        }
        let found: Vec<_>;
        (found, rest) = groups.into_values().partition(|group| group.0.iter().all(|side| !side.is_empty()));
        matched.extend(found);
    }
    matched.into_iter().chain(rest).collect()
}

impl<'a> Match<'a> {
    pub fn name(&self) -> &'a str {
        self.0.iter().flatten().next().map_or("", |(key, _)| &key.name)
    }

    pub fn timings(&self) -> [Option<Timings>; 2] {
        let merged = |side: &Vec<Member<'_>>| Timings::merged(side.iter().map(|(_, kernel)| &kernel.timings));
        self.0.each_ref().map(|side| (!side.is_empty()).then(|| merged(side)))
    }

    /// Whether both runs gave the same builds, on the same devices, the same sizes and arguments.
    pub fn has_same_work(&self) -> bool {
        let [old, new] =
            self.0.each_ref().map(|side| side.iter().map(|(key, kernel)| (&key.build, &key.device, &kernel.workload)));
        self.0[0].iter().all(|(key, _)| key.build.is_some()) && old.eq(new)
    }

    pub fn has_other_arguments(&self) -> bool {
        matches!(self.0.each_ref().map(Vec::as_slice), [[(_, old)], [(_, new)]] if old.workload.has_other_arguments(&new.workload))
    }

    /// The distinct values of a key's field in each run.
    pub fn distinct(&self, field: impl Fn(&KernelKey) -> Option<&String>) -> [Vec<String>; 2] {
        let values =
            |side: &Vec<Member<'_>>| BTreeSet::from_iter(side.iter().filter_map(|(key, _)| field(key).cloned()));
        self.0.each_ref().map(|side| Vec::from_iter(values(side)))
    }

    /// In each run, the kernel with most time among those that have line costs.
    pub fn with_lines(&self) -> [Option<&'a Kernel>; 2] {
        self.0.each_ref().map(|side| {
            let kernels = side.iter().map(|&(_, kernel)| kernel).filter(|kernel| kernel.lines.is_some());
            kernels.max_by_key(|kernel| kernel.timings.total_ns)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each kernel is its name, build, options and device. Returns the builds that were matched.
    fn matched(runs: [&[[&str; 4]]; 2]) -> Vec<String> {
        let kernel = |words: &[&str; 4]| {
            let [name, build, options, device] = words.map(str::to_owned);
            (KernelKey { name, build: Some(build), options: Some(options), variant: None, device }, Kernel::default())
        };
        let runs = runs.map(|kernels| kernels.iter().map(kernel).collect());
        let builds = |found: &Match<'_>| found.distinct(|key| key.build.as_ref()).map(|side| side.join("+")).join(">");
        matches(runs.each_ref()).iter().map(builds).collect()
    }

    #[test]
    fn builds_of_one_name_are_told_apart_by_their_options_after_an_edit() {
        let old = [["k", "same", "", "cpu"], ["k", "a1", "-DA", "cpu"], ["k", "b1", "-DB", "cpu"]];
        let new = [["k", "same", "", "cpu"], ["k", "b2", "-DB", "cpu"], ["k", "a2", "-DA", "cpu"]];
        assert_eq!(matched([&old, &new]), ["same>same", "a1>a2", "b1>b2"]);
    }

    #[test]
    fn the_name_is_enough_at_last_and_is_always_needed() {
        let old = [["k", "a", "", "cpu"], ["k", "b", "", "cpu"], ["gone", "c", "", "cpu"]];
        let new = [["k", "d", "-O", "gpu"], ["new", "c", "", "cpu"]];
        assert_eq!(matched([&old, &new]), ["a+b>d", "c>", ">c"]);
    }
}
