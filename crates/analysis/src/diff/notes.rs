//! What is missing from a comparison, or makes its runs unlike.

use std::collections::BTreeSet;

use super::kernels::Match;
use super::measured::{self, Measured};

pub(super) fn notes(runs: [&Measured; 2], matches: &[Match<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    let [old, new] = runs.map(|run| BTreeSet::from_iter(run.kernels.keys().map(|key| &*key.device)));
    if !old.is_empty() && !new.is_empty() && old != new {
        let [old, new] = [old, new].map(|devices| Vec::from_iter(devices).join(", "));
        notes.push(format!("The devices differ: {old}, then {new}."));
    }
    for (side, run) in ["old", "new"].into_iter().zip(runs) {
        let lack = || format!("The {side} run's file has no calls or start times, so only what both have is compared.");
        notes.extend((!run.report.has_calls()).then(lack));
        let estimated = || format!("The {side} run timed only some launches, so its kernels' totals are estimates.");
        notes.extend(run.report.totals.estimated.then(estimated));
        notes.extend(run.report.memory.reasons.iter().map(|reason| format!("Memory of the {side} run: {reason}")));
    }
    let [old_mode, new_mode] =
        runs.map(|run| run.report.iterations.as_ref().map(|iterations| iterations.is_undisturbed));
    let unlike_modes = || {
        "Only one run's iterations are those that --overhead left untimed, so the other's include more of the recording's cost.".to_owned()
    };
    notes.extend(old_mode.zip(new_mode).filter(|(old, new)| old != new).map(|_| unlike_modes()));
    let method = |kernel: &measured::Kernel| kernel.lines.as_ref().and_then(|lines| lines.method.clone());
    let in_both = matches.iter().filter(|found| found.0.iter().all(|side| !side.is_empty()));
    let (mut one_sided, mut unlike) = (BTreeSet::new(), BTreeSet::new());
    for found in in_both {
        match found.with_lines() {
            [Some(old), Some(new)] if method(old) != method(new) => _ = unlike.insert(found.name()),
            [Some(_), Some(_)] => {}
            _ => _ = one_sided.insert(found.name()),
        }
    }
    let listed = |names: BTreeSet<&str>| clscope_model::clipped(&Vec::from_iter(names).join(", "), 200);
    if runs.iter().any(|run| !run.report.run.has_lines) {
        notes.push("Lines are compared only if both runs were recorded with --lines.".to_owned());
    } else if !one_sided.is_empty() {
        notes.push(format!("Lines are not compared where a run has no costs for them: {}.", listed(one_sided)));
    }
    notes
        .extend((!unlike.is_empty()).then(|| format!("Lines were measured by different methods: {}.", listed(unlike))));
    notes
}
