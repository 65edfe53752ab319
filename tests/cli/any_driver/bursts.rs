//! What `--overhead` leaves out between its bursts.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program};

fn record<'a>(lab: &'a Lab, threads: &str) -> Recorded<'a> {
    lab.record_unnoticed_with(&["--overhead", "0.1"], &[program("repeating"), "3000", threads])
}

#[test]
fn calls_that_change_nothing_are_counted_and_all_others_are_kept() {
    for threads in [1, 4] {
        let lab = Lab::new();
        let (run, steps) = (record(&lab, &threads.to_string()), 3000 * threads);
        let calls = [
            ("clSetKernelArg", 2 + 2 * steps + steps / 50),
            ("clRetainCommandQueue", steps),
            ("clReleaseCommandQueue", steps + 1),
        ];
        let compared = lab.clscope(&["diff", TRACE, TRACE, "--json"]).json();
        for (name, made) in calls {
            let row = run.rows("calls").iter().find(|row| row["name"] == name).unwrap();
            assert!(number(&row["repeats"]) > 0 && number(&row["count"]) + number(&row["repeats"]) == made, "{row}");
            let row = compared["calls"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
            assert_eq!(row["new"]["count"], made);
        }
        assert_eq!(run.count("clReleaseCommandQueue"), run.count("clRetainCommandQueue") + 1);
        assert_eq!(run.rows("failed_calls")[0]["count"], steps / 50);
        let settings = run.calls(&["--name", "clSetKernelArg"]);
        let values = BTreeSet::from_iter(settings.iter().map(|call| call["args"].to_string()));
        // Each kernel has a buffer, and 30 values for a good index and for a bad one.
        assert_eq!(values.len() as u64, 2 + 61 * threads);
        assert_eq!(run.total("dispatches"), steps);
        assert!(run.problem("untimed-commands").is_none() && run.problem("bad-device-times").is_none());
        assert_contains(&lab.clscope(&["report", TRACE, "--all"]).stdout, &["only counted)", "that changed nothing"]);
    }
}

#[test]
fn launches_without_events_are_all_logged_and_count_for_their_lines() {
    const STEPS: u64 = 10_000;
    let lab = Lab::new();
    let options = ["--overhead", "0.1", "--library-code", "launch"];
    let run = lab.record_unnoticed_with(&options, &[program("eventless"), &STEPS.to_string()]);
    assert_eq!(run.total("dispatches"), 8 * STEPS + 1);
    assert_eq!(run.rows("failed_calls")[0]["count"], STEPS / 50);
    let late = run.rows("kernels").iter().find(|kernel| kernel["name"] == "spin").unwrap();
    assert!(number(&late["total_ns"]) > 0 && late["site"]["function"] == "main", "{late}");
    for (index, launches) in [7 * STEPS, STEPS].into_iter().enumerate() {
        let line = &run.output.json()[index];
        let row = run.rows("host_lines").iter().find(|row| row["site"]["line"] == *line).unwrap();
        assert!(number(&row["count"]).abs_diff(launches) < STEPS / 4, "{row}");
        assert_eq!(row["figures"]["count"]["basis"], "estimated");
    }
}

#[test]
fn markers_barriers_and_copies_between_bursts_are_all_logged_as_skipped() {
    const STEPS: u64 = 3000;
    let lab = Lab::new();
    let run = lab.record_unnoticed_with(&["--overhead", "0.1"], &[program("joining"), &STEPS.to_string()]);
    let enqueued = |name| {
        let calls = Vec::from_iter(run.calls(&["--name", name]).into_iter().filter(|it| !it["command"].is_null()));
        let skipped = calls.iter().filter(|call| call["command"]["status"] == "skipped").count() as u64;
        assert!(calls.len() as u64 == STEPS && skipped > STEPS / 2, "{name}: {skipped} of {}", calls.len());
        calls
    };
    enqueued("clEnqueueCopyBuffer");
    for (marker, barrier) in
        enqueued("clEnqueueMarkerWithWaitList").iter().zip(enqueued("clEnqueueBarrierWithWaitList"))
    {
        assert_eq!(json!([marker["args"]["event"]]), barrier["args"]["event_wait_list"]);
    }
    assert_eq!(run.count("clReleaseEvent"), STEPS);
    assert_eq!(Vec::from_iter(run.rows("failed_calls").iter().map(|row| number(&row["count"]))), [STEPS / 50; 2]);
    assert!(run.problem("untimed-commands").is_none_or(|problem| problem["severity"] == "note"));
}

#[test]
fn a_kernel_whose_time_varies_is_timed_in_streaks_between_the_bursts() {
    let lab = Lab::new();
    let run = lab.record_unnoticed_with(&["--overhead", "5"], &[program("rebuilding"), "4000"]);
    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let is_timed = |launch: &Value| launch["command"]["status"] != "skipped";
    let timed_steps = launches.chunks(16).enumerate().filter(|(_, step)| is_timed(&step[15]));
    let alone = Vec::from_iter(timed_steps.filter(|(_, step)| !step[..15].iter().any(is_timed)).map(|(at, _)| at));
    let with_work = alone.iter().filter(|&step| step % 4 == 0).count();
    assert!(alone.len() >= 200 && with_work.abs_diff(alone.len() / 4) <= alone.len() / 20, "{alone:?}");
    assert_eq!(run.problem("untimed-commands"), None);
    assert_eq!(run.report["iterations"]["is_undisturbed"], true);
}

#[test]
fn a_host_that_enqueues_its_whole_loop_at_once_gets_bursts_all_through_it() {
    let lab = Lab::new();
    let run = lab.record_unnoticed_with(&["--overhead", "0.1"], &[program("shrinking"), "900"]);
    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let is_skipped = |launch: &Value| launch["command"]["status"] == "skipped";
    let rests = Vec::from_iter(launches.split(|it| !is_skipped(it)).map(<[_]>::len).filter(|&rest| rest > 0));
    assert!(rests.len() >= 3 && rests.iter().all(|&rest| rest <= 300), "{rests:?}");
    assert!(run.report["iterations"]["p95_ns"].is_null() && run.report["kernels"][0]["error_ns"].is_u64());
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["900 iterations", "on average"]);
}

#[test]
fn the_slowdown_is_a_lower_bound_unless_the_driver_can_stop_profiling() {
    let lab = Lab::new();
    let run = record(&lab, "1");
    let is_bound = run.rows("devices")[0]["platform"] != "NVIDIA CUDA";
    let overhead = &run.report["overhead"];
    assert_eq!(json!([overhead["slowdown_measured"], overhead["slowdown_is_lower_bound"]]), json!([true, is_bound]));
    assert_eq!(lab.clscope(&["report", TRACE]).stdout.contains("slower by at least"), is_bound);
}
