use serde_json::json;

use crate::support::{Lab, number, program};

#[test]
fn a_call_is_recorded_with_its_arguments() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("launches"), "2", "other-queue"]);
    let call = |name, index: usize| run.calls(&["--name", name]).swap_remove(index);

    assert_eq!(call("clSetKernelArg", 0)["args"]["arg_value"]["object"], "mem#1");
    assert_eq!(call("clSetKernelArg", 1)["args"]["arg_value"]["int"], 1);
    assert_eq!(call("clBuildProgram", 0)["args"]["options"], "-DUNUSED=1");
    assert_eq!(call("clCreateBuffer", 0)["args"]["flags"], "CL_MEM_COPY_HOST_PTR");
    assert_eq!(call("clEnqueueMarkerWithWaitList", 0)["args"]["event_wait_list"], json!(["event#1"]));
    let launch = call("clEnqueueNDRangeKernel", 0);
    let expected = json!({
        "command_queue": "queue#1", "kernel": "kernel#1", "work_dim": 1, "global_work_offset": null, "global_work_size": [64],
        "local_work_size": null, "num_events_in_wait_list": 0, "event_wait_list": null, "event": null,
    });
    assert_eq!((&launch["args"], &launch["result"], &launch["kernel"]), (&expected, &json!(0), &json!("add")));
    assert_eq!(launch["thread"], launch["process"]);
}

#[test]
fn queues_answer_as_if_they_were_not_profiled() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("queues"), "properties"]);
    run.assert_dispatches(6);
    assert!(run.output.stdout.contains(", untouched") && run.output.stdout.contains(", written"));
    let lists = run.calls(&["--name", "clCreateCommandQueueWithProperties"]);
    assert_eq!(lists[2]["args"]["properties"], json!(["CL_QUEUE_PROPERTIES", "0", 0]));
}

#[test]
fn raw_times_are_those_that_the_program_sees() {
    let lab = Lab::new();
    let run = lab.record(&[program("queues"), "own_times"]);
    let raw = &run.calls(&["--name", "clEnqueueNDRangeKernel"])[0]["command"]["raw"];
    let times = ["queued_ns", "submit_ns", "start_ns", "end_ns"].map(|name| number(&raw[name]));
    assert_eq!(run.output.stdout, times.map(|time| format!("{time}\n")).concat());
    assert_eq!(run.total("kernel_ns"), times[3] - times[2]);
}

#[test]
fn commands_lie_between_their_enqueue_and_their_wait() {
    let lab = Lab::new();
    let run = lab.record(&[program("queues"), "spaced"]);
    run.assert_dispatches(890);
    run.assert_causal();
    let wall = run.report["wall"].as_object().unwrap();
    assert_eq!(wall.values().map(number).sum::<u64>(), 2 * number(&wall["total_ns"]));
    assert!(number(&wall["idle_ns"]) >= 30 * 80_000_000, "{wall:?}");
}

#[test]
fn commands_that_overtake_a_stuck_one_are_timed() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("queues"), "overtaken"]);
    if run.output.status == 128 + libc::SIGALRM {
        skip!("this driver runs an out-of-order queue in order");
    }
    assert_eq!((run.total("dispatches"), run.total("untimed")), (201, 1));
    assert!(run.total("busy_ns") <= run.total("kernel_ns") + run.total("kernel_ns") / 100 + 201);
}

#[test]
fn sub_devices_are_told_apart() {
    let lab = Lab::new();
    let run = supported!(lab.record_unnoticed(&[program("queues"), "sub_devices"]));
    run.assert_dispatches(3);
    for part in 1..=2 {
        let row = run.rows("kernels").iter().find(|row| row["count"] == part).unwrap();
        assert!(row["device"].as_str().unwrap().ends_with(&format!("(sub-device {part})")), "{row}");
    }
}

#[test]
fn a_reused_handle_is_a_new_kernel() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("queues"), "reused_handles"]);
    let count = |name| number(&run.rows("kernels").iter().find(|row| row["name"] == name).unwrap()["count"]);
    assert_eq!((count("add"), count("spin")), (40, 10));
}

#[test]
fn each_kind_of_transfer_has_its_bytes() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("queues"), "transfers"]);
    let mut found: Vec<_> =
        run.rows("transfers").iter().map(|row| (row["kind"].as_str().unwrap(), number(&row["bytes"]))).collect();
    found.sort_unstable();
    assert_eq!(
        found,
        [
            ("copy", 1000),
            ("fill", 8192),
            ("map", 300),
            ("migrate", 4096),
            ("read", 128),
            ("unmap", 300),
            ("write", 4096 + 512)
        ]
    );
    assert_eq!(run.calls(&["--name", "clEnqueueFillBuffer"])[0]["args"]["pattern"]["float"], 0.1);
    assert_eq!(run.assert_problem("no-dispatches", &["built no program"])["severity"], "note");
    // NVIDIA's driver has no times of its own for a migration that has nothing to move.
    let untimed = run.calls(&["--name", "clEnqueue*"]).into_iter().filter(|call| call["command"]["status"] != "timed");
    let expected =
        Vec::from_iter((run.rows("devices")[0]["platform"] == "NVIDIA CUDA").then_some("clEnqueueMigrateMemObjects"));
    assert_eq!(Vec::from_iter(untimed.map(|call| call["name"].clone())), expected);
    assert_eq!((run.total("commands"), run.alarms()), (8, vec![]));
}
