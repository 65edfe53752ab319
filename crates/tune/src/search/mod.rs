//! Chooses the variants to try. Each is timed against the best so far, and takes its place if it is clearly faster.

mod defines;
mod finish;
mod group_sizes;
mod moves;

use std::collections::BTreeSet;
use std::time::Duration;

use clscope_model::NearMiss;

use crate::Job;
use crate::change::{Change, Variant};
use crate::journal::{Recorder, Stop, Trial, Verdict};
use crate::outcome::Outcome;
use crate::ratio::Rigour;
use crate::source::EditKind;
use crate::space::Space;

/// The shares of the budget by which the macros, all other changes, and the dropping of needless ones must be done.
const DEFINES_UNTIL: f64 = 0.65;
const MOVES_UNTIL: f64 = 0.75;
const PRUNING_UNTIL: f64 = 0.92;

/// The least gain for which a change is kept; and the same for one that ties the kernel to its data.
const MARGIN: f64 = 0.03;
const MARGIN_OF_A_CONSTANT: f64 = 0.06;
const NEAR_MISS_GAIN: f64 = 0.1;
/// Another size or layout may add in another order. An error beyond this means that it leaves work out, whatever the
/// tolerance.
const MOST_FROM_REORDERING: f64 = 1e-3;

pub struct Search<'a, 'b> {
    job: &'a Job,
    space: &'a Space<'a>,
    recorder: &'a mut Recorder<'b>,
    best: Variant,
    /// What is known of `best`, and of the search.
    outcome: Outcome,
    seen: BTreeSet<Variant>,
    deadline: Duration,
    /// Whether a variant was left out for want of time.
    has_run_out: bool,
    /// Whether the global size follows the local one, once that is known.
    keeps_groups: Option<bool>,
    /// Whether the user's macros decide the local size.
    is_local_tied: bool,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(job: &'a Job, space: &'a Space<'a>, recorder: &'a mut Recorder<'b>) -> Self {
        let outcome = Outcome {
            output_matches: (!space.is_blind).then_some(true),
            problems: space.problems.clone(),
            ..Outcome::default()
        };
        let (best, seen, deadline) = (Variant::default(), BTreeSet::from([Variant::default()]), Duration::ZERO);
        let is_local_tied = job.formulas.local.is_some();
        Self {
            job,
            space,
            recorder,
            best,
            outcome,
            seen,
            deadline,
            has_run_out: false,
            keeps_groups: None,
            is_local_tied,
        }
    }

    pub fn run(mut self) -> Result<(), Stop> {
        self.deadline = self.job.budget.mul_f64(DEFINES_UNTIL);
        self.tune_defines()?;
        self.deadline = self.job.budget.mul_f64(MOVES_UNTIL);
        self.make_moves()?;
        self.deadline = self.job.budget.mul_f64(PRUNING_UNTIL);
        self.finish()
    }

    fn has_time(&self) -> bool {
        self.recorder.next_end() <= self.deadline
    }

    fn trial(&mut self, trial: Trial<'_>) -> Result<Verdict, Stop> {
        self.recorder.journal.outcome = self.outcome.clone();
        self.recorder.trial(trial)
    }

    /// Tries a variant that has not been tried, if it can run and there is time.
    fn explore(&mut self, variant: &Variant, rigour: Rigour) -> Result<Option<Verdict>, Stop> {
        if !self.space.allows(variant) || rigour != Rigour::Untimed && !self.seen.insert(variant.clone()) {
            return Ok(None);
        }
        if !self.has_time() {
            self.has_run_out = true;
            return Ok(None);
        }
        let verdict = self.trial(Trial { variant, rival: &self.best.clone(), rigour, is_final: false })?;
        self.outcome.tried += 1;
        match verdict {
            Verdict::Ran { error, .. } if error <= self.job.tolerance => {}
            Verdict::Ran { .. } | Verdict::Differs(_) => self.outcome.differing += 1,
            Verdict::Crashed => self.outcome.crashed += 1,
            Verdict::Refused(_) => {}
        }
        Ok(Some(verdict))
    }

    /// Whether a variant gives the right output.
    fn is_right(&mut self, variant: &Variant) -> Result<bool, Stop> {
        let verdict = self.explore(variant, Rigour::Untimed)?;
        Ok(matches!(verdict, Some(Verdict::Ran { error, .. }) if error <= self.job.tolerance.min(MOST_FROM_REORDERING)))
    }

    fn add(&mut self, changes: &[Change]) -> Result<Attempt, Stop> {
        self.attempt(self.best.with(changes))
    }

    fn attempt(&mut self, variant: Variant) -> Result<Attempt, Stop> {
        let (error, ratio) = match self.explore(&variant, Rigour::Screening)? {
            None => return Ok(Attempt::Skipped),
            Some(Verdict::Ran { error, ratio, .. }) => (error, ratio),
            Some(_) => return Ok(Attempt::Wrong),
        };
        let added = variant.without(|change| self.best.changes().contains(change));
        if error > MOST_FROM_REORDERING.max(self.outcome.error)
            && !added.changes().iter().any(|it| self.space.may_round(it))
        {
            return Ok(Attempt::Wrong);
        }
        if error > self.job.tolerance {
            let text =
                Vec::from_iter(added.changes().iter().map(|it| self.space.describe(it, &variant).text)).join("; ");
            if ratio.gains(NEAR_MISS_GAIN) {
                self.outcome.near_misses.retain(|known| known.text != text);
                self.outcome.near_misses.push(NearMiss { text, gain: ratio.median, error });
            }
            return Ok(Attempt::Wrong);
        }
        if !ratio.gains(MARGIN) {
            return Ok(Attempt::Lost(ratio.median));
        }
        self.lead_with(variant, self.outcome.speedup * ratio.median, error);
        Ok(Attempt::Won)
    }

    fn lead_with(&mut self, variant: Variant, speedup: f64, error: f64) {
        self.outcome.changes = variant.changes().iter().map(|change| self.space.describe(change, &variant)).collect();
        (self.outcome.speedup, self.outcome.error, self.outcome.source) =
            (speedup, error, self.space.edited_source(&variant));
        self.best = variant;
    }

    fn margin_of(&self, change: &Change) -> f64 {
        match change {
            Change::Edit { edit, .. } if self.space.edits[*edit].kind == EditKind::Constant => MARGIN_OF_A_CONSTANT,
            _ => MARGIN,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    Won,
    /// It is right, and this many times as fast as the best.
    Lost(f64),
    /// It does not run, or gives another output.
    Wrong,
    Skipped,
}
