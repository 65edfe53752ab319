//! What real drivers do to a profiler, played by a layer over PoCL. For AMD's, whose queues need a GPU, this is all.

use crate::support::{Lab, Recorded, mock, number, program};

fn record<'a>(lab: &'a Lab, habits: &str, options: &[&str], case: &str) -> Recorded<'a> {
    let script = format!("HABITS={habits} OPENCL_LAYERS={}:$OPENCL_LAYERS exec \"$@\"", mock("habits", &[]));
    lab.record_unnoticed_with(options, &["sh", "-c", &script, "sh", program("pacing"), case])
}

/// Checks that no kernel was moved: each lies as far from its QUEUED as the driver says, and that lies in its enqueue.
#[track_caller]
fn assert_kernels_are_in_place(run: &Recorded<'_>) {
    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    assert_eq!((launches.len(), run.problem("clock-adjusted"), run.alarms()), (90, None, vec![]));
    for launch in launches {
        let wait = |times: &serde_json::Value| number(&times["start_ns"]) - number(&times["queued_ns"]);
        let (placed, raw) = (wait(&launch["command"]), wait(&launch["command"]["raw"]));
        assert!(placed.abs_diff(raw) < 20_000 + raw / 1000, "{launch}");
    }
}

#[test]
fn no_query_of_ours_enqueues_a_marker_or_waits_for_a_command() {
    let lab = Lab::new();
    for habits in ["rocm", "rusticl"] {
        record(&lab, habits, &[], "double_buffering").assert_dispatches(126);
        record(&lab, habits, &["--capture", "add"], "double_buffering").assert_dispatches(126);
        assert_eq!(lab.trace_files(".capture").len(), 1, "{habits}");
    }
}

#[test]
fn a_barrier_with_another_commands_times_has_none_and_moves_no_kernel() {
    let lab = Lab::new();
    let run = record(&lab, "nvidia", &[], "barriers");
    assert_kernels_are_in_place(&run);
    run.assert_problem("untimed-commands", &["30 of 151 commands", "repeats another command's", "Barrier"]);
}

#[test]
fn a_marker_that_starts_before_it_is_submitted_is_no_fault() {
    let lab = Lab::new();
    let run = record(&lab, "rocm", &[], "barriers");
    assert_kernels_are_in_place(&run);
    run.assert_dispatches(90);
    assert_eq!(run.problem("driver-shifts-times"), None);
}

#[test]
fn a_first_call_that_returns_late_is_no_jump_of_the_clock() {
    assert_kernels_are_in_place(&record(&Lab::new(), "late", &[], "barriers"));
}

#[test]
fn drivers_whose_timelines_mislead_are_named() {
    let lab = Lab::new();
    record(&lab, "pal", &[], "barriers").assert_problem("driver-shifts-times", &["latency is an upper bound"]);
    record(&lab, "rusticl", &[], "barriers").assert_problem("driver-serialises", &["waits for it"]);
}

#[test]
fn advice_that_rests_on_shifted_times_says_so() {
    let lab = Lab::new();
    for (habits, is_unsure) in [("pal", true), ("rocm", false)] {
        let run = record(&lab, habits, &[], "tiny_launches");
        let finding = run.rows("advice").iter().find(|finding| finding["rule"] == "launch-bound").unwrap();
        assert_eq!(finding["message"].as_str().unwrap().ends_with("the saving is unsure."), is_unsure);
    }
}

#[test]
fn thousands_of_queues_with_pending_commands_are_all_timed() {
    Lab::new().record(&[program("pacing"), "waiting_queues"]).assert_dispatches(2000);
}
