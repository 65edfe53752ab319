//! `clscope replay` with changes.

use serde_json::json;

use super::captures::{capture, replay};
use crate::support::{Lab, TRACE, assert_contains, number};

fn kernel(body: &str) -> String {
    format!(
        "__kernel void subject(__global int *out, __global int *in) {{\n    size_t i = get_global_id(0);\n    {body}\n}}\n"
    )
}

fn captured(body: &str) -> Lab {
    let lab = Lab::new().set("SOURCE", &kernel(body)).set("OPTIONS", "-DSTEP=3");
    lab.record_with(&["--capture", "subject:1"], &[crate::support::program("captures"), "twenty"]);
    lab
}

#[test]
fn an_edit_is_compared_with_the_original() {
    let lab = captured("out[i] += STEP * in[i];");
    assert_eq!(lab.clscope(&["replay", TRACE, "--save-source", "saved.cl"]).status, 0);
    assert_eq!(std::fs::read_to_string(lab.path("saved.cl")).unwrap(), kernel("out[i] += STEP * in[i];"));
    assert_eq!(lab.clscope(&["replay", TRACE, "--save-source", "saved.cl"]).status, 2);

    let same =
        replay(&lab, &["--source", &lab.write("same.cl", kernel("out[i] += in[i] + in[i] * (STEP - 1);")), "--strict"]);
    assert_eq!(
        (&same["output_matches"], &same["differences"], &same["repeats"]),
        (&json!(true), &json!([]), &json!(3))
    );
    let ratio = number(&same["baseline"]["median_ns"]) as f64 / number(&same["median_ns"]) as f64;
    assert!((same["speedup"].as_f64().unwrap() / ratio - 1.0).abs() < 1e-9, "{same}");

    let other = lab.write("other.cl", kernel("out[i] += STEP * in[i] + (i == 70 ? -9 : i == 5);"));
    let outcome = replay(&lab, &["--source", &other]);
    let found = ["argument", "name", "type", "differing", "largest_difference", "index"]
        .map(|key| &outcome["differences"][0][key]);
    assert_eq!((json!(found), &outcome["output_matches"]), (json!([0, "out", "int", 2, 9.0, 70]), &json!(false)));
    let strict = lab.clscope(&["replay", TRACE, "--source", &other, "--strict"]);
    assert_eq!(strict.status, 1);
    assert_contains(
        &strict.stdout,
        &["unchanged", "The output differs", "argument 0 (out), read as int: 2 of 4,096 elements"],
    );
}

#[test]
fn options_are_added_to_the_programs_own() {
    let lab = captured("out[i] += STEP;\n#ifdef MORE\nout[i] += 2;\n#endif");
    let gap = |options: &[&str]| replay(&lab, options)["differences"][0]["largest_difference"].as_f64();
    assert_eq!(gap(&["--options", "-DMORE"]), Some(2.0));
    assert_eq!(gap(&["--options", "-DSTEP=10", "--clear-options"]), Some(7.0));
    assert_eq!(gap(&["--options", "-cl-mad-enable"]), None);
}

#[test]
fn an_edit_that_cannot_run_is_explained() {
    let lab = captured("out[i] += STEP;");
    let refusal = |options: &[&str], parts: &[&str]| {
        let output = lab.clscope(&[&["replay", TRACE], options].concat());
        assert_eq!(output.status, 2, "{output:?}");
        assert_contains(&output.stderr, parts);
    };
    refusal(&["--source", &lab.write("a.cl", kernel("out[i] = nowhere;"))], &["[build-failed]", "nowhere"]);
    refusal(&["--source", &lab.write("b.cl", "__kernel void renamed() {}")], &["[replay-failed]", "keep its name"]);
    refusal(&["--source", "missing.cl"], &["cannot read missing.cl"]);
    refusal(&["--local", "8x8"], &["as many sizes as the global size, which is 4096"]);
    refusal(&["--local", "1000000"], &["[replay-failed]", "must divide"]);
    refusal(&["--device", "abacus"], &["[no-such-device]", "0: "]);
}

#[test]
fn tuning_takes_only_a_size_with_the_same_output() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "drivers_choice");
    assert_eq!(replay(&lab, &["--local", "1x1"])["output_matches"], false);
    assert_eq!(replay(&lab, &["--local", "auto"])["output_matches"], true);

    let lab = captured("out[i] += get_local_size(0) < 8 ? 0 : in[i];");
    let outcome = replay(&lab, &["--tune-local"]);
    let tried = outcome["tuning"]["tried"].as_array().unwrap();
    let (small, sound): (Vec<_>, Vec<_>) =
        tried.iter().filter(|tried| tried["failure"].is_null()).partition(|tried| number(&tried["local"][0]) < 8);
    assert!(small.len() == 3 && small.iter().all(|tried| tried["output_matches"] == false), "{outcome}");
    let fastest = sound.iter().min_by_key(|tried| number(&tried["median_ns"])).unwrap();
    // The driver's own choice stands, unless the fastest is clearly faster.
    let best = if outcome["baseline"].is_null() { &json!(null) } else { &fastest["local"] };
    assert_eq!([&outcome["local"], &outcome["tuning"]["best"], &outcome["output_matches"]], [best, best, &json!(true)]);
}
