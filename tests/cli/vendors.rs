//! Vendors' extension functions, played by a layer between the agent and a real driver.

use serde_json::{Value, json};

use crate::any_driver::captures::{assert_replay_does_as_the_program, replay};
use crate::support::{Lab, Recorded, assert_contains, mock, program};

const CAPTURE: [&str; 2] = ["--capture", "subject"];

fn lab() -> Lab {
    Lab::new().set("MUTABLE_DISPATCH", "2")
}

fn record<'a>(lab: &'a Lab, options: &[&str], case: &str) -> Recorded<'a> {
    // The first layer in the list is the one nearest the driver.
    let script = format!("OPENCL_LAYERS={}:$OPENCL_LAYERS exec \"$@\"", mock("vendors", &[]));
    let run = lab.record_unnoticed_with(options, &["sh", "-c", &script, "sh", program("vendors"), case]);
    assert_eq!(run.output.status, 0, "{:?}", run.output);
    run
}

fn memory(run: &Recorded<'_>) -> Value {
    json!(["allocations", "unsized_count", "peak_bytes", "leaked_bytes"].map(|key| &run.report["memory"][key]))
}

fn bytes_moved<'a>(run: &'a Recorded<'_>, kind: &str) -> &'a Value {
    &run.rows("transfers").iter().find(|row| row["kind"] == kind).unwrap()["bytes"]
}

/// All that is said about the dispatches that were not captured.
fn refusals(run: &Recorded<'_>) -> String {
    let problems = run.rows("problems").iter().filter(|problem| problem["code"] == "capture-unsupported");
    json!(problems.collect::<Vec<_>>()).to_string()
}

#[test]
fn video_surfaces_and_intels_images_are_counted_and_replayed() {
    let lab = lab();
    let run = record(&lab, &CAPTURE, "images");
    run.assert_dispatches(1);
    assert_eq!((run.total("commands"), run.count("clEnqueueAcquireVA_APIMediaSurfacesINTEL")), (6, 1));
    assert_eq!(memory(&run), json!([3, 1, 512, 256]));
    assert_replay_does_as_the_program(&lab, &[]);
}

#[test]
fn a_launch_by_count_of_groups_has_its_global_size_and_is_replayed() {
    let lab = lab();
    let run = record(&lab, &CAPTURE, "groups");
    run.assert_dispatches(1);
    let size = &run.rows("kernels")[0]["sizes"][0];
    assert_eq!((&*run.output.stdout, &size["global"], &size["local"]), ("0 1\n", &json!([48]), &json!([8])));
    assert_replay_does_as_the_program(&lab, &[]);
}

#[test]
fn a_copy_between_peers_is_a_transfer_and_a_view_keeps_its_image() {
    let lab = lab();
    let run = record(&lab, &[], "peers");
    run.assert_dispatches(0);
    assert_eq!((bytes_moved(&run, "copy"), memory(&run)), (&json!(100), json!([3, 0, 512, 256])));
    assert_eq!(run.report["memory"]["never_used"]["count"], 0);
}

#[test]
fn an_update_has_the_signature_of_its_version_and_leaves_uses_unknown() {
    for (version, parameter) in [("1", "mutable_config"), ("2", "configs")] {
        let lab = Lab::new().set("MUTABLE_DISPATCH", version);
        let run = record(&lab, &[], "updates");
        let call = &run.calls(&["--name", "clUpdateMutableCommandsKHR"])[0];
        assert!(!call["args"][parameter].is_null(), "{call}");
        assert_eq!(run.report["memory"]["never_used"], Value::Null);
        assert_contains(&run.report["memory"]["reasons"].to_string(), &["clUpdateMutableCommandsKHR"]);
    }
}

#[test]
fn a_function_whose_signature_nothing_vouches_for_is_left_alone() {
    let lab = Lab::new();
    record(&lab, &[], "updates").assert_problem("not-hooked", &["clUpdateMutableCommandsKHR"]);
    record(&lab, &[], "peers").assert_problem("not-hooked", &["clCreateImageWithPropertiesINTEL"]);
}

#[test]
fn unified_svm_is_counted_and_its_addresses_are_never_replayed() {
    let lab = lab();
    let run = record(&lab, &["--capture", "subject:1-2"], "unified_svm");
    assert_eq!(memory(&run), json!([2, 0, 1256, 0]));
    assert_contains(&refusals(&run), &["follows pointers", "argument 0 points to memory that is not from clSVMAlloc"]);
}

#[test]
fn arms_svm_is_counted_and_its_addresses_are_never_replayed() {
    let lab = lab();
    let run = record(&lab, &CAPTURE, "arm_svm");
    assert_eq!((&*run.output.stdout, memory(&run)), ("42 0 0\n", json!([3, 0, 768, 0])));
    assert_eq!(["fill", "copy"].map(|kind| bytes_moved(&run, kind)), [256, 256]);
    assert_contains(&refusals(&run), &["argument 0 points to memory that is not from clSVMAlloc"]);
}

#[test]
fn what_an_unknown_function_made_or_set_is_refused_and_plain_numbers_are_not() {
    let lab = lab();
    let run = record(&lab, &["--capture", "subject:1-4"], "unknown");
    assert_contains(
        &refusals(&run),
        &[
            "Dispatch 1 of subject was not captured: argument 1 was set by a call that clscope did not see",
            "Dispatch 4 of subject was not captured: argument 0 is an OpenCL object that clscope did not see made",
        ],
    );
    let kept = replay(&lab, &["--list"])["captures"].take();
    assert_eq!(Vec::from_iter(kept.as_array().unwrap().iter().map(|capture| &capture["dispatch"])), [2, 3]);
}

#[test]
fn a_handle_that_the_program_released_and_got_back_is_not_taken_for_a_number() {
    let lab = lab();
    assert_contains(&refusals(&record(&lab, &CAPTURE, "regained")), &["argument 0 is an OpenCL object"]);
}
