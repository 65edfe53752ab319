//! Replays that go wrong, or must not be run.

use std::fs;

use serde_json::json;

use crate::any_driver::captures::{assert_replay_does_as_the_program, capture, replay};
use crate::support::{Lab, TRACE, assert_contains, eventually, program, tools};

const HEAD: &str = "__kernel void subject(__global int *out, volatile __global int *in) { size_t i = get_global_id(0);";

#[test]
fn a_kernel_that_crashes_or_hangs_takes_only_its_replay_down() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "task");
    let run = |body: &str, limit: &str| {
        let source = lab.write("edit.cl", format!("{HEAD} {body} }}"));
        let output = lab.clscope(&["replay", TRACE, "--source", &source, "--replay-timeout", limit]);
        assert_eq!(output.status, 1, "{output:?}");
        output.stderr
    };
    assert_contains(&run("out[1L << 45] = 1;", "100"), &["[replay-crashed]", "SIGSEGV"]);
    assert_contains(&run("while (in[0] >= 0) out[0]++;", "3"), &["[replay-hung]", "--replay-timeout"]);
}

#[test]
fn an_interrupted_replay_leaves_no_files() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "task");
    let (source, scratch) =
        (lab.write("edit.cl", format!("{HEAD} while (in[0] >= 0) out[0]++; }}")), lab.path("scratch"));
    fs::create_dir(&scratch).unwrap();
    let lab = lab.set("TMPDIR", &scratch);
    let running = lab.start(&[tools::clscope(), "replay", TRACE, "--source", &source]);
    let files = || fs::read_dir(&scratch).unwrap().count();
    eventually(|| files() > 0);
    running.signal(libc::SIGINT);
    assert_eq!((running.finish().status, files()), (130, 0));
}

#[test]
fn tuning_goes_on_past_a_size_that_crashes() {
    let lab = Lab::new().set("SOURCE", &format!("{HEAD} out[get_local_size(0) == 2 ? 1L << 45 : i] += in[i]; }}"));
    capture(&lab, &["--capture", "subject:21"], "twenty");
    let tuning = replay(&lab, &["--tune-local"])["tuning"].take();
    let failed: Vec<_> =
        tuning["tried"].as_array().unwrap().iter().filter(|tried| tried["median_ns"].is_null()).collect();
    assert_eq!(
        (json!(failed.iter().map(|tried| &tried["local"]).collect::<Vec<_>>()), &tuning["legal"]),
        (json!([[2]]), &json!(7))
    );
    assert_eq!(tuning["tried"].as_array().unwrap().len(), 7);
}

#[test]
fn an_output_that_varies_vouches_for_nothing() {
    let lab = Lab::new().set("SOURCE", &format!("{HEAD} out[i] = __builtin_readcyclecounter(); }}"));
    lab.record_with(&["--capture", "subject"], &[program("captures"), "twenty"]);
    let outcome = replay(&lab, &["--options", "-DANY", "--strict"]);
    assert_eq!((&outcome["output_matches"], &outcome["repeatable"]), (&json!(null), &json!(false)));
    assert_eq!(outcome["problems"][0]["code"], "not-repeatable");
}

#[test]
fn only_an_unchanged_capture_of_this_users_is_run_without_trust() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "task");
    let is_refused = |lab: &Lab| {
        let output = lab.clscope(&["replay", TRACE, "--repeats", "1"]);
        assert_eq!(output.status == 2, output.stderr.contains("[untrusted-trace]"), "{output:?}");
        output.status == 2
    };
    let changes = [
        ("captures.json", "* 3", "* 4"),
        ("manifest.json", "/vendors/", "/vendors/./"),
        ("-1.capture", "\0\0\0", "\0\0\x01"),
    ];
    for (ending, old, new) in changes {
        let file = &lab.trace_files(ending)[0];
        let before = fs::read(file).unwrap();
        let at = before.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        fs::write(file, [&before[..at], new.as_bytes(), &before[at + old.len()..]].concat()).unwrap();
        assert!(is_refused(&lab), "{ending}");
        fs::write(file, before).unwrap();
    }
    assert!(!is_refused(&lab));

    let elsewhere = lab.path("another-user");
    let lab = lab.set("XDG_CACHE_HOME", &elsewhere);
    assert!(is_refused(&lab));
    assert_replay_does_as_the_program(&lab, &["--trust"]);
}

#[test]
fn a_capture_is_read_only_from_inside_its_trace() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "task");
    let data = lab.trace_files("-1.capture").remove(0);
    fs::rename(&data, lab.path("outside")).unwrap();
    std::os::unix::fs::symlink(lab.path("outside"), &data).unwrap();
    assert_contains(&lab.clscope(&["replay", TRACE, "--trust"]).stderr, &["[trace-damaged]", "not a plain file"]);

    let (index, name) = (&lab.trace_files("captures.json")[0], data.file_name().unwrap().to_str().unwrap());
    fs::write(index, fs::read_to_string(index).unwrap().replace(name, "../../outside")).unwrap();
    assert_contains(&lab.clscope(&["replay", TRACE, "--trust"]).stderr, &["[trace-damaged]", "outside the trace"]);
}

#[test]
fn a_capture_runs_on_another_device() {
    let intel = need!(tools::file("target/tools/lib/libintelocl.so"));
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "arguments");
    let lab = lab.drivers(&[&tools::driver(), &intel]);
    assert_replay_does_as_the_program(&lab, &["--device", "intel(r) opencl"]);
    let both = replay(&lab, &["--device", "intel(r) opencl"]);
    assert_ne!(both["device"], both["baseline"]["device"]);

    let lab = lab.drivers(&[&intel]);
    assert_contains(&lab.clscope(&["replay", TRACE]).stderr, &["[no-such-device]", "which is not here", "--device"]);
    assert_eq!(replay(&lab, &["--device", "0"])["problems"][0]["code"], "no-such-device");
}

#[test]
fn a_trace_without_captures_says_how_to_get_one() {
    let lab = Lab::new();
    capture(&lab, &[], "task");
    let output = lab.clscope(&["replay", TRACE, "--kernel", "subject"]);
    assert_eq!(output.status, 2);
    assert_contains(&output.stderr, &["without --capture", "record --capture subject --"]);
}

#[test]
fn a_driver_without_times_is_timed_by_the_host() {
    let lab = Lab::new();
    lab.record_with(&["--capture", "add"], &[program("launches"), "1"]);
    let lab = lab.set("FAULT", "refuse-times").set("OPENCL_LAYERS", crate::support::mock("layer", &[]));
    let replay = lab.clscope(&["replay", TRACE, "--json"]).json();
    assert!(replay["median_ns"].as_u64() > Some(0) && replay["problems"][0]["code"] == "bad-device-times", "{replay}");
}

#[test]
fn a_dispatch_of_over_a_second_is_not_replayed_for_savings() {
    let (lab, source) = (Lab::new(), tools::in_repository("tests/programs/known-split.cl"));
    // One work-item's multiplications each wait for the last, so no processor is through them in a second.
    let run = lab.record_with(&["--lines"], &[program("lines"), &source, "split", "1", "900000000", "0", "1"]);
    let kernel = run.hottest_kernel();
    assert_contains(&kernel["problems"].to_string(), &["no-savings", "too long for the many runs"]);
    assert!(kernel["method"] == "cpu-samples" && kernel["savings"].as_array().unwrap().is_empty(), "{kernel}");
}
