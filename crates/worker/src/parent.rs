//! The parent's end: starts a child for a job, holds it to a time limit, and reads its answers.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use clscope_model::clipped;
use clscope_os::{self as os, End, Environment};
use tempfile::TempDir;

use crate::{Failure, Job, file};

/// A GPU that has been powered down can take many seconds to answer.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// How to start children. Each job gets a new one.
#[derive(Clone)]
pub struct Worker {
    pub environment: Environment,
    /// The child's working folder; `None` for this process's.
    pub folder: Option<PathBuf>,
    /// How long a child may go without an answer.
    pub time_limit: Duration,
}

/// A child's last answer.
pub struct Ended<A> {
    pub answer: A,
    /// If that is only an interim one, why no other came.
    pub cut_short: Option<Failure>,
}

impl Worker {
    pub fn new(environment: Environment, folder: Option<PathBuf>) -> Self {
        Self { environment, folder, time_limit: DEFAULT_TIME_LIMIT }
    }

    /// Waits for the child to end, and returns its last answer, even if that is an interim one.
    pub fn run<J: Job>(&self, job: &J, is_interrupted: &dyn Fn() -> bool) -> Result<J::Answer, Failure> {
        self.run_to_end(job, is_interrupted).map(|ended| ended.answer)
    }

    /// Like [`Worker::run`], and says whether the answer is the final one.
    pub fn run_to_end<J: Job>(&self, job: &J, is_interrupted: &dyn Fn() -> bool) -> Result<Ended<J::Answer>, Failure> {
        self.spawn(job, &[], &std::env::temp_dir(), Stdio::null())?.last_answer(is_interrupted)
    }

    /// Like [`Worker::run`], with the child as the program of one of clscope's own commands, such as `record --`.
    pub fn run_under<J: Job>(&self, command: &[OsString], job: &J) -> Result<J::Answer, Failure> {
        let before = [command, &[std::env::current_exe()?.into()]].concat();
        let mut running = self.spawn(job, &before, &std::env::temp_dir(), Stdio::null())?;
        let failure = running.wait(&|_| false);
        // The command can still crash or hang after the job has answered.
        let has_succeeded = running.child.try_wait().is_ok_and(|status| status.is_some_and(|status| status.success()));
        running.read(if has_succeeded { &[file::FINAL_ANSWER] } else { &[] }, failure)
    }

    /// Starts a job that goes on until it is stopped. Its files lie under `scratch`, which is absolute.
    pub fn start<J: Job>(&self, job: &J, scratch: &Path) -> io::Result<Running<J>> {
        self.spawn(job, &[], scratch, Stdio::piped())
    }

    fn spawn<J: Job>(&self, job: &J, before: &[OsString], scratch: &Path, input: Stdio) -> io::Result<Running<J>> {
        let folder = TempDir::with_prefix_in("clscope-", scratch)?;
        fs::write(folder.path().join(file::NAME), J::NAME)?;
        fs::write(folder.path().join(file::JOB), serde_json::to_vec(job)?)?;
        let (mut command, mut environment) = (Command::new(std::env::current_exe()?), self.environment.clone());
        job.prepare(&mut environment, folder.path());
        command.args(before).args(["internal", "work"]).arg(folder.path()).env_clear().envs(environment.entries());
        command.stdin(input).stdout(Stdio::null()).stderr(fs::File::create(folder.path().join(file::STDERR))?);
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        let child = os::in_own_group(&mut command).spawn()?;
        Ok(Running { child, folder, time_limit: self.time_limit, job: PhantomData })
    }
}

/// A child at work. Dropping this kills it, and all that it has started.
pub struct Running<J> {
    child: Child,
    folder: TempDir,
    time_limit: Duration,
    job: PhantomData<J>,
}

impl<J: Job> Running<J> {
    /// Waits until the job has given any answer, and returns its latest.
    pub fn first_answer(&mut self) -> Result<J::Answer, Failure> {
        self.await_answer(&[file::FINAL_ANSWER, file::INTERIM_ANSWER])
    }

    /// Asks the job to stop, and waits for its final answer.
    pub fn stop(mut self) -> Result<J::Answer, Failure> {
        drop(self.child.stdin.take());
        self.await_answer(&[file::FINAL_ANSWER])
    }

    fn await_answer(&mut self, files: &[&str]) -> Result<J::Answer, Failure> {
        let failure = self.wait(&|running| files.iter().any(|name| running.folder.path().join(name).exists()));
        self.read(files, failure)
    }

    fn last_answer(mut self, is_interrupted: &dyn Fn() -> bool) -> Result<Ended<J::Answer>, Failure> {
        let failure = self.wait(&|_| is_interrupted());
        let log = fs::read_to_string(self.folder.path().join(file::LOG)).unwrap_or_default();
        log.lines().for_each(|line| log::debug!("{} {}: {line}", J::NAME, self.child.id()));
        let cut_short = (!self.folder.path().join(file::FINAL_ANSWER).exists()).then(|| failure.clone());
        self.read(&[file::FINAL_ANSWER, file::INTERIM_ANSWER], failure).map(|answer| Ended { answer, cut_short })
    }

    /// Waits until the child ends or hangs, or `is_enough` says so. Returns the failure, should there be no answer.
    fn wait(&mut self, is_enough: &dyn Fn(&Self) -> bool) -> Failure {
        let (mut answered, mut since) = ([None; 3], Instant::now());
        loop {
            match self.child.try_wait().map(|status| status.map(End::from)) {
                Ok(Some(end)) => {
                    return Failure::Crashed(end.cause().unwrap_or_else(|| format!("exit status {}", end.status())));
                }
                // While the program runs, the launcher reaps every child that ends.
                Err(_) => return Failure::Crashed("it ended early".to_owned()),
                Ok(None) if is_enough(self) => return Failure::Interrupted,
                Ok(None) if since.elapsed() > self.time_limit => return Failure::Hung(self.time_limit.as_secs_f64()),
                Ok(None) => std::thread::sleep(POLL_INTERVAL),
            }
            let modified = [file::INTERIM_ANSWER, file::FINAL_ANSWER, file::WAITING]
                .map(|name| self.folder.path().join(name).metadata().and_then(|file| file.modified()).ok());
            if std::mem::replace(&mut answered, modified) != modified {
                since = Instant::now();
            }
        }
    }

    /// The answer in the first of `files` that exists.
    fn read(&self, files: &[&str], failure: Failure) -> Result<J::Answer, Failure> {
        let json = files.iter().find_map(|name| fs::read(self.folder.path().join(name)).ok());
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
            let stderr = fs::read_to_string(self.folder.path().join(file::STDERR)).unwrap_or_default();
            log::info!("a child {failure}, having said: {}", clipped(&stderr, 2000));
            failure
        })
    }
}

impl<J> Drop for Running<J> {
    fn drop(&mut self) {
        // Once the child has been reaped, its id may be another process's.
        if let Ok(None) = self.child.try_wait() {
            os::kill_group(&mut self.child);
        }
    }
}
