//! Each rule fires on a program with its fault, and not on that program's fixed twin.

use serde_json::Value;

use crate::support::{Lab, Recorded, assert_contains, program};

pub fn rules<'a>(run: &'a Recorded<'_>) -> Vec<&'a str> {
    run.rows("advice").iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}

/// Returns the faulty one's finding.
#[track_caller]
pub fn assert_twins<'a>(case: &str, rule: &str, record: impl Fn(&[&str]) -> Recorded<'a>) -> Value {
    let run = |twin| record(&[program("advice"), case, twin]);
    let fires = |run: &Recorded<'_>| rules(run).contains(&rule);
    let first_to_fire = |twin, runs| (1..runs).map(|_| run(twin)).find(fires).unwrap_or_else(|| run(twin));
    // A rule speaks only of time that was lost. On a busy machine the scheduler can hide that, as by running a kernel
    // before its enqueue returns.
    let faulty = first_to_fire("faulty", 5);
    // It can also cause such a loss, but seldom: one is forgiven only if the next four runs have none.
    let fixed = Some(run("fixed")).filter(|first| !fires(first)).unwrap_or_else(|| first_to_fire("fixed", 4));
    assert_eq!((faulty.output.status, fixed.output.status), (0, 0), "{:?}\n{:?}", faulty.output, fixed.output);
    assert!(!fires(&fixed), "{:#}", fixed.report["advice"]);
    let finding = faulty.rows("advice").iter().find(|finding| finding["rule"] == rule);
    let finding = finding.unwrap_or_else(|| panic!("no {rule} in {:#}", faulty.report["advice"]));
    assert!(finding["evidence"][0].is_object() && finding["fix"] != "", "{finding}");
    finding.clone()
}

#[track_caller]
fn finding(case: &str, rule: &str) -> Value {
    let lab = Lab::new();
    assert_twins(case, rule, |command| lab.record(command))
}

fn device() -> Value {
    Lab::new().record(&[program("launches"), "1"]).report["devices"][0].take()
}

#[test]
fn a_well_written_program_gets_no_advice() {
    let lab = Lab::new();
    let run = lab.record(&[program("advice"), "well_written", "fixed"]);
    run.assert_dispatches(51);
    assert_eq!(run.rows("advice"), [] as [Value; 0]);
}

#[test]
fn redundant_sync_names_its_line() {
    let lab = Lab::new();
    let found = assert_twins("redundant_sync", "redundant-sync", |command| lab.record_with(&["--call-sites"], command));
    assert_eq!([&found["place"]["call"], &found["place"]["site"]["function"]], ["clFinish", "redundant_sync"]);
    assert_eq!(found["count"], 151);
}

#[test]
fn blocking_transfer() {
    assert_eq!(finding("blocking_transfer", "blocking-transfer")["count"], 150);
}

#[test]
fn polling_that_spins_promises_no_saving_and_polling_that_sleeps_does() {
    assert!(finding("spinning", "polling")["saving_ns"].is_null());
    assert!(finding("polling", "polling")["saving_ns"].is_u64());
}

#[test]
fn small_transfers() {
    assert_eq!(finding("small_transfers", "small-transfers")["evidence"][0]["bytes"], 16);
}

#[test]
fn repeated_build() {
    assert_eq!(finding("repeated_build", "repeated-build")["count"], 6);
}

#[test]
fn allocation_churn() {
    assert_eq!(finding("allocation_churn", "allocation-churn")["count"], 12);
}

#[test]
fn launch_bound() {
    assert_eq!(finding("launch_bound", "launch-bound")["place"]["kernel"], "work");
}

#[test]
fn work_group_size() {
    assert_contains(finding("work_group_size", "work-group-size")["message"].as_str().unwrap(), &["groups of 1,"]);
}

#[test]
fn low_parallelism() {
    if device()["compute_units"] == 1 {
        skip!("the device has one compute unit");
    }
    assert_eq!(finding("low_parallelism", "low-parallelism")["count"], 11);
}

#[test]
fn leak() {
    assert_eq!(finding("leak", "leak")["message"], "Never released: 3 buffers, 3 events.");
}

#[test]
fn a_failed_call_is_advice_and_a_probe_is_not() {
    assert_eq!(finding("failed_call", "failed-call")["message"], "clSetKernelArg failed with CL_INVALID_ARG_INDEX.");
}

#[test]
fn deprecated_call() {
    assert_eq!(finding("deprecated_call", "deprecated-call")["fix"], "Use clEnqueueBarrierWithWaitList.");
}

/// `crate::advice` has a layer play the GPU for these.
macro_rules! on_a_gpu {
    ($($case:ident $rule:literal,)*) => {$(
        #[test]
        fn $case() {
            if device()["unified_memory"] != false {
                skip!("it needs a GPU with its own memory");
            }
            finding(stringify!($case), $rule);
        }
    )*};
}

on_a_gpu! {
    pinned_memory "pinned-memory",
    transfer_overlap "transfer-overlap",
    low_occupancy "low-occupancy",
    spills "spills",
}
