//! Recording all of a long run, or a chosen part, and reading a trace that is still being written.

use std::fs;

use crate::support::{Lab, Output, TRACE, eventually, number, program};

fn dispatches_so_far(lab: &Lab) -> u64 {
    number(&lab.clscope(&["report", TRACE, "--json"]).json()["totals"]["dispatches"])
}

fn has_turned(lab: &Lab) -> bool {
    lab.trace_files("/turns").iter().any(|turns| !fs::read(turns).unwrap().is_empty())
}

#[test]
fn a_trace_can_be_read_while_it_is_written() {
    let lab = Lab::new();
    let mut running = lab.start_recording(&[], &[program("steps")]);
    running.ask("3");
    let so_far = lab.recorded(Output { status: 0, stdout: String::new(), stderr: String::new() });
    so_far.assert_dispatches(3);
    assert!(so_far.report["run"]["exit_code"].is_null());
    assert_eq!(so_far.rows("problems")[0]["code"], "still-recording");
    running.ask("20000");
    assert_eq!(dispatches_so_far(&lab), 20_003);
    lab.recorded(running.finish()).assert_dispatches(20_003);
}

#[test]
fn pausing_keeps_the_names_of_objects() {
    let lab = Lab::new();
    let mut running = lab.start_recording(&["--paused"], &[program("steps")]);
    for (launches, then) in [("1", "resume"), ("20", "pause"), ("300", "resume"), ("4000", "resume")] {
        running.ask(launches);
        assert_eq!(lab.clscope(&[then, TRACE]).status, 0);
    }
    let run = lab.recorded(running.finish());
    run.assert_dispatches(4020);
    run.assert_problem("partial-recording", &["paused for"]);
    assert_eq!((run.rows("kernels")[0]["name"].as_str(), run.count("clCreateKernel")), (Some("add"), 0));
    assert_eq!(run.calls(&["--limit", "1"])[0]["args"]["kernel"], "kernel#1");
    assert_eq!(lab.clscope(&["pause", TRACE]).status, 2);
}

#[test]
fn a_delay_and_a_duration_open_and_close_the_window() {
    let lab = Lab::new();
    let mut running = lab.start_recording(&["--delay", "1h"], &[program("steps")]);
    running.ask("5");
    lab.recorded(running.finish()).assert_problem("nothing-in-window", &["--delay"]);

    let mut running = lab.start_recording(&["--delay", "50ms"], &[program("steps")]);
    running.ask("0");
    eventually(|| has_turned(&lab));
    running.ask("5");
    lab.recorded(running.finish()).assert_dispatches(5);

    let mut running = lab.start_recording(&["--duration", "0.05"], &[program("steps")]);
    running.ask("0");
    eventually(|| has_turned(&lab));
    assert_eq!(running.ask("5"), "5 launches, 0 signals");
    assert_eq!(lab.recorded(running.finish()).total("dispatches"), 0);
}

#[test]
fn excluded_functions_are_left_out_and_their_commands_are_not() {
    let lab = Lab::new();
    let run = lab.record_with(
        &["--exclude", "clSetKernelArg,clCreate*", "--exclude", "clEnqueueND*"],
        &[program("launches"), "5"],
    );
    run.assert_dispatches(5);
    run.assert_problem("partial-recording", &["clSetKernelArg"]);
    let names: Vec<_> = run.calls(&[]).iter().map(|call| call["name"].as_str().unwrap().to_owned()).collect();
    assert_eq!(names, ["clGetPlatformIDs", "clGetDeviceIDs", "clBuildProgram", "clEnqueueReadBuffer"]);
    assert_eq!(run.rows("kernels")[0]["name"], "add");
}

#[test]
fn the_clocks_stay_together_for_a_minute() {
    let lab = Lab::new();
    let run = lab.record(&[program("queues"), "one_a_second"]);
    run.assert_dispatches(60);
    run.assert_causal();
}
