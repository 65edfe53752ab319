use crate::support::{Lab, program};

#[test]
fn reference_counts_leave_ours_out() {
    Lab::new().record_unnoticed(&[program("events"), "reference_count"]).assert_dispatches(2);
}

#[test]
fn a_callback_can_launch_a_kernel() {
    Lab::new().record_unnoticed(&[program("events"), "nested_launch"]).assert_dispatches(4);
}

#[test]
fn a_failed_command_is_reported_with_no_duration() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("events"), "failed_gate"]);
    if run.output.stdout.ends_with("failed: 0\n") {
        skip!("this driver runs a command whose gate has failed");
    }
    run.assert_problem("failed-commands", &["1 of 1 command"]);
    assert!(run.rows("kernels")[0]["total_ns"].is_null());
}

#[test]
fn a_context_is_destroyed_on_time() {
    supported!(Lab::new().record_unnoticed(&[program("events"), "destructor"])).assert_dispatches(20);
}

#[test]
fn memory_does_not_grow_with_the_launches() {
    let lab = Lab::new();
    let run = lab.record(&[program("events"), "flat_memory"]);
    run.assert_dispatches(200_000);
    // One event kept for each of the last 160,000 launches would be over 30 MB.
    let grown_kb: i64 = run.output.stdout.trim().parse().unwrap();
    assert!(grown_kb < 4_000, "{grown_kb} kB");
}
