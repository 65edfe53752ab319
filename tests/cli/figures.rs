//! A figure that is sampled, estimated or unknown says so in JSON, in text and in Markdown.

use serde_json::{Value, json};

use crate::support::tools::in_repository;
use crate::support::{Lab, assert_contains, number};

fn stored(name: &str) -> String {
    in_repository(&format!("tests/answers/traces/{name}.clscope"))
}

fn text(arguments: &[&str]) -> String {
    let output = Lab::new().clscope(arguments);
    assert_eq!(output.status, 0, "{output:?}");
    output.stdout
}

fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&text(&[arguments, &["--json"]].concat())).unwrap()
}

fn basis<'a>(row: &'a Value, key: &str) -> &'a str {
    row["figures"][key]["basis"].as_str().unwrap_or_else(|| panic!("{key} has no basis in {row}"))
}

fn line_with<'a>(text: &'a str, part: &str) -> &'a str {
    text.lines().find(|line| line.contains(part)).unwrap_or_else(|| panic!("{part:?} is not in:\n{text}"))
}

/// Checks that each entry of each `figures` agrees with the key that it is for, and counts the entries.
fn agreeing_figures(json: &Value) -> usize {
    match json {
        Value::Array(items) => items.iter().map(agreeing_figures).sum(),
        Value::Object(fields) => {
            let figures = fields.get("figures").and_then(Value::as_object).cloned().unwrap_or_default();
            for (key, figure) in &figures {
                assert_eq!(fields[key].is_null(), figure["basis"] == "unknown", "{key}: {figure}");
                assert_eq!(figure["reason"].is_string(), figure["basis"] == "unknown", "{key}: {figure}");
                assert!(figure.get("value").is_none_or(|value| *value == fields[key]), "{key}: {figure}");
            }
            figures.len() + fields.values().map(agreeing_figures).sum::<usize>()
        }
        _ => 0,
    }
}

#[test]
fn each_marked_figure_has_its_keys_value_or_a_reason() {
    let traces = ["advice", "failures", "paused", "ranks", "sampled"].map(stored);
    let files = ["atp", "csv", "occupancy"].map(|ending| format!("crates/codexl/tests/files/run.{ending}"));
    for trace in traces.into_iter().chain(files.map(|file| in_repository(&file))) {
        assert!(agreeing_figures(&json(&["report", &trace])) > 15, "{trace}");
    }
}

#[test]
fn launch_sampling_marks_totals_as_estimates_and_medians_as_sampled() {
    let trace = &stored("sampled");
    let report = json(&["report", trace]);
    let busy = report["kernels"].as_array().unwrap().iter().find(|row| row["name"] == "busy").unwrap();
    assert_eq!(["total_ns", "share", "median_ns"].map(|key| basis(busy, key)), ["estimated", "estimated", "sampled"]);
    let error = number(&busy["error_ns"]) as f64 / number(&busy["total_ns"]) as f64;
    assert!((busy["figures"]["total_ns"]["error"].as_f64().unwrap() - error).abs() < 1e-9);
    assert_eq!(["kernels_ns", "builds_ns"].map(|key| &report["wall_figures"][key]["basis"]), ["estimated", "measured"]);
    assert_eq!([basis(&report["totals"], "busy_ns"), basis(&report, "critical_path")], ["estimated", "unknown"]);

    let shown = text(&["report", trace]);
    assert_contains(line_with(&shown, "untimed)"), &["~", "±"]);
    assert_contains(line_with(&shown, "a kernel was running"), &["~"]);
    assert_contains(&shown, &["was busy for about", "Sampled: median, p95."]);

    let compared = json(&["diff", &stored("advice"), trace]);
    let kernel_time = compared["totals"].as_array().unwrap().iter().find(|row| row["name"] == "Kernel time").unwrap();
    assert_eq!(["old", "new"].map(|side| basis(kernel_time, side)), ["measured", "estimated"]);
    let markdown = text(&["diff", &stored("advice"), trace, "--markdown"]);
    assert_eq!(line_with(&markdown, "| Kernel time").matches(r"\~").count(), 1);
    assert_contains(&markdown, &["Sampled: new typical kernel time.", "Sampled: new each."]);
}

#[test]
fn a_full_recording_estimates_only_savings_and_its_own_cost() {
    let trace = &stored("advice");
    let report = json(&["report", trace]);
    assert_eq!([basis(&report["totals"], "kernel_ns"), basis(&report["kernels"][0], "p95_ns")], ["measured"; 2]);
    assert_eq!([basis(&report["advice"][0], "saving_ns"), basis(&report["overhead"], "total_ns")], ["estimated"; 2]);
    let shown = text(&["report", trace]);
    assert_contains(&shown, &["Could save about", "estimated at about"]);
    assert!(!shown.contains('~') && !shown.contains("Sampled"), "{shown}");
}

#[test]
fn an_unknown_figure_has_its_reason_once() {
    // A copy, since the files beside the original would be read with it.
    let (lab, table) = (Lab::new(), std::fs::read(in_repository("crates/codexl/tests/files/run.occupancy")).unwrap());
    let file = &lab.write("alone.occupancy", table);
    assert_eq!(json(&["report", file])["totals"]["figures"]["calls"]["reason"], "The imported file has no calls.");
    assert_contains(&text(&["report", file]), &["Unknown (total, share, median, p95): None of"]);
    assert_contains(&text(&["memory", file]), &["shows no memory object", "Only an .atp file"]);

    let (trace, reason) = (&stored("paused"), "Releases and uses went unseen while the recording was paused.");
    assert_eq!(json(&["report", trace])["memory"]["figures"]["leaked_bytes"]["reason"], reason);
    assert_eq!(text(&["report", trace]).matches(reason).count(), 1);
}

#[test]
fn line_costs_are_sampled_or_estimated_by_their_method() {
    let (sampled, counted) = (&stored("samples"), &stored("captures"));
    let share = |trace| json(&["lines", trace])["kernels"][0]["bases"]["share"].take();
    assert_eq!(share(sampled), json!({ "basis": "sampled" }));
    assert_eq!(share(counted), json!({ "basis": "estimated", "error": null }));
    assert_contains(&text(&["lines", sampled]), &["Sampled: share, time"]);
    let shown = text(&["lines", counted]);
    assert_eq!(line_with(&shown, "function mixed").matches('~').count(), 4, "{shown}");
}
