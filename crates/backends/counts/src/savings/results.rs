//! States the experiments' outcomes: as savings, and as what the estimate must fit.

use clscope_model::profile::estimate::{Measured, factor_for_waits};
use clscope_model::profile::{Experimented, KernelLines, Overlap, Saving, SavingKind};

use super::Experiments;
use super::choice::NEEDLESS;
use super::timing::Share;
use crate::estimate::Cost;
use crate::plan::PartKind;

/// No timer is better than this.
const LEAST_ERROR: f64 = 0.002;
/// A saving with a larger error says nothing.
const MOST_ERROR: f64 = 0.3;
/// By how much more than its error a figure must be off, for a change to be called slower or two savings to overlap.
const CLEARLY: f64 = 0.05;

fn is_slower(Share { value, error }: Share) -> bool {
    value + error < -CLEARLY
}

impl Experiments<'_> {
    fn outcome(&self, index: usize) -> Result<Share, String> {
        match self.all[index].outcome.clone() {
            None => Err("The replay ended before this experiment.".to_owned()),
            // A GPU with few work-items needs many loads in flight, and the new addresses' arithmetic can hold those up.
            Some(Ok(share)) if is_slower(share) && self.is_access(index) && !self.estimate.is_cpu => {
                Err("The moved access was slower, which may be the fault of how it was moved.".to_owned())
            }
            Some(Ok(Share { value, error })) if error > MOST_ERROR && value > -error => {
                Err("The kernel's time varies too much. Record again on a quiet machine.".to_owned())
            }
            Some(outcome) => outcome.map(|share| Share { error: share.error.max(LEAST_ERROR), ..share }),
        }
    }

    /// The other experiments whose savings do not add up with this one's, each with what both save together.
    fn overlaps(&self, index: usize) -> impl Iterator<Item = (usize, Share)> {
        self.pairs.iter().filter(move |(pair, _)| pair.contains(&index)).filter_map(move |&([a, b], together)| {
            let (one, other) = (self.outcome(a).ok()?, self.outcome(b).ok()?);
            let gap = (together.value - one.value - other.value).abs();
            (gap > CLEARLY + together.error + one.error + other.error).then_some((a + b - index, together))
        })
    }

    pub fn add_to(&self, kernel: &mut KernelLines) {
        let (files, replay_ns) = (&self.rewriter.sources.files, self.estimate.measured_ns);
        let saving = |index: usize| {
            let ([first, last], outcome, parts) = (self.lines(index), self.outcome(index), self.parts(index));
            let (share, count) = (outcome.as_ref().ok(), parts.clone().count());
            let text = parts.map(|part| &*part.text).next().unwrap_or_default();
            let overlap = |(with, together): (usize, Share)| Overlap { with, share: together.value.max(0.0) };
            Saving {
                what: self.all[index].candidate.kind,
                file: files[first.file].name.clone(),
                first_line: first.line,
                last_line: last.line,
                text: text.to_owned(),
                count,
                share: share.map(|share| share.value.max(0.0)),
                // Below zero, less of the error reaches above it.
                error: share.map(|share| (share.error + share.value.min(0.0)).max(LEAST_ERROR)),
                time_ns: share.map(|share| (share.value.max(0.0) * replay_ns as f64) as u64),
                is_slower: share.copied().is_some_and(is_slower),
                overlaps: self.overlaps(index).map(overlap).collect(),
                is_needless: outcome.as_ref().is_err_and(|reason| NEEDLESS.contains(&&**reason)),
                reason: outcome.err(),
            }
        };
        let experimented = kernel.dispatch.map(|dispatch| Experimented { dispatch, replay_ns });
        kernel.set_savings((0..self.all.len()).map(saving).collect(), experimented);
    }

    /// The least and the most of the kernel's work that an experiment's part accounts for.
    fn bounds(&self, index: usize) -> Option<[f64; 2]> {
        // No part can save the launch itself.
        let work = (1.0 - self.estimate.weights.launch / self.estimate.measured_ns.max(1) as f64).max(0.5);
        let Share { value, error } = self.outcome(index).ok()?;
        // What two parts save only together is work of one or the other.
        let hidden =
            self.overlaps(index).filter_map(|(other, both)| Some(both.value - self.outcome(other).ok()?.value));
        Some([value - error, hidden.fold(value, f64::max) + error].map(|share| (share / work).clamp(0.0, 1.0)))
    }

    /// Fits the estimated waits for memory to the savings of their accesses.
    pub fn fit_waits(&self, costs: &mut [Cost]) {
        for index in (0..self.all.len()).filter(|&index| self.all[index].candidate.kind == SavingKind::Cached) {
            let waits =
                Vec::from_iter(self.parts(index).map(|part| self.estimate.wait_of(part.contents.start.accesses)));
            let now = waits.iter().map(|&at| costs[at].ns).sum::<f64>() / costs.iter().map(|cost| cost.ns).sum::<f64>();
            let factor = self.bounds(index).map_or(1.0, |bounds| factor_for_waits(now, bounds));
            waits.iter().for_each(|&at| costs[at].ns *= factor);
        }
    }

    /// The savings of loops, calls and atomics, which lines' costs are fitted to.
    pub fn measured(&self) -> Vec<Measured> {
        let measured = |index: usize| {
            let (kind, [first, last]) = (self.all[index].candidate.kind, self.lines(index));
            let has_callee = self.parts(index).any(|part| matches!(part.kind, PartKind::Call { .. }));
            // The lines between those of several atomics hold other work.
            let is_placed = kind == SavingKind::Loop || first == last && !self.is_access(index);
            Some(Measured { kind, first, last, has_callee, share: self.bounds(index).filter(|_| is_placed)? })
        };
        (0..self.all.len()).filter_map(measured).collect()
    }
}
