//! Drops the changes that add nothing, and confirms the rest.

use std::collections::BTreeMap;

use clscope_format::problem::Code;
use clscope_model::Problem;

use super::{MARGIN, Search};
use crate::change::{Change, Variant};
use crate::journal::{Stop, Trial, Verdict};
use crate::outcome::Checked;
use crate::ratio::Rigour;

/// What is lost without a change: the gain, and whether the output is another.
type Effect = (Option<f64>, Option<bool>);

impl Search<'_, '_> {
    pub(super) fn finish(mut self) -> Result<(), Stop> {
        let effects = self.prune()?;
        if self.best != Variant::default() {
            self.recorder.start_afresh()?;
            self.confirm()?;
        }
        for (kept, change) in self.outcome.changes.iter_mut().zip(self.best.changes()) {
            (kept.gain, kept.changes_output) = effects.get(change).copied().unwrap_or_default();
            kept.changes_output = kept.changes_output.or((self.outcome.error == 0.0).then_some(false));
        }
        if let [only] = &mut self.outcome.changes[..] {
            (only.gain, only.changes_output) = (Some(self.outcome.speedup), Some(self.outcome.error > 0.0));
        }
        if self.has_run_out {
            let message = "The budget ran out before every change had been tried, or tried without.";
            let fix = "Raise --budget, or capture a run on less data.";
            self.outcome.problems.push(Problem::note(Code::TuningCutShort, message, fix));
        }
        self.outcome.near_misses.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        self.recorder.journal.outcome = self.outcome;
        Ok(())
    }

    /// Tries the best without each kind of change, and then without each change. Those that assume most go first.
    fn prune(&mut self) -> Result<BTreeMap<Change, Effect>, Stop> {
        let (space, mut effects) = (self.space, BTreeMap::new());
        let mut changes = self.best.changes().to_vec();
        changes.sort_by_key(|change| {
            (
                space.kind_of(change) != "constant",
                space.describe(change, &self.best).assumes.is_none(),
                space.kind_of(change),
            )
        });
        let kinds = changes.chunk_by(|a, b| space.kind_of(a) == space.kind_of(b));
        let (alone, together): (Vec<_>, Vec<_>) = kinds.partition(|kind| kind.len() == 1);
        let each = together.iter().flat_map(|kind| kind.chunks(1));
        for dropped in together.iter().chain(&alone).copied().chain(each) {
            let rival = self.best.without(|change| dropped.contains(change));
            if rival == self.best || rival == Variant::default() || !space.allows(&rival) {
                continue;
            }
            if !self.has_time() {
                self.has_run_out = true;
                break;
            }
            let trial = Trial { variant: &rival, rival: &self.best.clone(), rigour: Rigour::Thorough, is_final: false };
            let Verdict::Ran { error, ratio, .. } = self.trial(trial)? else { continue };
            let gain = 1.0 / ratio.median;
            if error <= self.job.tolerance && gain < 1.0 + self.margin_of(&dropped[0]) {
                self.lead_with(rival, self.outcome.speedup / gain, error);
            } else if let [change] = dropped {
                // Another change's larger error can hide this one's.
                let is_hidden = error == self.outcome.error && error > 0.0 && space.may_round(change);
                effects.insert(change.clone(), (Some(gain), (!is_hidden).then_some(error != self.outcome.error)));
            }
        }
        Ok(effects)
    }

    fn confirm(&mut self) -> Result<(), Stop> {
        let trial =
            Trial { variant: &self.best.clone(), rival: &Variant::default(), rigour: Rigour::Thorough, is_final: true };
        let objection = match self.trial(trial)? {
            Verdict::Ran { error, .. } if error > self.job.tolerance => {
                format!("has an error of {error:.1e} on another capture")
            }
            Verdict::Ran { error, ratio, captures } => match self.overall_speedup(&captures) {
                _ if !ratio.gains(MARGIN) => "is not clearly faster in fresh runs".to_owned(),
                overall if overall < 1.0 => {
                    format!("makes the kernel {:.2} times as slow over all its sizes", 1.0 / overall)
                }
                overall => {
                    self.lead_with(self.best.clone(), ratio.median, error);
                    (self.outcome.overall_speedup, self.outcome.captures, self.outcome.is_confirmed) =
                        (Some(overall), captures, true);
                    return Ok(());
                }
            },
            Verdict::Differs(dispatch) => format!("gives another output in dispatch {dispatch}"),
            Verdict::Refused(cause) => format!("fails on another capture ({cause})"),
            Verdict::Crashed => "crashes or hangs when it is run again".to_owned(),
        };
        let problem = Problem::note(
            Code::NotTuned,
            format!("The variant that led the search {objection}, so it was dropped."),
            "None.",
        );
        self.outcome.problems.push(problem.with_evidence(self.outcome.changes.iter().map(|kept| kept.text.clone())));
        self.lead_with(Variant::default(), 1.0, 0.0);
        Ok(())
    }

    /// Each size counts by its time in the program, which its captures share.
    fn overall_speedup(&self, captures: &[Checked]) -> f64 {
        let weight = |checked: &Checked| {
            let capture =
                self.job.captures.iter().map(|it| &it.capture).find(|it| it.dispatch.number == checked.dispatch);
            let total_ns =
                capture.and_then(|it| it.original.peers).map(|peers| peers.mean_ns as f64 * peers.dispatches as f64);
            total_ns.unwrap_or(checked.original_ns as f64).max(1.0)
                / captures.iter().filter(|it| it.global == checked.global).count() as f64
        };
        captures.iter().map(weight).sum::<f64>() / captures.iter().map(|it| weight(it) / it.speedup).sum::<f64>()
    }
}
