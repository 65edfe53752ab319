//! `clscope tune`, and `replay`'s changes to a launch. No test here rests on a gain of less than ten times.

use serde_json::{Value, json};

use super::captures::replay;
use crate::support::{Lab, TRACE, assert_contains, program};

pub const HEAD: &str = "kernel void k(global float *out, global float *in, int width) {\n";
/// Settles within 64 rounds, so any more only take time.
pub const SETTLE: &str = "float x = 0; for (int n = 0; n < ROUNDS; n++) x = x * x * in[0] * 0.25f + 0.5f;\n";

/// Returns what the program printed.
pub fn capture(lab: &Lab, file: &str, options: &str, sizes: &[&str]) -> String {
    let run = lab.record_with(&["--capture", "k"], &[&[program("tunable"), file, options], sizes].concat());
    assert_eq!(run.output.status, 0, "{:?}", run.output);
    run.output.stdout
}

#[track_caller]
pub fn tune(lab: &Lab, options: &[&str]) -> Value {
    let output = lab.clscope(&[&["tune", TRACE, "--json"], options].concat());
    assert_eq!(output.status, 0, "{output:?}");
    output.json()
}

#[track_caller]
pub fn change<'a>(tuned: &'a Value, start: &str) -> &'a Value {
    let found = tuned["changes"].as_array().unwrap().iter().find(|it| it["text"].as_str().unwrap().starts_with(start));
    found.unwrap_or_else(|| panic!("no change is {start:?}: {tuned:#}"))
}

#[test]
fn the_patch_applies_to_the_users_file_and_the_program_gives_the_same_answer() {
    let lab = Lab::new();
    let source = format!(
        "// caf\u{1}\n#define ROUNDS 20000\n{HEAD}{SETTLE}out[get_global_id(0)] = x * in[get_global_id(0)]; }}"
    );
    let latin_1 =
        |text: &str| Vec::from_iter(text.replace('\n', "\r\n").bytes().map(|byte| if byte == 1 { 0xe9 } else { byte }));
    let file = lab.write("my kernel.cl", latin_1(&source));
    let before = capture(&lab, &file, "", &["256", "64", "128", "64"]);
    // With two rounds it has not settled.
    let tuned = tune(&lab, &["--define", "ROUNDS=2,100", "--patch", "k.patch"]);
    let rounds = change(&tuned, "ROUNDS = 100, not 20000");
    assert_eq!(
        (&rounds["file"], &rounds["lines"], &rounds["changes_output"]),
        (&json!(file), &json!([2]), &json!(false))
    );
    assert_eq!(
        [&tuned["output_matches"], &tuned["is_confirmed"], &tuned["schema"]],
        [&json!(true), &json!(true), &json!(1)]
    );
    assert_eq!(tuned["captures"].as_array().unwrap().len(), 2);
    assert!(tuned["changes"].as_array().unwrap().iter().all(|it| it["kind"] != "constant"), "the width varies");

    assert_eq!(lab.run(&["patch", "-p1", "--binary", "-i", "k.patch"]).status, 0);
    assert!(std::fs::read(&file).unwrap().starts_with(&latin_1("// caf\u{1}\n#define ROUNDS 100\n")));
    if tuned["changes"].as_array().unwrap().iter().all(|it| it["kind"] != "required-size") {
        assert_eq!(capture(&lab, &file, "", &["256", "64", "128", "64"]), before);
    }
}

#[test]
fn an_output_that_the_last_launch_left_does_not_vouch_for_a_kernel_that_skips_it() {
    let lab = Lab::new();
    let file = lab.write("k.cl", format!("{HEAD} int i = get_global_id(0); if (i < width) out[i] = in[i] / 3; }}"));
    capture(&lab, &file, "", &["256", "64"]);
    let matches = |options: &[&str]| replay(&lab, options)["output_matches"].take();
    assert_eq!(
        [&["--global", "128"], &["--arg", "width=128"], &["--global", "512"]].map(|it| matches(it)),
        [false, false, true]
    );

    let rounded = lab.write("rounded.cl", format!("{HEAD} int i = get_global_id(0); out[i] = in[i] * 0.3334f; }}"));
    assert_eq!(
        ["1e-4", "0.1%"].map(|tolerance| matches(&["--source", &rounded, "--tolerance", tolerance])),
        [false, true]
    );
    for (argument, cause) in
        [("height=1", "no such parameter"), ("width=1.5", "1 number of type int"), ("in=0", "neither a number")]
    {
        let output = lab.clscope(&["replay", TRACE, "--arg", argument]);
        assert_eq!(output.status, 2);
        assert_contains(&output.stderr, &[cause]);
    }
}
