use serde_json::{Value, json};

use crate::support::{Lab, TRACE, program};

fn build_of(lab: &Lab, kernel: &str) -> Value {
    lab.clscope(&["builds", TRACE, kernel, "--json"]).json()["builds"][0].take()
}

#[test]
fn source_options_and_log_are_kept() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("builds"), "pieces"]);
    run.assert_dispatches(1);
    let build = build_of(&lab, "joined");
    assert_eq!(build["source"], "#warning mind this\r\n__kernel void joined(__global int *d, int n) { d[0] = n; }\r\n");
    assert_eq!(build["options"], "-DA=1 -cl-mad-enable");
    assert_eq!(build["build"], run.rows("kernels")[0]["build"]);
}

#[test]
fn a_source_larger_than_a_chunk_is_kept_whole() {
    let lab = Lab::new();
    lab.record_unnoticed(&[program("builds"), "large"]).assert_dispatches(1);
    let builds = lab.clscope(&["builds", TRACE, "--json"]).json();
    assert_eq!(builds["builds"][1]["source"].as_str().unwrap().len(), (1 << 20) - 1);
}

#[test]
fn a_linked_program_leads_back_to_its_sources() {
    let lab = Lab::new();
    lab.record_unnoticed(&[program("builds"), "linked"]).assert_dispatches(1);
    let build = build_of(&lab, "doubled");
    assert_eq!(build["origin"], "linked");
    let input = build_of(&lab, build["inputs"][1].as_str().unwrap());
    assert_eq!(input["headers"], json!({ "twice.h": "int twice(int x);\n" }));
}

#[test]
fn a_program_from_a_binary_is_a_build_of_its_own() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("builds"), "from_binary"]);
    run.assert_dispatches(1);
    let build = run.rows("builds").iter().find(|build| build["build"] == run.rows("kernels")[0]["build"]);
    assert_eq!(build.unwrap()["origin"], "binary");
}

#[test]
fn a_builds_callback_can_create_kernels() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("events"), "build_callback"]);
    run.assert_dispatches(1);
    assert_eq!(run.count("clCreateKernel"), 3);
}
