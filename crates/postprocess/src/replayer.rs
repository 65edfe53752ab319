//! Runs replays in worker processes, and states as a problem whatever keeps one from finishing.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::{Problem, Progress};
use clscope_os::Environment;
use clscope_worker::{Ended, Failure, Worker};

use crate::backends;
use crate::jobs::{Replay, Subject, Task};

/// The least time limit, which is enough for a slow compiler.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(120);
/// A replay runs its kernel many times, and a rewritten kernel is slower.
const RUNS_ALLOWED_FOR: u32 = 200;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct Replayer<'a> {
    pub setup: Setup,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

pub struct Setup {
    pub environment: Environment,
    /// Whether each replay is given the loader that its capture names.
    pub uses_captures_loader: bool,
    pub folder: Option<PathBuf>,
    /// `None` for a time limit that suits the kernel.
    pub time_limit: Option<Duration>,
}

/// A task's last output.
pub struct Replayed<T> {
    pub output: T,
    /// Why the task did not get to its end.
    pub cut_short: Option<Problem>,
}

pub type Outcome<T> = Result<Replayed<<T as Task>::Output>, Problem>;

impl Replayer<'_> {
    pub fn run<T: Task>(&self, task: T) -> Outcome<T> {
        self.setup.run(task, None, self.is_interrupted)
    }

    /// Runs up to `at_once` tasks side by side. They take turns on the device, so only their builds overlap.
    pub fn run_all<T: Task>(&self, tasks: Vec<T>, at_once: usize, progress: Progress<'_>) -> Vec<Outcome<T>> {
        let (count, setup) = (tasks.len(), &self.setup);
        let lock = (at_once > 1 && count > 1).then(|| tempfile::NamedTempFile::with_prefix("clscope-").ok()).flatten();
        let (queue, done) = (Mutex::new(tasks.into_iter().enumerate()), AtomicUsize::new(0));
        let is_interrupted = AtomicBool::new((self.is_interrupted)());
        let work = || {
            let next = || queue.lock().ok()?.next();
            let run = |(index, task)| {
                let outcome = setup.run(task, lock.as_ref().map(|lock| lock.path()), &|| is_interrupted.load(Relaxed));
                done.fetch_add(1, Relaxed);
                (index, outcome)
            };
            Vec::from_iter(std::iter::from_fn(next).map(run))
        };
        let mut outcomes = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..if lock.is_some() { at_once } else { 1 }).map(|_| scope.spawn(work)));
            while !threads.iter().all(|thread| thread.is_finished()) {
                progress(done.load(Relaxed) as f64 / count.max(1) as f64);
                is_interrupted.fetch_or((self.is_interrupted)(), Relaxed);
                std::thread::sleep(POLL_INTERVAL);
            }
            let joined = threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            Vec::from_iter(joined.flatten())
        });
        outcomes.sort_by_key(|&(index, _)| index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }
}

impl Setup {
    fn run<T: Task>(&self, task: T, turns: Option<&Path>, is_interrupted: &dyn Fn() -> bool) -> Outcome<T> {
        let Subject { name, loader, kernel_ns } = task.subject();
        let suited = BASE_TIME_LIMIT + Duration::from_nanos(kernel_ns.unwrap_or(0)) * RUNS_ALLOWED_FOR;
        let (mut environment, folder) = (self.environment.clone(), self.folder.clone());
        if self.uses_captures_loader {
            environment.use_loader(loader.as_deref());
        }
        for &(name, value) in backends::all().flat_map(|backend| backend.replay_variables()) {
            environment.set(name, environment.get(name).unwrap_or(value.as_ref()).to_owned());
        }
        let worker = Worker { environment, folder, time_limit: self.time_limit.unwrap_or(suited) };
        let job = Replay { task, turns: turns.map(Into::into) };
        let ended = if is_interrupted() { Err(Failure::Interrupted) } else { worker.run_to_end(&job, is_interrupted) };
        let Ended { answer, cut_short } = ended.map_err(|failure| explain(&failure, &name))?;
        Ok(Replayed { output: answer?, cut_short: cut_short.map(|failure| explain(&failure, &name)) })
    }
}

fn explain(failure: &Failure, work: &str) -> Problem {
    let message = format!("The {work} {failure}.");
    match failure {
        Failure::Crashed(_) => Problem::error(
            Code::ReplayCrashed,
            message,
            "Check that the kernel stays inside its buffers. If it does, the fault is the driver's or clscope's.",
        ),
        Failure::Hung(_) => Problem::error(
            Code::ReplayHung,
            message,
            "If it is only slow, raise --replay-timeout. A kernel that waits for the host, or for another kernel, cannot \
             be replayed.",
        ),
        Failure::Interrupted => Problem::warning(Code::NotReplayed, message, "Record again."),
        Failure::Failed(cause) => Problem::error(
            Code::ReplayFailed,
            format!("The {work} failed: {cause}."),
            format!("Set {TEMPORARY} to a folder with room."),
        ),
    }
}
