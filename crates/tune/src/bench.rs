//! Checks variants' output, and times them.

use clscope_model::Problem;
use clscope_replay::{Kernel, Reference, Runner};

use crate::Job;
use crate::change::Variant;
use crate::forecast::variants_ahead;
use crate::journal::{Journal, Judge, Trial, Verdict};
use crate::others::Loaded;
use crate::outcome::Checked;
use crate::programs::Programs;
use crate::ratio::{Ratio, Rigour};
use crate::space::Space;

/// A variant with this much error is still timed, to tell the user what a wider tolerance would give.
const NEAR_MISS: f64 = 0.01;

pub struct Bench<'a> {
    pub job: &'a Job,
    pub space: &'a Space<'a>,
    pub reference: &'a Reference<'a>,
    pub programs: Programs<'a>,
    pub others: &'a [Loaded<'a>],
}

/// A trial's rival and its variant, built.
type Kernels<'a> = [Kernel<'a>; 2];

impl Judge for Bench<'_> {
    fn look_ahead(&mut self, journal: &Journal) {
        self.programs.build_ahead(|builders| {
            let variants = variants_ahead(self.job, self.space, journal, builders);
            variants.iter().filter_map(|variant| self.space.build(variant)).collect()
        });
    }

    fn judge(&mut self, trial: Trial<'_>) -> Result<Verdict, Problem> {
        let mut build = |variant| self.programs.kernel(self.space.build(variant));
        let kernels = match build(trial.rival).and_then(|rival| Ok([rival, build(trial.variant)?])) {
            Ok(kernels) => kernels,
            Err(failure) => {
                return Ok(Verdict::Refused(failure.evidence.into_iter().next().unwrap_or(failure.message)));
            }
        };
        let mut verdict = self.run_on(self.reference, &kernels, trial);
        let Verdict::Ran { error, ratio, captures } = &mut verdict else { return Ok(verdict) };
        let has_won = trial.rigour == Rigour::Screening && ratio.gains(0.0) && *error <= self.job.tolerance;
        for (place, other) in self.job.others(trial.is_final).enumerate().filter(|_| trial.is_final || has_won) {
            let (passing, device) = (Loaded::default(), self.reference.device());
            let reference = match self.others.get(place).filter(|_| !trial.is_final) {
                Some(kept) => kept.reference(other, self.job, &self.programs, device)?,
                None => passing.reference(other, self.job, &self.programs, device)?,
            };
            let rigour = if trial.is_final { Rigour::Screening } else { Rigour::Untimed };
            match self.run_on(reference, &kernels, Trial { rigour, ..trial }) {
                Verdict::Ran { error: own, captures: checked, .. } => {
                    *error = error.max(own);
                    captures.extend(checked);
                }
                failed => return Ok(failed),
            }
        }
        captures.retain(|_| trial.is_final);
        Ok(verdict)
    }
}

impl Bench<'_> {
    fn run_on(&self, reference: &Reference<'_>, kernels: &Kernels<'_>, trial: Trial<'_>) -> Verdict {
        let capture = &reference.replayable.capture;
        let runner = |kernel, variant: &Variant| {
            let launch = self.space.launch(variant, &capture.original)?;
            Some(Runner::new(reference.buffers, kernel, &capture.original).with_launch(&launch))
        };
        let Some((rival, own)) = runner(&kernels[0], trial.rival).zip(runner(&kernels[1], trial.variant)) else {
            return Verdict::Refused(format!("its sizes do not suit dispatch {}", capture.dispatch.number));
        };
        let measure = || {
            let error = reference.error_of(&own)?;
            if error > self.job.tolerance.max(NEAR_MISS) {
                return Ok(None);
            }
            if trial.rigour == Rigour::Untimed {
                return Ok(Some((error, Ratio::EVEN)));
            }
            let runners = [rival, own].map(|runner| runner.writing(&reference.written()));
            runners[0].time()?;
            let ratio = Ratio::measure(trial.rigour, |side| runners[side].time())?;
            // A race may not show in the first run.
            let again = if ratio.gains(0.0) { reference.error_of(&runners[1])? } else { error };
            Ok::<_, Problem>(Some((error.max(again), ratio)).filter(|(error, _)| error.is_finite()))
        };
        match measure() {
            Ok(Some((error, ratio))) => {
                let ([original_ns, tuned_ns], global) = (ratio.ns, capture.original.global.clone());
                let checked = Checked {
                    dispatch: capture.dispatch.number,
                    global,
                    original_ns,
                    tuned_ns,
                    speedup: ratio.median,
                    error,
                };
                Verdict::Ran { error, ratio, captures: vec![checked] }
            }
            Ok(None) => Verdict::Differs(capture.dispatch.number),
            Err(failure) if is_healthy(reference) => Verdict::Refused(failure.message),
            Err(_) => Verdict::Crashed,
        }
    }
}

/// Whether the device still runs the unedited kernel.
fn is_healthy(reference: &Reference<'_>) -> bool {
    reference.runner_of(&reference.kernel).time().is_ok()
}
