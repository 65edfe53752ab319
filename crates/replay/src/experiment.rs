//! `clscope replay`: a capture as it was, and perhaps a changed version beside it. The field names are its JSON.

use std::path::{Path, PathBuf};

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use serde::{Deserialize, Serialize};

pub use crate::tuning::{Tried, Tuning};
use crate::{
    DeviceChoice, Difference, Effort, Launch, Reference, ReplayBuffers, ReplayDevice, Rigour, Setting, StaleOutputs,
    Timing, Variant, reference,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub original: Replayable,
    /// The same capture with another source or other options.
    pub edited: Option<Replayable>,
    /// Another work-group size. An empty one leaves the choice to the driver.
    pub local: Option<Vec<u64>>,
    pub device: Option<String>,
    /// The work-group sizes tried so far, if they are to be tuned.
    pub tuning: Option<Tuning>,
    pub effort: Effort,
    /// Where to write what the kernel's memory holds afterwards.
    pub output_folder: Option<PathBuf>,
}

/// Further changes to an [`Experiment`]'s launch, and how its output is judged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adjustments {
    pub global: Option<Vec<u64>>,
    /// Names or numbers of parameters, with their values as they were typed.
    pub arguments: Vec<(String, String)>,
    /// The largest relative error at which the output still matches.
    pub tolerance: f64,
    pub stale: StaleOutputs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Progress {
    Tuning(Tuning),
    Finished(Box<Outcome>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The changed version if there is one, and otherwise the unchanged one.
    #[serde(flatten)]
    pub subject: Version,
    /// The unchanged version, if the subject is a changed one.
    pub baseline: Option<Version>,
    /// How many times faster the subject is than the baseline.
    pub speedup: Option<f64>,
    /// Whether the middle halves of the two versions' times lie apart.
    pub speedup_is_clear: Option<bool>,
    /// Whether the output equals the baseline's, or else is the same from run to run. `None` where the unchanged
    /// kernel's own output varies.
    pub output_matches: Option<bool>,
    pub repeatable: bool,
    pub differences: Vec<Difference>,
    pub tuning: Option<Tuning>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub device: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    #[serde(flatten)]
    pub timing: Timing,
}

impl Version {
    fn new(device: &ReplayDevice, Launch { global, local, .. }: Launch, timing: Timing) -> Self {
        Self { device: device.name.clone(), global, local, timing }
    }
}

impl Experiment {
    pub fn run(&self, tell: &mut dyn FnMut(Progress)) -> Result<Outcome, Problem> {
        self.run_adjusted(&Adjustments::default(), tell)
    }

    /// Whether there is a changed version to compare.
    pub fn changes_anything(&self, adjustments: &Adjustments) -> bool {
        let changes_launch = self.local.is_some() || adjustments.global.is_some() || !adjustments.arguments.is_empty();
        changes_launch || self.edited.is_some() || self.tuning.is_some()
    }

    pub fn run_adjusted(&self, adjustments: &Adjustments, tell: &mut dyn FnMut(Progress)) -> Result<Outcome, Problem> {
        let capture = &self.original.capture;
        let asked = self.device.clone().map(|words| ReplayDevice::open(&DeviceChoice::Asked(words))).transpose()?;
        let (home, away, absence) = match (ReplayDevice::open(&DeviceChoice::Recorded(capture.device.clone())), asked) {
            (Ok(home), away) => (home, away, None),
            (Err(absence), Some(asked)) => (asked, None, Some(absence)),
            (Err(absence), None) => return Err(absence),
        };
        let inputs = adjustments.stale.inputs(&self.original)?;
        let buffers = ReplayBuffers::new(&home, &capture.dispatch, &inputs)?;
        let away_buffers =
            away.as_ref().map(|away| ReplayBuffers::new(away, &capture.dispatch, &inputs)).transpose()?;
        let mut reference = Reference::run(&buffers, &self.original)?;

        if away.is_none() {
            reference.match_caches()?;
        }

        let (mut outcome, outputs) = match self.changes_anything(adjustments) || away.is_some() {
            true => self.compare(&mut reference, away_buffers.as_ref().unwrap_or(&buffers), adjustments, tell)?,
            false => (self.repeat(&reference)?, std::mem::take(&mut reference.outputs)),
        };
        outcome.problems.extend((!outcome.repeatable).then(|| reference.not_repeatable()));
        outcome.problems.extend(away.iter().chain([&home]).filter_map(ReplayDevice::timing_problem));
        outcome.problems.extend(absence.map(|absence| {
            let message = format!("{absence} The unchanged kernel was run on {} instead.", home.name);
            Problem::note(Code::NoSuchDevice, message, "Do not compare its time with the original's.")
        }));
        self.output_folder.iter().try_for_each(|folder| self.save(&outputs, folder))?;
        Ok(outcome)
    }

    fn repeat(&self, reference: &Reference<'_>) -> Result<Outcome, Problem> {
        let mut runner = reference.runner();
        runner.output()?;
        let [timing] = self.effort.time(|| Ok([runner.time()?]))?;
        Ok(Outcome {
            subject: Version::new(reference.device(), Launch::of(&self.original.capture.original), timing),
            baseline: None,
            speedup: None,
            speedup_is_clear: None,
            output_matches: reference.is_repeatable().then_some(true),
            repeatable: reference.is_repeatable(),
            differences: Vec::new(),
            tuning: None,
            problems: Vec::new(),
        })
    }

    fn compare(
        &self,
        reference: &mut Reference<'_>,
        buffers: &ReplayBuffers<'_>,
        adjustments: &Adjustments,
        tell: &mut dyn FnMut(Progress),
    ) -> Result<(Outcome, Vec<Vec<u8>>), Problem> {
        let kernel = reference::build(buffers.device, self.edited.as_ref().unwrap_or(&self.original))?;
        let own = Launch::of(&self.original.capture.original);
        let setting =
            |(name, value): &(String, String)| Setting::parse(name, value, buffers.dispatch, &reference.parameters);
        let asked = Launch {
            global: adjustments.global.clone().unwrap_or(own.global.clone()),
            local: self.local.clone().map_or(own.local.clone(), |asked| (!asked.is_empty()).then_some(asked)),
            settings: adjustments.arguments.iter().map(setting).collect::<Result<_, _>>()?,
        };
        let (tolerance, rigour) = (adjustments.tolerance, Rigour::Paired(self.effort));
        let variant = Variant { buffers, kernel: &kernel, launch: &asked, tolerance, rigour };
        let mut tuning = self.tuning.clone();
        let launch = match &mut tuning {
            Some(tuning) => tuning.proceed(variant, reference, &mut |so_far| tell(Progress::Tuning(so_far.clone())))?,
            None => asked.clone(),
        };
        let is_at_home = std::ptr::addr_eq(buffers, reference.buffers);
        if tuning.is_some() && launch == own && self.edited.is_none() && is_at_home {
            return Ok((Outcome { tuning, ..self.repeat(reference)? }, reference.outputs.clone()));
        }

        let trial = reference.evaluate(Variant { launch: &launch, ..variant })?;
        let outcome = Outcome {
            subject: Version::new(buffers.device, launch, trial.timing),
            baseline: trial.baseline.map(|timing| Version::new(reference.device(), own, timing)),
            speedup: trial.speedup(),
            speedup_is_clear: trial.speedup_is_clear(),
            output_matches: trial.output_matches,
            repeatable: reference.is_repeatable(),
            differences: reference.differences(&trial.outputs),
            tuning,
            problems: Vec::new(),
        };
        Ok((outcome, trial.outputs))
    }

    fn save(&self, outputs: &[Vec<u8>], folder: &Path) -> Result<(), Problem> {
        let dispatch = &self.original.capture.dispatch;
        let write = |(object, bytes): (usize, &Vec<u8>)| {
            let field = || dispatch.field_of(object).map(|(argument, at)| format!("{argument}-at-{at}"));
            match dispatch.argument_of(object).map(|argument| argument.to_string()).or_else(field) {
                Some(name) if !bytes.is_empty() => std::fs::write(folder.join(format!("argument-{name}.bin")), bytes),
                _ => Ok(()),
            }
        };
        std::fs::create_dir_all(folder).and_then(|()| outputs.iter().enumerate().try_for_each(write)).map_err(|error| {
            let message = format!("Cannot write the output to {}: {error}.", folder.display());
            Problem::error(Code::OutputNotWritable, message, "Choose another folder.")
        })
    }
}
