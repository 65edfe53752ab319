//! What to tune, and what the trace says about it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use clscope_model::Problem;
use clscope_model::capture::{Original, Replayable};
use clscope_model::profile::SavingKind;
use clscope_replay::{DeviceChoice, Reference, ReplayBuffers, ReplayDevice, StaleOutputs};
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::journal::{Journal, Recorder, Stop};
use crate::programs::Programs;
use crate::search::Search;
use crate::space::Space;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The captures of one build's kernel on one device. The first is tuned, and the others check the result.
    pub captures: Vec<Replayable>,
    pub stale: StaleOutputs,
    pub usage: Usage,
    pub hints: Vec<Hint>,
    pub defines: Vec<Define>,
    pub formulas: Formulas,
    /// The largest relative error that a variant's output may have.
    pub tolerance: f64,
    pub budget: Duration,
}

/// How the program used the kernel, over the whole trace.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    pub launches: u64,
    /// Each distinct pair of global and local sizes.
    pub sizes: Vec<Original>,
    /// The arguments that were given more than one value.
    pub varying: BTreeSet<usize>,
    /// Whether a launch had one memory object for two arguments.
    pub has_aliases: bool,
}

/// A saving that `--lines` has measured, on these lines of the source.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hint {
    pub what: SavingKind,
    pub lines: RangeInclusive<u32>,
    pub text: String,
    pub share: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Define {
    pub name: String,
    pub values: Vec<String>,
}

/// Integer expressions in the defines and the captured sizes, `global0` to `local2`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Formulas {
    pub global: Option<Vec<String>>,
    pub local: Option<Vec<String>>,
    /// Parameters' names, with their values or their sizes in local memory.
    pub arguments: Vec<(String, String)>,
    /// What must hold for a variant to be tried.
    pub conditions: Vec<String>,
}

impl Job {
    /// Goes on from where the journal ends, until it is complete or needs a fresh process. `spent` is the part of the
    /// budget that is gone. `tell` is given the journal before each trial, with that trial as failed.
    pub fn run(&self, journal: Journal, spent: Duration, tell: &mut dyn FnMut(&Journal)) -> Result<Journal, Problem> {
        let (started, main) = (std::time::Instant::now(), &self.captures[0]);
        let device = ReplayDevice::open(&DeviceChoice::Recorded(main.capture.device.clone()))?;
        let (inputs, programs) = (self.stale.inputs(main)?, Programs::new(&device, main)?);
        let buffers = ReplayBuffers::new(&device, &main.capture.dispatch, &inputs)?;
        let reference = Reference::of_kernel(programs.unedited()?, &buffers, main)?;
        reference.match_caches()?;
        let space = Space::new(self, &reference)?;
        let others = self.places_for_others(&device);
        let mut bench = Bench { job: self, space: &space, reference: &reference, programs, others: &others };
        let clock = || spent + started.elapsed();
        let mut recorder = Recorder::new(journal, &mut bench, &clock, tell);
        match Search::new(self, &space, &mut recorder).run() {
            Ok(()) => recorder.journal.is_complete = true,
            Err(Stop::Restart) => {}
            Err(Stop::Failed(problem)) => return Err(problem),
        }
        Ok(recorder.journal)
    }
}
