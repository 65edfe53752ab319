//! What is amiss in a job of several ranks.

use std::collections::{BTreeSet, HashMap};

use clscope_format::problem::Code;
use clscope_model::{Problem, Trace, count_of};

use crate::summary::Cluster;

/// Beyond this error in alignment, the order of events on different hosts means little.
const TOLERABLE_NS: u64 = 10_000_000;

fn listed(ranks: impl Iterator<Item = u32>) -> String {
    const SHOWN: usize = 16;
    let mut words: Vec<_> = ranks.take(SHOWN + 1).map(|rank| rank.to_string()).collect();
    words.iter_mut().skip(SHOWN).for_each(|word| *word = "and more".to_owned());
    format!("{} {}", if words.len() == 1 { "rank" } else { "ranks" }, words.join(", "))
}

/// Merges the problems that several ranks share, and lists those ranks as evidence.
pub fn once_each(by_rank: impl Iterator<Item = (Option<u32>, Vec<Problem>)>) -> Vec<Problem> {
    let (mut problems, mut places) = (Vec::<(Problem, Vec<u32>)>::new(), HashMap::new());
    for (rank, problem) in by_rank.flat_map(|(rank, own)| own.into_iter().map(move |problem| (rank, problem))) {
        let place = *places.entry((problem.code.clone(), problem.message.clone())).or_insert(problems.len());
        problems.extend((place == problems.len()).then_some((problem, Vec::new())));
        problems[place].1.extend(rank);
    }
    let with_ranks = |(problem, ranks): (Problem, Vec<u32>)| {
        problem.with_evidence((!ranks.is_empty()).then(|| format!("in {}", listed(ranks.into_iter()))))
    };
    problems.into_iter().map(with_ranks).collect()
}

pub fn problems(trace: &Trace, cluster: &Cluster) -> Vec<Problem> {
    let present: BTreeSet<_> = cluster.ranks.iter().map(|row| row.rank).collect();
    let size = cluster.size.filter(|_| !trace.is_selection).unwrap_or(0);
    let absent = u64::from(size) - present.range(..size).count() as u64;
    let missing = (absent > 0).then(|| {
        Problem::warning(
            Code::MissingRanks,
            format!("The trace lacks {absent} of the job's {}.", count_of(size.into(), "rank")),
            "Give -o a folder that every host shares, or copy each host's launcher-* folders into one trace.",
        )
        .with_evidence([listed((0..size).filter(|rank| !present.contains(rank)))])
    });
    let how_far = match cluster.alignment_error_ns {
        None => Some("by any amount, since not every host's clock is kept in step".to_owned()),
        Some(ns) => (ns > TOLERABLE_NS).then(|| format!("by up to {} ms", ns / 1_000_000)),
    };
    let unaligned = how_far.map(|how_far| {
        Problem::note(
            Code::ClocksUnaligned,
            format!(
                "Times on different hosts may be out {how_far}. Durations, and times within a rank, are not affected."
            ),
            "Have the hosts run NTP or PTP.",
        )
    });
    missing.into_iter().chain(unaligned).collect()
}
