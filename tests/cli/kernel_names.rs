//! Kernels whose names a C++ compiler has mangled.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::any_driver::captures::replay;
use crate::support::{Lab, TRACE, assert_contains, program};

/// `Force<true, 0>`, `Force<true, 1>` and `app::Split<float>`, which are launched once, twice and three times.
const NAMES: [&str; 3] = ["_ZTS5ForceILb1ELi0EE", "_ZTS5ForceILb1ELi1EE", "_ZTSN3app5SplitIfEE"];

fn command() -> Vec<&'static str> {
    [&[program("named")], &NAMES[..]].concat()
}

fn column(rows: &Value, key: &str) -> Value {
    json!(BTreeSet::from_iter(rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap())))
}

#[test]
fn text_has_only_the_readable_name_and_json_has_both() {
    let lab = Lab::new().set("COLUMNS", "500");
    let run = lab.record_with(&["--lines=cpu-samples", "--no-savings", "--capture", "*"], &command());
    let readable = json!(["Force<true, 0>", "Force<true, 1>", "app::Split<float>"]);
    assert_eq!(["name", "display_name"].map(|key| column(&run.report["kernels"], key)), [json!(NAMES), readable]);
    assert!(!run.output.stderr.contains("_ZTS"), "{}", run.output.stderr);
    for words in [
        &["report", TRACE, "--all"][..],
        &["memory", TRACE, "--all"],
        &["calls", TRACE, "--name", "clEnqueueND*"],
        &["diff", TRACE, TRACE, "--all"],
        &["replay", TRACE, "--list"],
    ] {
        let text = lab.clscope(words).stdout;
        // Only the command line, which wraps if the program's path is long, and the source have the mangled names.
        let unwrapped = Vec::from_iter(text.split_whitespace()).join(" ");
        let own = unwrapped.replace(&NAMES.join(" "), "").replace("void _ZTS", "");
        assert!(text.contains("Force<true, 1>") && !own.contains("_ZTS"), "{text}");
    }

    assert_eq!(lab.clscope(&["export", TRACE, "--to", "chrome", "-o", "chrome.json"]).status, 0);
    let chrome: Value = serde_json::from_slice(&std::fs::read(lab.path("chrome.json")).unwrap()).unwrap();
    let slices = chrome["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "app::Split<float>");
    assert_eq!(Vec::from_iter(slices.map(|slice| &slice["args"]["mangled_name"])), [NAMES[2]; 3]);

    for name in [NAMES[1], "Force<true, 1>", "Force<*,1>"] {
        let calls = run.calls(&["--kernel", name, "--name", "clEnqueueND*"]);
        let names = Vec::from_iter(calls.iter().map(|call| [&call["kernel"], &call["display_name"]]));
        assert_eq!(names, [[NAMES[1], "Force<true, 1>"]; 2]);
        let lines = lab.clscope(&["lines", TRACE, "--json", "--kernel", name]).json();
        assert_eq!(column(&lines["kernels"], "display_name"), json!(["Force<true, 1>"]));
        assert_eq!(
            lab.clscope(&["builds", TRACE, name, "--json"]).json()["builds"][0]["display_names"][1],
            "Force<true, 1>"
        );
    }
    assert_eq!(replay(&lab, &["--kernel", "app::*"])["kernel"], NAMES[2]);
    let several = lab.clscope(&["replay", TRACE, "--kernel", "Force*"]).stderr;
    assert_contains(&several, &["Several captured kernels fit", "captured: Force<true, 0>"]);
}

#[test]
fn a_capture_is_asked_for_by_the_readable_name() {
    let lab = Lab::new();
    let wanted = ["--capture", "Force<true, 1>", "--capture", "app::Split*:1,3", "--capture", "app::Merge"];
    lab.record_with(&wanted, &command()).assert_problem("not-captured", &["\"app::Merge\"", "app::Split<float>"]);
    let kept = replay(&lab, &["--list"])["captures"].take();
    let kept = kept
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["display_name"].as_str().unwrap(), it["dispatch"]));
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(kept)),
        ["Force<true, 1> 2", "app::Split<float> 1", "app::Split<float> 3"]
    );
}

#[test]
fn long_names_that_differ_in_the_middle_differ_on_a_terminal() {
    let (lab, padding) = (Lab::new().set("COLUMNS", "80"), "6detail".repeat(8));
    let [a, b] = ["A", "B"].map(|stage| format!("_ZTSN3app{padding}6Stage{stage}{padding}4TileE"));
    lab.record(&[program("named"), &a, &b]);
    let text = lab.clscope(&["report", TRACE]).stdout;
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    assert_contains(text.split_once("\nKernels\n").unwrap().1.split("\n\n").next().unwrap(), &["StageA", "StageB"]);
}
