use std::collections::BTreeSet;

use crate::support::{Lab, number, program};

#[test]
fn children_forked_before_any_call_are_recorded_apart() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("process"), "fork_first"]);
    run.assert_dispatches(3);
    assert_eq!(run.report["run"]["processes"], 2);
}

#[test]
fn a_child_forked_later_repeats_nothing() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("process"), "fork_after_use"]);
    run.assert_dispatches(6);
    assert_eq!(run.report["run"]["processes"], 1);
}

#[test]
fn signals_are_handled_and_blocked_as_they_would_be() {
    let lab = Lab::new();
    lab.record_unnoticed(&[program("process"), "dispositions"]).assert_dispatches(1);
    lab.record_unnoticed(&[program("process"), "awaited_signal"]).assert_dispatches(2);
}

#[test]
fn errno_and_descriptors_are_left_alone() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("process"), "errno_and_descriptors"]);
    assert_eq!((run.output.status, run.count("clSetKernelArg")), (0, 100_002));
}

#[test]
fn a_program_that_uses_up_its_descriptors_loses_no_call() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("process"), "short_of_descriptors"]);
    run.assert_dispatches(1);
    assert_eq!(run.count("clGetDeviceInfo"), 105_000);
}

#[test]
fn every_threads_calls_are_listed_in_order() {
    let lab = Lab::new();
    let calls = lab.record_unnoticed(&[program("process"), "calling_threads"]).calls(&["--name", "clGetDeviceInfo"]);
    assert_eq!(calls.len(), 40_000);
    assert_eq!(calls.iter().map(|call| number(&call["thread"])).collect::<BTreeSet<_>>().len(), 8);
    assert!(calls.iter().map(|call| number(&call["start_ns"])).is_sorted());
}

#[test]
fn threads_that_share_a_queue_lose_no_times() {
    Lab::new().record_unnoticed(&[program("process"), "launching_threads"]).assert_dispatches(4000);
}

#[test]
fn short_lived_threads_are_all_recorded() {
    assert_eq!(Lab::new().record_unnoticed(&[program("process"), "short_threads"]).count("clFlush"), 2000);
}

#[test]
fn calls_from_an_exit_handler_are_recorded() {
    Lab::new().record_unnoticed(&[program("process"), "exit_handler"]).assert_dispatches(3);
}
