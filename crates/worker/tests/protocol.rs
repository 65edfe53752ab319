//! Runs jobs in real child processes. A child is this executable again, so it has a `main` of its own.

use std::path::Path;
use std::time::Duration;

use clscope_os::Environment;
use clscope_worker::{Channel, Failure, Handler, Job, Worker, serve};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
enum Act {
    Answer,
    Exit,
    ExitAfterInterim,
    Hang,
    AwaitStop,
    ExitOnStop,
}

impl Job for Act {
    const NAME: &'static str = "act";
    type Answer = String;

    fn prepare(&self, environment: &mut Environment, _: &Path) {
        environment.set("PREPARED", "final");
    }

    fn run(self, channel: &Channel<String>) -> String {
        println!("what a driver prints is no answer");
        if !matches!(self, Self::Exit | Self::Hang) {
            channel.send_interim(&"interim".to_owned());
        }
        while matches!(self, Self::AwaitStop | Self::ExitOnStop) && channel.is_open_after(Duration::from_millis(1)) {}
        match self {
            Self::Answer | Self::AwaitStop => std::env::var("PREPARED").unwrap(),
            Self::Exit | Self::ExitAfterInterim | Self::ExitOnStop => std::process::exit(3),
            Self::Hang => loop {
                std::thread::park();
            },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Unhandled;

impl Job for Unhandled {
    const NAME: &'static str = "unhandled";
    type Answer = ();

    fn run(self, _: &Channel<()>) {}
}

/// A job that may outlive its parent, and never looks whether it should stop.
#[derive(Serialize, Deserialize)]
struct Stuck;

impl Job for Stuck {
    const NAME: &'static str = "stuck";
    const DIES_WITH_PARENT: bool = false;
    const GRACE: Duration = Duration::from_millis(50);
    type Answer = ();

    fn run(self, _: &Channel<()>) {
        loop {
            std::thread::park();
        }
    }
}

fn worker() -> Worker {
    Worker::new(Environment::inherited(), None)
}

fn the_last_answer_stands() {
    assert_eq!(worker().run(&Act::Answer, &|| false).unwrap(), "final");
    assert_eq!(worker().run(&Act::ExitAfterInterim, &|| false).unwrap(), "interim");
}

fn a_job_with_no_answer_says_why() {
    assert_eq!(worker().run(&Act::Exit, &|| false).unwrap_err().to_string(), "crashed (exit status 3)");
    assert!(matches!(worker().run(&Unhandled, &|| false), Err(Failure::Crashed(_))));
    assert!(matches!(worker().run(&Act::Hang, &|| true), Err(Failure::Interrupted)));
    let impatient = Worker { time_limit: Duration::from_millis(100), ..worker() };
    assert!(matches!(impatient.run(&Act::Hang, &|| false), Err(Failure::Hung(_))));
}

fn a_started_job_runs_until_it_is_stopped_and_leaves_no_file() {
    let scratch = tempfile::tempdir().unwrap();
    let start = |act| {
        let mut running = worker().start(&act, scratch.path()).unwrap();
        assert_eq!(running.first_answer().unwrap(), "interim");
        running
    };
    assert_eq!(start(Act::AwaitStop).stop().unwrap(), "final");
    // Its interim answer must not pass for that of an orderly end.
    assert!(matches!(start(Act::ExitOnStop).stop(), Err(Failure::Crashed(_))));
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}

fn a_stuck_job_ends_itself_once_its_input_has_closed() {
    let scratch = tempfile::tempdir().unwrap();
    // Its parent would call it hung.
    assert!(matches!(worker().start(&Stuck, scratch.path()).unwrap().stop(), Err(Failure::Crashed(_))));
}

fn main() -> std::io::Result<()> {
    if let [_, internal, work, folder] = &Vec::from_iter(std::env::args_os())[..]
        && internal == "internal"
        && work == "work"
    {
        return serve(folder.as_ref(), &[Handler::of::<Act>(), Handler::of::<Stuck>()]);
    }
    the_last_answer_stands();
    a_job_with_no_answer_says_why();
    a_started_job_runs_until_it_is_stopped_and_leaves_no_file();
    a_stuck_job_ends_itself_once_its_input_has_closed();
    Ok(())
}
