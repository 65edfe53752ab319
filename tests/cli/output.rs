//! Where the trace goes, and what happens when it cannot.

use std::fs;

use crate::support::{Lab, TRACE, assert_contains, clscope, program};

#[test]
fn the_default_name_overwrites_nothing() {
    let lab = Lab::new();
    for expected in ["launches.clscope", "launches-2.clscope"] {
        assert_contains(
            &lab.clscope(&["record", "--", program("launches"), "1"]).stderr,
            &[&format!("clscope report {expected}")],
        );
        assert_eq!(lab.clscope(&["report", expected]).status, 0);
    }
}

#[test]
fn only_an_earlier_trace_is_replaced() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "1"]);
    lab.record(&[program("launches"), "2"]).assert_dispatches(2);

    let precious =
        [lab.write("file", "mine"), lab.write("folder/notes", "mine"), lab.write(&format!("{TRACE}/notes"), "mine")];
    for place in ["file", "file/below", "folder", TRACE, "/proc/trace"] {
        let output = lab.clscope(&["record", "-o", place, "--", "echo", "ran"]);
        assert_eq!((output.status, &*output.stdout), (125, ""), "{place}");
        assert_contains(&output.stderr, &["clscope: error[output-not-writable]", place]);
    }
    assert!(precious.iter().all(|file| fs::read(file).unwrap() == b"mine"));
}

#[test]
fn a_program_that_does_not_start_costs_no_trace() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "2"]);
    let run = lab.record(&["./mistyped"]);
    assert_eq!((run.output.status, run.total("dispatches"), run.alarms()), (127, 2, vec![]));
}

#[test]
fn a_trace_that_is_being_written_is_not_replaced() {
    let lab = Lab::new();
    let mut running = lab.start_recording(&[], &[program("steps")]);
    running.ask("3");
    assert_contains(&lab.start_recording(&[], &["true"]).finish().stderr, &["another run is still recording"]);
    lab.recorded(running.finish()).assert_dispatches(3);
}

#[test]
fn tails_on_other_storage_are_brought_in() {
    let lab = Lab::new();
    fs::create_dir(lab.path("local")).unwrap();
    let lab = lab.set("CLSCOPE_SCRATCH", "local");
    let run = lab.record_with(&["--cwd", "/"], &[program("launches"), "100", "finish", "kill"]);
    assert_eq!((run.total("dispatches"), run.total("untimed")), (100, 0));
    assert_eq!(fs::read_dir(lab.path("local")).unwrap().count(), 0);
}

#[test]
fn past_a_file_size_limit_the_program_goes_on_and_the_loss_is_counted() {
    let lab = Lab::new();
    lab.run(&[program("launches"), "1"]);
    let run = lab.record_unnoticed(&["sh", "-c", "ulimit -f 2048; exec $0 100000", program("launches")]);
    let message = run.assert_problem("recording-stopped", &["File too large"])["message"].as_str().unwrap();
    let lost = message.rsplit("and ").next().unwrap().split(' ').next().unwrap().replace(',', "");
    assert_eq!((&*run.output.stdout, run.total("calls") + lost.parse::<u64>().unwrap()), ("100000\n", 100_110));
}

#[test]
fn on_a_disk_that_fills_the_program_goes_on() {
    let lab = Lab::new();
    let on_small_disk = |size: &str| {
        let script = format!(
            "mkdir -p small && mount -t tmpfs -o size={size} none small || exit 77
             \"$0\" record -o small/trace -- \"$1\" 100000; status=$?; rm -rf {TRACE}; cp -r small/trace {TRACE}; exit $status"
        );
        lab.run(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script, clscope(), program("launches")])
    };
    let output = on_small_disk("1m");
    if output.status == 77 || output.stderr.starts_with("unshare:") {
        skip!("a small file system cannot be mounted here");
    }
    let run = lab.recorded(output);
    run.assert_problem("recording-stopped", &["No space left on device"]);
    assert_eq!((run.output.status, &*run.output.stdout, &run.report["run"]["exit_code"]), (0, "100000\n", &0.into()));
    assert!(run.total("dispatches") > 1000 && !run.alarms().contains(&"trace-damaged"));

    let run = lab.recorded(on_small_disk("128k"));
    run.assert_problem("recording-stopped", &["No space left on device"]);
    assert_eq!(run.output.stdout, "100000\n");
    assert_contains(&on_small_disk("16k").stderr, &["output-not-writable"]);
}
