use libc::{SIGINT, SIGKILL, SIGTERM};

use crate::support::{Lab, assert_contains, eventually, number, program};

#[test]
fn what_was_waited_for_survives_any_end() {
    let lab = Lab::new();
    for (end, status) in [("return", 0), ("_exit", 3), ("abort", 134), ("segv", 139), ("kill", 137)] {
        let run = lab.record_unnoticed(&[program("launches"), "100", "finish", end]);
        let found = (run.output.status, run.total("dispatches"), run.total("untimed"), run.count("clFinish"));
        assert_eq!(found, (status, 100, 0, 1), "{end}");
        assert_eq!(run.alarms(), Vec::from_iter((status > 128).then_some("crashed")), "{end}");
    }
}

#[test]
fn every_kind_of_wait_puts_the_times_in_the_trace_first() {
    let lab = Lab::new();
    for wait in ["event", "read", "poll", "other-queue"] {
        let run = lab.record(&[program("launches"), "100", wait, "kill"]);
        assert_eq!(["count", "untimed"].map(|key| number(&run.rows("kernels")[0][key])), [100, 0], "{wait}");
        assert_eq!(run.report["run"]["signal"], SIGKILL);
    }
    let run = lab.record(&[program("launches"), "100", "callback", "kill"]);
    assert_eq!(run.calls(&["--name", "clEnqueueNDRangeKernel"])[99]["command"]["status"], "timed");
}

#[test]
fn a_process_that_execs_keeps_both_logs() {
    Lab::new().record_unnoticed(&[program("launches"), "7", "read", "exec"]).assert_dispatches(14);
}

#[test]
fn commands_that_are_never_waited_for_are_timed_all_the_same() {
    Lab::new().record_unnoticed(&[program("events"), "never_waits"]).assert_dispatches(100);
}

#[test]
fn commands_that_never_ran_are_counted_and_not_waited_for() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("events"), "gate_never_opens"]);
    assert_eq!((run.total("dispatches"), run.total("untimed")), (5, 3));
    run.assert_problem("unfinished-commands", &["3 of 5 commands", "add: 3"]);
}

#[test]
fn a_signal_ends_the_program_and_the_summary_still_prints() {
    let lab = Lab::new();
    for (signal, to_group) in [(SIGINT, true), (SIGINT, false), (SIGTERM, false)] {
        let mut running = lab.start_recording(&[], &[program("steps")]);
        running.ask("12");
        if to_group {
            running.signal_group(signal)
        } else {
            running.signal(signal)
        }
        let run = lab.recorded(running.wait());
        assert_eq!((run.output.status, run.total("dispatches"), run.total("untimed")), (128 + signal, 12, 0));
        assert_contains(&run.output.stderr, &["12 dispatches"]);
        run.assert_problem("interrupted", &[]);
    }
}

#[test]
fn the_program_gets_each_signal_once() {
    let lab = Lab::new();
    let mut running = lab.start_recording(&[], &[program("steps"), "count"]);
    running.ask("0");
    for (sent, (signal, to_group)) in (1..).zip([(SIGINT, true), (SIGINT, false), (SIGTERM, true), (SIGTERM, false)]) {
        if to_group {
            running.signal_group(signal)
        } else {
            running.signal(signal)
        }
        let log = &lab.trace_files("clscope.txt")[0];
        eventually(|| std::fs::read_to_string(log).unwrap().matches("signal ").count() == sent);
        eventually(|| running.ask("0") != format!("0 launches, {} signals", sent - 1));
        assert_eq!(running.ask("0"), format!("0 launches, {sent} signals"));
    }
    assert_eq!(running.finish().status, 0);
}

#[test]
fn a_trace_outlives_its_launcher() {
    let lab = Lab::new();
    let mut running = lab.start_recording(&[], &[program("steps")]);
    running.ask("9");
    running.signal_group(SIGKILL);
    let run = lab.recorded(running.wait());
    assert_eq!((run.total("dispatches"), run.total("untimed"), run.alarms()), (9, 0, vec!["launcher-died"]));
    assert!(run.report["run"]["exit_code"].is_null());
}
