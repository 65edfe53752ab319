//! The critical path, and the gaps in which the device idled.

use serde_json::Value;

use crate::support::{Lab, Recorded, number, program};

fn sum(parts: &Value) -> u64 {
    parts.as_object().unwrap().values().map(number).sum()
}

#[track_caller]
fn assert_adds_up(run: &Recorded<'_>) {
    let (wall_ns, idle) = (number(&run.report["wall"]["total_ns"]), &run.report["idle"]);
    assert_eq!(sum(&run.report["critical_path"]["parts"]), wall_ns);
    assert_eq!(sum(&idle["parts"]), wall_ns - run.total("busy_ns"));
    idle["longest"].as_array().unwrap().iter().for_each(|gap| assert_eq!(sum(&gap["parts"]), gap["duration_ns"]));
}

#[test]
fn the_path_follows_a_wait_list_to_another_queue() {
    let lab = Lab::new();
    let run = lab.record(&[program("paths"), "across_queues"]);
    assert_adds_up(&run);
    let (path, spin) =
        (&run.report["critical_path"], &run.calls(&["--name", "clEnqueueND*", "--kernel", "spin"])[0]["command"]);
    assert_eq!([&path["kernels"][0]["name"], &path["kernels"][1]["name"]], ["spin", "add"]);
    assert_eq!(path["kernels"][0]["total_ns"], number(&spin["end_ns"]) - number(&spin["start_ns"]));
    // What PoCL compiles at a launch may lie off the path.
    let built = number(&run.rows("builds")[0]["total_ns"]);
    assert!(number(&path["parts"]["builds_ns"]) >= built && number(&run.report["wall"]["builds_ns"]) >= built);
}

#[test]
fn a_kernel_that_nothing_waits_for_is_off_the_path_and_the_gap_after_it_is_the_hosts() {
    let lab = Lab::new();
    let run = lab.record(&[program("paths"), "host_bound"]);
    assert_adds_up(&run);
    assert_eq!(run.report["critical_path"]["parts"]["kernels_ns"], 0);
    let gaps = run.report["idle"]["longest"].as_array().unwrap();
    let gap = gaps.iter().find(|gap| gap["ended_by"]["call"] == "clEnqueueReadBuffer").unwrap();
    assert_eq!(
        number(&gap["parts"]["host_ns"]) + number(&gap["parts"]["latency_ns"]) + number(&gap["parts"]["calls_ns"]),
        gap["duration_ns"]
    );
    assert_ne!(gap["parts"]["host_ns"], 0);
}

#[test]
fn the_parts_add_up_with_threads_and_in_a_killed_program() {
    let lab = Lab::new();
    assert_adds_up(&lab.record(&[program("process"), "launching_threads"]));
    assert_adds_up(&lab.record(&[program("launches"), "3000", "none", "kill"]));
}
