//! The child's end: reads a job, runs it, and writes its answers.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use clscope_os::{self as os, write_whole};
use serde::Serialize;

use crate::{Job, file};

/// Runs jobs of one type. Each crate that has jobs lists their handlers.
#[derive(Clone, Copy)]
pub struct Handler {
    name: &'static str,
    run: fn(&Path) -> io::Result<()>,
}

impl Handler {
    pub const fn of<J: Job>() -> Self {
        Self { name: J::NAME, run: run::<J> }
    }
}

/// Runs the job in `folder`.
pub fn serve(folder: &Path, handlers: &[Handler]) -> io::Result<()> {
    let name = fs::read_to_string(folder.join(file::NAME))?;
    match Vec::from_iter(handlers.iter().filter(|handler| handler.name == name))[..] {
        [handler] => (handler.run)(folder),
        ref found => Err(io::Error::other(format!("the job {name:?} has {} handlers", found.len()))),
    }
}

/// Where a child should write its log, which the parent adds to its own.
pub fn log_file(folder: &Path) -> PathBuf {
    folder.join(file::LOG)
}

fn run<J: Job>(folder: &Path) -> io::Result<()> {
    if J::DIES_WITH_PARENT {
        os::die_with_parent();
    }
    let job: J = serde_json::from_slice(&fs::read(folder.join(file::JOB))?)?;
    let channel = Channel { folder: folder.to_owned(), input_closed: OnceCell::new(), answer: PhantomData };
    if !J::DIES_WITH_PARENT {
        channel.input_closed.get_or_init(|| watch_input(Some(J::GRACE)));
    }
    channel.write(file::FINAL_ANSWER, &job.run(&channel))
}

/// Gives a channel that closes when the input does. A process that is still there after the `grace` is ended.
fn watch_input(grace: Option<Duration>) -> Receiver<()> {
    let (open, closed) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(open);
        if let Some(grace) = grace {
            std::thread::sleep(grace);
            os::kill_self();
        }
    });
    closed
}

/// A running job's link to its parent.
pub struct Channel<A> {
    folder: PathBuf,
    input_closed: OnceCell<Receiver<()>>,
    answer: PhantomData<A>,
}

impl<A: Serialize> Channel<A> {
    /// Gives an answer that stands if the job crashes or hangs before its next. It also renews the time limit.
    pub fn send_interim(&self, answer: &A) {
        // A failure to write will recur for the final answer, and is reported then.
        let _ = self.write(file::INTERIM_ANSWER, answer);
    }

    /// A function that renews the time limit. The job calls it while it waits for another process.
    pub fn keep_alive(&self) -> impl Fn() + Send + Sync + use<A> {
        let path = self.folder.join(file::WAITING);
        move || _ = fs::File::create(&path).and_then(|file| file.set_modified(SystemTime::now()))
    }

    /// Waits, and returns true unless the parent has asked the job to stop, or has ended.
    pub fn is_open_after(&self, wait: Duration) -> bool {
        self.input_closed.get_or_init(|| watch_input(None)).recv_timeout(wait) == Err(RecvTimeoutError::Timeout)
    }

    fn write(&self, name: &str, answer: &A) -> io::Result<()> {
        write_whole(&self.folder.join(name), &serde_json::to_vec(answer)?)
    }
}
