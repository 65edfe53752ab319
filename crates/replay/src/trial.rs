//! Runs one changed version of a kernel, checks its output against the reference, and times it.

use clscope_format::api::cl;
use clscope_model::Problem;
use clscope_model::capture::Replayable;

use crate::{Effort, Kernel, Launch, OrProblem, Reference, ReplayBuffers, Runner, Timing};

const SCREENING: Effort = Effort { warmup: 0, repeats: Some(7) };

/// A way to run the captured dispatch that may differ from the program's in its build, device, sizes or arguments.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    /// The capture's memory, on the device that `kernel` was built for.
    pub buffers: &'a ReplayBuffers<'a>,
    pub kernel: &'a Kernel<'a>,
    pub launch: &'a Launch,
    /// The largest relative error at which the output still matches.
    pub tolerance: f64,
    pub rigour: Rigour,
}

impl<'a> Variant<'a> {
    pub(crate) fn runner(self, replayable: &'a Replayable) -> Runner<'a> {
        Runner::new(self.buffers, self.kernel, &replayable.capture.original).with_launch(self.launch)
    }
}

#[derive(Clone, Copy)]
pub enum Rigour {
    /// A few runs of the variant alone, to rank it among many.
    Screening,
    /// Runs that alternate with the unedited kernel's, which also gets more chances to show that its own output varies.
    Paired(Effort),
}

/// What a variant did.
pub struct Trial {
    /// What every memory object held after one run.
    pub outputs: Vec<Vec<u8>>,
    /// Whether those equal the reference's. `None` if they differ only where its own vary.
    pub output_matches: Option<bool>,
    pub timing: Timing,
    /// The unedited kernel's times in the same rounds, for [`Rigour::Paired`].
    pub baseline: Option<Timing>,
}

pub enum TrialError {
    /// The driver does not take the work-group size. Other variants can still be tried.
    SizeRefused(Problem),
    Failed(Problem),
}

impl From<Problem> for TrialError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl From<TrialError> for Problem {
    fn from(error: TrialError) -> Self {
        let (TrialError::SizeRefused(problem) | TrialError::Failed(problem)) = error;
        problem
    }
}

impl Reference<'_> {
    pub fn evaluate(&mut self, variant: Variant<'_>) -> Result<Trial, TrialError> {
        let mut runner = variant.runner(self.replayable);
        runner.prepare()?;
        let launched = runner.launch();
        let is_refused = matches!(launched, Err(cl::INVALID_WORK_GROUP_SIZE | cl::INVALID_WORK_ITEM_SIZE));
        launched.or_problem("running the kernel").map_err(if is_refused {
            TrialError::SizeRefused
        } else {
            TrialError::Failed
        })?;
        let outputs = runner.read_outputs()?;

        let (output_matches, timing, baseline) = match variant.rigour {
            Rigour::Screening => (self.matches(&outputs), SCREENING.time(|| Ok([runner.time()?]))?[0], None),
            Rigour::Paired(effort) => {
                let output_matches = self.judge(&outputs)?;
                let mut unedited = self.runner();
                unedited.output()?;
                let [baseline, timing] = effort.time(|| Ok([unedited.time()?, runner.time()?]))?;
                (output_matches, timing, Some(baseline))
            }
        };
        let is_tolerated = || {
            let differing = outputs.iter().enumerate().filter(|&(object, output)| *output != self.outputs[object]);
            differing.into_iter().all(|(object, output)| self.error_in(object, output) <= variant.tolerance)
        };
        let output_matches = output_matches.map(|is_same| is_same || variant.tolerance > 0.0 && is_tolerated());
        Ok(Trial { outputs, output_matches, timing, baseline })
    }
}

impl Trial {
    /// How many times faster the variant is than the baseline, by their medians.
    pub fn speedup(&self) -> Option<f64> {
        let baseline = self.baseline.filter(|_| self.timing.median_ns > 0)?;
        Some(baseline.median_ns as f64 / self.timing.median_ns as f64)
    }

    /// Whether the middle halves of the variant's and the baseline's times lie apart.
    pub fn speedup_is_clear(&self) -> Option<bool> {
        self.baseline.map(|baseline| self.timing.p75_ns < baseline.p25_ns || baseline.p75_ns < self.timing.p25_ns)
    }
}
