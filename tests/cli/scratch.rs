//! Tails that lie outside the trace, as on a network file system, get into it however the run ends.

use std::fs;

use libc::SIGKILL;

use crate::support::{Lab, TRACE, assert_contains, eventually, program};

fn lab_with_scratch() -> Lab {
    let lab = Lab::new();
    fs::create_dir(lab.path("local")).unwrap();
    lab.set("CLSCOPE_SCRATCH", "local")
}

fn await_keeper(lab: &Lab) {
    eventually(|| lab.trace_files("keeper-lock").is_empty());
    assert_eq!(fs::read_dir(lab.path("local")).unwrap().count(), 0);
}

#[test]
fn a_killed_job_loses_nothing() {
    let lab = lab_with_scratch();
    let mut running = lab.start_recording(&[], &[program("steps")]);
    running.ask("1000");
    running.signal_group(SIGKILL);
    await_keeper(&lab);
    let run = lab.recorded(running.wait());
    assert_eq!((run.total("dispatches"), run.total("untimed"), run.alarms()), (1000, 0, vec!["launcher-died"]));
}

#[test]
fn with_the_keeper_killed_too_the_trace_has_the_last_copy_and_says_so() {
    let lab = lab_with_scratch();
    let mut running = lab.start_recording(&[], &[program("steps")]);
    running.ask("7");
    let so_far = || lab.clscope(&["report", TRACE, "--json"]).json();
    eventually(|| !lab.trace_files(".mirror").is_empty() && so_far()["totals"]["commands"] == 8);

    let log = fs::read_to_string(&lab.trace_files("clscope.txt")[0]).unwrap();
    let keeper = log.lines().find_map(|line| line.split_once("the keeper is process ")).unwrap().1;
    // SAFETY: takes no pointer.
    unsafe { libc::kill(keeper.parse().unwrap(), SIGKILL) };
    running.signal_group(SIGKILL);
    let output = running.wait();
    eventually(|| !clscope_model::is_being_written(&lab.trace_files("keeper-lock")[0]));
    let run = lab.recorded(output);
    assert_eq!(run.total("dispatches"), 7);
    assert_contains(&run.problem("trace-damaged").unwrap()["evidence"].to_string(), &["calls of the last second"]);
}

#[test]
fn a_process_that_outlives_the_launcher_is_brought_in_and_not_replaced_meanwhile() {
    let lab = lab_with_scratch();
    let survivor = format!("(echo 2; while [ ! -e go ]; do sleep 0.05; done; echo 3) | {} > answers", program("steps"));
    let script = format!("{survivor} & while [ ! -s answers ]; do sleep 0.05; done");
    let first = lab.record(&["sh", "-c", &script]);
    assert_eq!((first.total("dispatches"), first.alarms()), (2, vec![]));
    assert!(first.problem("still-recording").is_some());
    assert_contains(&lab.start_recording(&[], &["true"]).finish().stderr, &["another run is still recording"]);
    lab.write("go", "");
    await_keeper(&lab);
    lab.recorded(first.output).assert_dispatches(5);
}

#[test]
fn a_tail_that_was_deleted_is_named() {
    let lab = lab_with_scratch();
    let run = lab.record(&["sh", "-c", &format!("{} 3; rm -f local/*/*.tail {TRACE}/*/*.tail", program("launches"))]);
    run.assert_problem("trace-damaged", &["may be missing"]);
}
