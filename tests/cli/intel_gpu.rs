//! Intel's real GPU driver, in its own simulation. Kernels do not run there, and have no times.

#![cfg(target_arch = "x86_64")]

use crate::support::{Lab, Recorded, number, program, tools};

fn lab() -> Result<Lab, String> {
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
