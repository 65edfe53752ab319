//! Builds variants, checks their output and times them.

use std::collections::VecDeque;

use clscope_model::Problem;
use clscope_model::capture::{Replayable, Step};
use clscope_replay::{Kernel, Program, Reference, ReplayBuffers, ReplayDevice, Runner, build_program, kernels_part};

use crate::Job;
use crate::change::Variant;
use crate::journal::{Judge, Trial, Verdict};
use crate::outcome::Checked;
use crate::ratio::{Ratio, Rigour};
use crate::space::{Build, Space};

const PROGRAMS_KEPT: usize = 8;
/// How many other captures a variant must get right before it leads the search.
const OTHERS_CHECKED: usize = 3;
/// A variant with this much error is still timed, to tell the user what a wider tolerance would give.
const NEAR_MISS: f64 = 0.01;

/// The unedited program, and the latest variants' with the most recently used last.
pub struct Programs<'a> {
    device: &'a ReplayDevice,
    replayable: &'a Replayable,
    unedited: Program<'a>,
    built: VecDeque<(Build, Program<'a>)>,
}

impl<'a> Programs<'a> {
    pub fn new(device: &'a ReplayDevice, replayable: &'a Replayable) -> Result<Self, Problem> {
        Ok(Self { device, replayable, unedited: build_program(device, replayable)?, built: VecDeque::new() })
    }

    pub fn unedited(&self) -> Result<Kernel<'a>, Problem> {
        self.unedited.kernel(&self.replayable.capture.kernel)
    }

    fn kernel(&mut self, build: Option<Build>) -> Result<Kernel<'a>, Problem> {
        let Some(build) = build else { return self.unedited() };
        let known = self.built.iter().position(|(known, _)| *known == build).and_then(|place| self.built.remove(place));
        let program = known.map_or_else(|| self.build(&build), |(_, program)| Ok(program))?;
        let kernel = program.kernel(&self.replayable.capture.kernel);
        self.built.push_back((build, program));
        self.built.drain(..self.built.len().saturating_sub(PROGRAMS_KEPT));
        kernel
    }

    fn build(&self, Build { source, options }: &Build) -> Result<Program<'a>, Problem> {
        let mut edited = self.replayable.clone();
        if let Some(part) = kernels_part(&mut edited)
            && let Step::Source { text, .. } = &mut part.step
        {
            (*text, part.options) = (source.as_str().into(), format!("{options} -w"));
        }
        build_program(self.device, &edited)
    }
}

pub struct Bench<'a> {
    pub job: &'a Job,
    pub space: &'a Space<'a>,
    pub reference: &'a Reference<'a>,
    pub programs: Programs<'a>,
}

/// A trial's rival and its variant, built.
type Kernels<'a> = [Kernel<'a>; 2];

impl Judge for Bench<'_> {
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
        let others = &self.job.captures[1..];
        let stride = if trial.is_final { 1 } else { others.len().div_ceil(OTHERS_CHECKED).max(1) };
        for other in others.iter().rev().step_by(stride).filter(|_| trial.is_final || has_won) {
            let inputs = self.job.stale.inputs(other)?;
            let buffers = ReplayBuffers::new(self.reference.device(), &other.capture.dispatch, &inputs)?;
            let reference = Reference::of_kernel(self.programs.unedited()?, &buffers, other)?;
            let rigour = if trial.is_final { Rigour::Screening } else { Rigour::Untimed };
            match self.run_on(&reference, &kernels, Trial { rigour, ..trial }) {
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
