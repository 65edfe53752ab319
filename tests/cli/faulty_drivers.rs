//! Drivers that lie or refuse, played by a layer between the agent and a real one.

use crate::support::{Lab, Recorded, mock, program};

fn record<'a>(lab: &'a Lab, fault: &str, command: &[&str]) -> Recorded<'a> {
    record_with(lab, fault, &[], command)
}

pub fn record_with<'a>(lab: &'a Lab, fault: &str, options: &[&str], command: &[&str]) -> Recorded<'a> {
    // The first layer in the list is the one nearest the driver.
    let script = format!("FAULT={fault} OPENCL_LAYERS={}:$OPENCL_LAYERS exec \"$@\"", mock("layer", &[]));
    lab.record_unnoticed_with(options, &[&["sh", "-c", &script, "sh"], command].concat())
}

#[test]
fn impossible_times_are_flagged_and_left_out() {
    let lab = Lab::new();
    for fault in ["end-first", "late-submit", "centuries", "unwritten", "made-up"] {
        let run = record(&lab, fault, &[program("launches"), "5", "finish"]);
        assert_eq!(
            ["dispatches", "untimed", "kernel_ns", "busy_ns"].map(|name| run.total(name)),
            [5, 5, 0, 0],
            "{fault}"
        );
        run.assert_problem("bad-device-times", &["5 of 5 commands"]);
    }
}

#[test]
fn when_our_own_queries_fail_the_program_does_not() {
    let lab = Lab::new();
    let run = record(&lab, "refuse-times", &[program("launches"), "5"]);
    run.assert_problem("untimed-commands", &["6 of 6 commands", "CL_INVALID_VALUE"]);
    assert_eq!((&*run.output.stdout, run.rows("kernels")[0]["name"].as_str()), ("5\n", Some("add")));
}

#[test]
fn a_queue_that_cannot_be_profiled_is_created_as_asked() {
    let lab = Lab::new();
    let run = record(&lab, "no-profiling", &[program("launches"), "5"]);
    run.assert_problem("untimed-commands", &["CL_PROFILING_INFO_NOT_AVAILABLE"]);
    assert_eq!(run.output.stdout, "5\n");
}

#[test]
fn a_clock_that_drifts_or_jumps_still_gives_a_causal_timeline() {
    let lab = Lab::new();
    for fault in ["drift", "jump"] {
        let run = record(&lab, fault, &[program("queues"), "spaced"]);
        run.assert_dispatches(890);
        run.assert_causal();
    }
}

#[test]
fn a_context_with_no_platform_is_explained_where_there_is_no_default() {
    let lab = Lab::new();
    let run = record(&lab, "no-default-platform", &[program("mistakes"), "context_without_platform"]);
    run.assert_problem("call-failed", &["the properties name no platform", "CL_CONTEXT_PLATFORM"]);
}

#[test]
fn a_queue_made_by_the_khr_function_is_profiled_unseen() {
    let lab = Lab::new();
    let run = record(&lab, "none", &[program("extensions"), "queue_with_properties"]);
    run.assert_dispatches(1);
    assert_eq!((&*run.output.stdout, run.count("clCreateCommandQueueWithPropertiesKHR")), ("0 1\n", 1));
}

#[test]
fn a_driver_that_makes_up_times_for_incomplete_commands_is_not_asked_early() {
    let lab = Lab::new();
    record(&lab, "early-nonsense", &[program("process"), "launching_threads"]).assert_dispatches(4000);
    record(&lab, "early-nonsense", &[program("events"), "long_backlog"]).assert_dispatches(10_000);
}
