//! The unedited replay, against which a measurement's output and time are held.

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use clscope_model::profile::{KernelLines, Replay};

use crate::compare::{self, Parameters};
use crate::{DeviceChoice, Difference, Effort, Kernel, Program, ReplayBuffers, ReplayDevice, Runner, Timing};

/// The shortest dispatch whose time is compared with its replay's. Briefer ones are mostly launch overhead.
const COMPARABLE_NS: u64 = 100_000;
const TOLERANCE: f64 = 0.1;
/// How many outputs are compared at first. A kernel with a race may well give the same one twice.
const RUNS_COMPARED: usize = 3;
const RUNS_BEFORE_BLAME: usize = 8;
/// Outputs that vary by more than this relative error depend on the order of events, and not only in their rounding.
const MOST_NOISE: f64 = 1e-3;
/// How many times the unedited kernel's own error a changed one may have. A few runs do not show the worst.
const NOISE_ALLOWED: f64 = 4.0;

/// The unedited kernel, built and run, with its outputs.
pub struct Reference<'a> {
    pub replayable: &'a Replayable,
    pub buffers: &'a ReplayBuffers<'a>,
    #[deprecated = "renamed to `buffers`"]
    pub stage: &'a ReplayBuffers<'a>,
    pub kernel: Kernel<'a>,
    pub outputs: Vec<Vec<u8>>,
    /// Which objects came out the same in every run.
    steady: Vec<bool>,
    /// Which objects' `outputs` differ from their inputs.
    changed: Vec<bool>,
    /// For each object, the largest relative error between two runs.
    noise: Vec<f64>,
    pub parameters: Parameters,
}

/// The objects in which a run's outputs differ from the reference's, each with what it held.
pub struct Deviations(Vec<(usize, Vec<u8>)>);

/// How a version's outputs compare with the unedited kernel's.
pub enum Verdict {
    Same,
    /// They differ no more than another rounding explains.
    Rounded(Vec<Difference>),
    /// They differ only where the unedited kernel's differ from run to run.
    Unrepeatable,
    Different(Vec<Difference>),
}

impl Verdict {
    pub fn is_acceptable(&self) -> bool {
        !matches!(self, Self::Different(_))
    }
}

/// Builds a capture's kernel, or an edit of it, so that the driver knows its parameters' names.
pub(crate) fn build<'a>(device: &'a ReplayDevice, replayable: &Replayable) -> Result<Kernel<'a>, Problem> {
    build_program(device, replayable)?.kernel(&replayable.capture.kernel)
}

pub fn build_program<'a>(device: &'a ReplayDevice, replayable: &Replayable) -> Result<Program<'a>, Problem> {
    let mut recipe = replayable.recipe.clone();
    let parts = recipe.parts_mut().into_iter().filter(|part| part.source().is_some());
    parts.for_each(|part| part.options += " -cl-kernel-arg-info");
    let build = |recipe| device.build_with(recipe, &replayable.headers, &replayable.working_directory);
    // With that option, NVIDIA's compiler fails on any kernel that has no parameter.
    build(&recipe).or_else(|_| build(&replayable.recipe))
}

/// Opens the device on which a capture was recorded, replays it unmodified, and gives that replay to `work`.
pub fn with_reference<T>(
    replayable: &Replayable,
    work: impl FnOnce(&mut Reference<'_>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let device = ReplayDevice::open(&DeviceChoice::Recorded(replayable.capture.device.clone()))?;
    let inputs = replayable.contents()?;
    log::debug!("has read the capture");
    let buffers = ReplayBuffers::new(&device, &replayable.capture.dispatch, &inputs)?;
    let mut reference = Reference::run(&buffers, replayable)?;
    reference.match_caches()?;
    log::debug!("has run the unedited kernel");
    work(&mut reference)
}

impl<'a> Reference<'a> {
    pub fn run(buffers: &'a ReplayBuffers<'a>, replayable: &'a Replayable) -> Result<Self, Problem> {
        Self::of_kernel(build(buffers.device, replayable)?, buffers, replayable)
    }

    /// As [`Reference::run`], with a kernel that [`build_program`] has made.
    pub fn of_kernel(
        kernel: Kernel<'a>,
        buffers: &'a ReplayBuffers<'a>,
        replayable: &'a Replayable,
    ) -> Result<Self, Problem> {
        // Touching this memory for the first time is slow, and needs no turn on the device.
        let mut outputs = buffers.inputs.to_vec();
        Runner::new(buffers, &kernel, &replayable.capture.original).time()?;
        buffers.read_into(&mut outputs)?;
        let (steady, parameters) = (vec![true; outputs.len()], compare::parameters(buffers.dispatch, &kernel));
        let (changed, noise) = (buffers.changed(), vec![0.0; outputs.len()]);
        #[allow(deprecated)]
        let mut reference =
            Self { replayable, buffers, stage: buffers, kernel, outputs, steady, changed, noise, parameters };
        reference.repeat(RUNS_COMPARED - 1)?;
        Ok(reference)
    }

    /// Decides whether to empty the caches before each run. A repeat finds its data in the cache, as the original may
    /// not have. They are emptied if that makes it too quick, and emptying them brings it nearer.
    pub fn match_caches(&self) -> Result<(), Problem> {
        let original_ns = self.replayable.capture.original.original_ns.filter(|&ns| ns >= COMPARABLE_NS / 2);
        let Some((cache_control, original_ns)) = self.buffers.cache_control.as_ref().zip(original_ns) else {
            return Ok(());
        };
        let runner = self.runner();
        let time = || Effort { warmup: 0, repeats: Some(3) }.time(|| Ok([runner.time()?])).map(|[all]| all.median_ns);
        let warm_ns = time()?;
        if (warm_ns as f64) < original_ns as f64 * (1.0 - TOLERANCE) {
            cache_control.set_cold(true);
            // Noise must not decide it.
            if time()?.abs_diff(original_ns) > (original_ns - warm_ns) / 2 {
                cache_control.set_cold(false);
            }
        }
        Ok(())
    }

    fn repeat(&mut self, runs: usize) -> Result<(), Problem> {
        for _ in 0..runs {
            let (_, Deviations(deviations)) = self.try_out(&self.kernel)?;
            for (object, output) in deviations {
                (self.steady[object], self.noise[object]) =
                    (false, self.noise[object].max(self.raw_error(object, &output)));
            }
        }
        Ok(())
    }

    fn raw_error(&self, object: usize, output: &[u8]) -> f64 {
        let before = &self.outputs[object];
        compare::difference(self.buffers.dispatch, &self.parameters, object, [before, output]).error(before, output)
    }

    /// The relative error of an object that differs from the unedited kernel's, unless that kernel's own runs explain it.
    pub(crate) fn error_in(&self, object: usize, output: &[u8]) -> f64 {
        let (error, noise) = (self.raw_error(object, output), self.noise[object]);
        if noise > MOST_NOISE || error <= noise * NOISE_ALLOWED { 0.0 } else { error }
    }

    /// Runs a version once, and returns the largest relative error of its output: 0 if it is the same.
    pub fn error_of(&self, runner: &Runner<'_>) -> Result<f64, Problem> {
        runner.time()?;
        let deviations = self.buffers.deviations(&self.outputs, &self.changed)?;
        Ok(deviations.iter().map(|(object, output)| self.error_in(*object, output)).fold(0.0, f64::max))
    }

    /// Why the output cannot vouch for a changed kernel, if it cannot.
    pub fn blindness(&self) -> Option<&'static str> {
        if self.noise.iter().any(|&noise| noise > MOST_NOISE) {
            return Some("its output changes from run to run by more than rounding");
        }
        (!self.changed.contains(&true)).then_some("it changes none of its memory in this dispatch")
    }

    /// Which objects a run may change.
    pub fn written(&self) -> Vec<bool> {
        self.changed.iter().zip(&self.steady).map(|(changed, steady)| *changed || !steady).collect()
    }

    pub(crate) fn is_steady(&self, object: usize) -> bool {
        self.steady[object]
    }

    /// Runs a version of the kernel once. Returns its time, and how its outputs differ.
    pub fn try_out(&self, kernel: &Kernel<'_>) -> Result<(u64, Deviations), Problem> {
        let ns = Runner::new(self.buffers, kernel, &self.replayable.capture.original).time()?;
        Ok((ns, Deviations(self.buffers.deviations(&self.outputs, &self.changed)?)))
    }

    pub fn device(&self) -> &'a ReplayDevice {
        self.buffers.device
    }

    pub fn runner(&self) -> Runner<'_> {
        self.runner_of(&self.kernel).writing(&self.written())
    }

    /// A runner for another kernel on the same arguments and sizes.
    pub fn runner_of<'b>(&'b self, kernel: &'b Kernel<'b>) -> Runner<'b> {
        Runner::new(self.buffers, kernel, &self.replayable.capture.original)
    }

    pub fn is_repeatable(&self) -> bool {
        !self.steady.contains(&false)
    }

    pub fn differences(&self, outputs: &[Vec<u8>]) -> Vec<Difference> {
        compare::differences(self.buffers.dispatch, &self.parameters, &self.outputs, outputs)
    }

    /// Whether these outputs equal the unedited kernel's. `None` if they differ only where that differs from itself.
    pub fn matches(&self, outputs: &[Vec<u8>]) -> Option<bool> {
        let differing = || (0..outputs.len()).filter(|&object| outputs[object] != self.outputs[object]);
        match differing().next() {
            None => Some(true),
            Some(_) => differing().any(|object| self.steady[object]).then_some(false),
        }
    }

    /// Like [`Reference::matches`], but a difference is first given more chances to show in the unedited kernel.
    pub fn judge(&mut self, outputs: &[Vec<u8>]) -> Result<Option<bool>, Problem> {
        if self.matches(outputs) == Some(false) {
            self.repeat(RUNS_BEFORE_BLAME)?;
        }
        Ok(self.matches(outputs))
    }

    /// Judges a rewritten or recompiled version, which may round differently.
    pub fn verdict(&mut self, Deviations(deviations): &Deviations) -> Result<Verdict, Problem> {
        let (mut rounded, mut different) = (Vec::new(), Vec::new());
        for (object, after) in deviations.iter().filter(|(object, _)| self.steady[*object]) {
            let before = &self.outputs[*object];
            let difference = compare::difference(self.buffers.dispatch, &self.parameters, *object, [before, after]);
            if difference.is_rounding(before, after) {
                rounded.push(difference)
            } else {
                different.push((*object, difference))
            }
        }
        if !different.is_empty() {
            self.repeat(RUNS_BEFORE_BLAME)?;
            different.retain(|&(object, _)| self.steady[object]);
        }
        Ok(match rounded.len() {
            _ if !different.is_empty() => Verdict::Different(different.into_iter().map(|(_, it)| it).collect()),
            count if count < deviations.len() => Verdict::Unrepeatable,
            0 => Verdict::Same,
            _ => Verdict::Rounded(rounded),
        })
    }

    /// Accepts a measurement whose `version` of the kernel gave these outputs, and notes in `lines` how faithful it was.
    pub fn accept(&mut self, version: &str, outputs: &[Vec<u8>], lines: &mut KernelLines) -> Result<(), Problem> {
        let differing = (0..outputs.len()).filter(|&object| outputs[object] != self.outputs[object]);
        let deviations = Deviations(differing.map(|object| (object, outputs[object].clone())).collect());
        self.accept_deviations(version, &deviations, lines)
    }

    /// As [`Reference::accept`], for the result of [`Reference::try_out`].
    pub fn accept_deviations(
        &mut self,
        version: &str,
        deviations: &Deviations,
        lines: &mut KernelLines,
    ) -> Result<(), Problem> {
        let (capture, verdict) = (&self.replayable.capture, self.verdict(deviations)?);
        let name = &capture.readable_name();
        match &verdict {
            Verdict::Same => {}
            Verdict::Unrepeatable => lines.problems.push(self.not_repeatable()),
            Verdict::Rounded(differences) => {
                let message = format!("The {version} of {name} rounds differently from the unedited kernel.");
                let fix = "None: its figures stand. A branch on such a value may go the other way in a few work-items.";
                let problem = Problem::note(Code::RoundsDifferently, message, fix);
                lines.problems.push(problem.with_evidence(differences.iter().map(Difference::to_string)));
            }
            Verdict::Different(differences) => {
                let problem = Problem::warning(
                    Code::ReplayDiffers,
                    format!(
                        "The {version} of {name} gave another output than the unedited kernel, so its figures were dropped."
                    ),
                    "Look for a race, or a read of uninitialised or out-of-bounds memory. If there is none, please report this.",
                );
                return Err(problem.with_evidence(differences.iter().map(Difference::to_string)));
            }
        }
        let (runner, output_matches) = (self.runner(), (!matches!(verdict, Verdict::Unrepeatable)).then_some(true));
        let [Timing { median_ns, .. }] = Effort::for_a_share_of(runner.time()?).time(|| Ok([runner.time()?]))?;
        log::debug!("has accepted the {version}");
        lines.problems.extend(time_problem("An unedited replay", name, median_ns, capture.original.original_ns));
        lines.problems.extend(self.device().timing_problem());
        lines.dispatch = Some(capture.dispatch.number);
        lines.replay = Some(Replay {
            original: capture.original.clone(),
            replay_ns: median_ns,
            cold_caches: self.buffers.has_cold_caches(),
            output_matches,
            ..Replay::default()
        });
        Ok(())
    }

    /// Notes in `lines`, which has been accepted, how long the version that was sampled took.
    pub fn note_sampled_time(&self, ns: u64, launches: u64, lines: &mut KernelLines) {
        if let Some(replay) = &mut lines.replay {
            (replay.sampled_ns, replay.launches) = (Some(ns), launches);
            let is_told = lines.problems.iter().any(|problem| problem.is(Code::ReplayTimeDiffers));
            let problem = time_problem(
                "The sampled replay",
                &self.replayable.capture.readable_name(),
                ns,
                replay.original.original_ns,
            );
            lines.problems.extend(problem.filter(|_| !is_told));
        }
    }

    pub(crate) fn not_repeatable(&self) -> Problem {
        Problem::note(
            Code::NotRepeatable,
            format!(
                "The output of {} changes from run to run, so it cannot vouch for a replay.",
                self.replayable.capture.readable_name()
            ),
            "That is usual with atomics. Otherwise, look for a race.",
        )
    }
}

fn time_problem(what: &str, kernel: &str, ns: u64, original_ns: Option<u64>) -> Option<Problem> {
    let ratio = ns as f64 / original_ns.filter(|&original| original >= COMPARABLE_NS)? as f64;
    ((ratio - 1.0).abs() > TOLERANCE).then(|| {
        Problem::warning(
            Code::ReplayTimeDiffers,
            format!(
                "{what} of {kernel} took {ratio:.2} times as long as the original, so its lines' times may be off."
            ),
            "Caches, clock rates and other work on the device all play a part. Record again on a quiet device.",
        )
    })
}
