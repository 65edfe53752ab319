//! Runs `clscope tune`'s search on a stored capture, in as many workers as it takes.

mod patch;
mod stored;
mod usage;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clscope_format::problem::Code;
use clscope_model::capture::Capture;
use clscope_model::{Problem, Trace, units};
use clscope_replay::kernel_source;
use clscope_tune::{Define, Formulas, Job, Journal, Outcome};
pub use patch::Patch;
use serde::{Deserialize, Serialize};

use crate::experiment::{stale_outputs, with_replayer};
use crate::jobs::{Subject, Task};
use crate::{CaptureFilter, StoredCapture};

/// A trial that takes longer than this, and so many times what the unedited kernel took to build and run, has hung.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);
const SETUPS_ALLOWED_FOR: u32 = 12;
/// About how often the kernel runs for one variant to be checked and timed against its rival.
const RUNS_OF_A_TRIAL: u32 = 17;
/// How many variants a search commonly tries.
const USUAL_TRIALS: u32 = 25;

pub struct TuneOrder {
    pub filter: CaptureFilter,
    pub is_trusted: bool,
    pub defines: Vec<Define>,
    pub formulas: Formulas,
    pub tolerance: f64,
    pub budget: Duration,
    /// The file that holds the kernel's source, where the user names it.
    pub file: Option<PathBuf>,
}

pub struct Tuned {
    pub capture: Capture,
    pub outcome: Outcome,
    pub patch: Option<Patch>,
}

#[derive(Serialize, Deserialize)]
pub struct Tune {
    job: Job,
    journal: Journal,
    spent: Duration,
}

impl Task for Tune {
    const NAME: &'static str = "tune";
    type Output = Journal;

    fn subject(&self) -> Subject {
        Subject::of(&self.job.captures[0])
    }

    fn run(self, so_far: &mut dyn FnMut(&Journal)) -> Result<Journal, Problem> {
        self.job.run(self.journal, self.spent, so_far)
    }
}

/// A trial cannot stop halfway, so one that would alone take twice the budget is not begun.
fn check_budget(capture: &Capture, budget: Duration) -> Result<(), Problem> {
    let dispatch_ns = capture.original.original_ns.unwrap_or(0);
    let trial_ns = dispatch_ns.saturating_mul(RUNS_OF_A_TRIAL.into());
    if Duration::from_nanos(trial_ns / 2) <= budget {
        return Ok(());
    }
    let (name, dispatch, trial) = (capture.readable_name(), units::time(dispatch_ns), units::time(trial_ns));
    let message = format!(
        "This dispatch of {name} takes {dispatch}, so one variant would take about {trial}, which is past the budget."
    );
    let minutes = (Duration::from_nanos(trial_ns) * USUAL_TRIALS).as_secs().div_ceil(60);
    let fix = format!("Capture a run on less data, with a dispatch of under 100 ms; or give --budget {minutes}min.");
    Err(Problem::error(Code::NotTuned, message, fix))
}

/// `is_interrupted` is asked many times a second, with the share of the budget that is gone.
pub fn tune(trace: &Trace, order: TuneOrder, is_interrupted: &dyn Fn(f64) -> bool) -> Result<Tuned, Problem> {
    let started = Instant::now();
    let stored = StoredCapture::with_its_peers(trace, &order.filter, order.is_trusted)?;
    let main = &stored[0].replayable;
    check_budget(&main.capture, order.budget)?;
    let (run, usage) = usage::of(trace, &main.capture);
    let TuneOrder { defines, formulas, tolerance, budget, file, .. } = order;
    let (captures, hints) =
        (stored.iter().map(|it| it.replayable.clone()).collect(), usage::hints(trace, &main.capture));
    let job = Job { captures, stale: Default::default(), usage, hints, defines, formulas, tolerance, budget };

    let is_interrupted = || is_interrupted(started.elapsed().div_duration_f64(budget));
    let mut outcome = with_replayer(&stored[0], None, &is_interrupted, |mut replayer| {
        let job = Job { stale: stale_outputs(main, &replayer)?, ..job.clone() };
        // The last trial runs on every capture.
        let setups = SETUPS_ALLOWED_FOR + job.captures.len() as u32;
        replayer.setup.time_limit = Some(LEAST_PATIENCE + job.stale.setup * setups);
        let mut journal = Journal::default();
        while !journal.is_complete && !is_interrupted() {
            match replayer.run(Tune { job: job.clone(), journal: journal.clone(), spent: started.elapsed() }) {
                Ok(replayed) => journal = replayed.output,
                Err(_) if is_interrupted() => break,
                Err(problem) => return Err(problem),
            }
        }
        if !journal.is_complete {
            let message = "Tuning was interrupted. This is the best so far: it has not been confirmed, and may have needless changes.";
            journal.outcome.problems.push(Problem::warning(
                Code::TuningCutShort,
                message,
                "Let it finish, or lower --budget.",
            ));
        }
        Ok(journal.outcome)
    })?;

    let sources = kernel_source(main.clone()).zip(outcome.source.take());
    let patch = sources
        .map(|(old, new)| Patch::of([&old, &new], &main.capture.kernel, file.as_deref(), &run, stored[0].manifest));
    outcome.problems.extend(patch.iter().filter_map(|patch| patch.problem.clone()));
    Ok(Tuned { capture: main.capture.clone(), outcome, patch })
}
