//! Intel's real GPU driver, in its own simulation. Kernels do not run there, and have no times.

#![cfg(target_arch = "x86_64")]

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program, tools};

pub fn lab() -> Result<Lab, String> {
    let driver = tools::file("target/intel-gpu/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so")?;
    let simulation = [
        ("NEOReadDebugKeys", "1"),
        ("SetCommandStreamReceiver", "1"),
        ("ProductFamilyOverride", "tgllp"),
        ("AUBDumpCaptureFileName", "sent.aub"),
    ];
    Ok(simulation.into_iter().fold(Lab::new().drivers(&[&driver]), |lab, (name, value)| lab.set(name, value)))
}

#[test]
fn a_queue_that_the_program_does_not_flush_is_not_flushed() {
    let lab = need!(lab());
    for options in [&[][..], &["--capture", "add"]] {
        let run = lab.record_with(options, &[program("pacing"), "never_flushed"]);
        assert_eq!((&*run.output.stdout, run.total("dispatches")), ("sent while asleep: 0; by the finish: 1\n", 1));
        assert_eq!(run.rows("devices")[0]["type"], "gpu");
    }
}

/// Checks that no command's time takes in the program's sleep, and returns how many of the commands were timed.
#[track_caller]
fn assert_no_nap_is_timed(run: &Recorded<'_>, commands: usize) -> usize {
    let calls = run.calls(&["--name", "clEnqueue*"]);
    assert_eq!((calls.len(), run.alarms()), (commands, vec![]));
    let (timed, left_out): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call["command"]["status"] == "timed");
    for call in &timed {
        let length = |times: &serde_json::Value| number(&times["end_ns"]) - number(&times["start_ns"]);
        assert!(length(&call["command"]["raw"]) <= length(call) + 50_000, "{call}");
    }
    for call in left_out {
        run.assert_problem("untimed-commands", &["times the wait", call["name"].as_str().unwrap()]);
    }
    timed.len()
}

#[test]
fn commands_that_need_no_kernel_last_no_longer_than_their_enqueues() {
    let lab = need!(lab());
    // One whose thread lost the processor just after the enqueue is left out.
    assert!(assert_no_nap_is_timed(&lab.record_unnoticed(&[program("pacing"), "maps_and_naps"]), 20) > 10);
    assert_no_nap_is_timed(&lab.record_unnoticed(&[program("pacing"), "held_back_unmap"]), 2);
}

#[test]
fn queues_and_events_answer_as_they_would_alone() {
    let lab = need!(lab());
    assert_eq!(lab.record_unnoticed(&[program("queues"), "properties"]).total("dispatches"), 6);
}

/// Some keys of the resources of each kernel of `resources.c`, by its name.
fn resources(lab: &Lab, keys: &[&str]) -> Value {
    let run = lab.record_unnoticed(&[program("resources")]);
    let of_kernel = |row: &Value| {
        (row["name"].as_str().unwrap().to_owned(), keys.iter().map(|&key| row["resources"][key].clone()).collect())
    };
    Value::Object(run.rows("kernels").iter().map(of_kernel).collect())
}

#[test]
fn before_xe_hp_kernels_have_an_occupancy_and_spills_count_as_private_memory() {
    let keys = ["wave_size", "vector_registers", "private_bytes", "spill_bytes", "occupancy", "limited_by"];
    for (family, threads) in [("skl", 56.0), ("tgllp", 112.0)] {
        let lab = need!(lab()).set("ProductFamilyOverride", family);
        let found = resources(&lab, &keys);
        assert_eq!(found["narrow"], json!([8, 128, 0, 0, 1.0, null]));
        // 18,000 bytes take 32 KiB, so two groups of four threads fit.
        assert_eq!(found["staged"], json!([16, 128, 0, 0, 8.0 / threads, "local-memory"]));
        assert_eq!(found["tabled"], json!([32, 128, 128 * 4, null, 1.0, null]));
        assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["does not tell spills from private arrays"]);
    }
}

#[test]
fn on_arc_spills_are_told_from_arrays_and_this_driver_gives_only_a_ceiling() {
    let lab = need!(lab()).set("ProductFamilyOverride", "dg2").set("HardwareInfoOverride", "8x4x16");
    let found = resources(&lab, &["wave_size", "private_bytes", "spill_bytes", "occupancy", "at_most"]);
    assert_eq!(found["staged"], json!([16, 0, 0, null, 16.0 / 128.0]));
    assert_eq!(found["tabled"], json!([32, 128 * 4, 0, null, 1.0]));
    assert_eq!(found["crowded"], json!([32, 512, 512, null, 1.0]));
    let device = &lab.clscope(&["report", TRACE, "--json"]).json()["devices"][0];
    let layout = ["ip_version", "compute_units", "units_per_core", "threads_per_unit"].map(|key| &device[key]);
    assert_eq!(json!(layout), json!([[12, 55], 512, 16, 8]));
}
