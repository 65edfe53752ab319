//! Iterations, the parts of a run, `--overhead`, and the gate on a loop.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program};

fn record_steps<'a>(lab: &'a Lab, options: &[&str], arguments: [&str; 3]) -> Recorded<'a> {
    lab.record_unnoticed_with(options, &[&[program("stepping")], &arguments[..]].concat())
}

/// Rewrites a JSON file of the trace's launcher, which need not exist.
fn edit(lab: &Lab, name: &str, change: impl FnOnce(&mut Value)) {
    let file = lab.trace_files("manifest.json")[0].with_file_name(name);
    let mut json = fs::read(&file).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
    change(&mut json);
    fs::write(file, json.to_string()).unwrap();
}

#[test]
fn the_summary_and_the_report_lead_with_the_loop() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["60", "2", "0"]);
    assert_eq!(run.report["iterations"]["count"], 60);
    assert_contains(&run.output.stderr, &["60 iterations of 4 commands"]);
    let text = lab.clscope(&["report", TRACE]).stdout;
    assert!(text.find("60 iterations").unwrap() < text.find("Where the time went").unwrap(), "{text}");
}

#[test]
fn a_program_with_no_loop_says_so() {
    let lab = Lab::new();
    assert_eq!(record_steps(&lab, &[], ["1", "1", "0"]).report["iterations"], Value::Null);
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["No loop"]);
    let refused = lab.clscope(&["report", TRACE, "--steady"]);
    assert_eq!(refused.status, 2);
    assert_contains(&refused.stderr, &["has no loop", "--from"]);
}

#[test]
fn a_part_has_only_its_own_commands() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["60", "1", "100"]);
    let report = |options: &[&str]| lab.clscope(&[&["report", TRACE, "--json"], options].concat()).json();
    let (steady, steps) = (report(&["--steady"]), 60 - number(&run.report["iterations"]["warm_up"]));
    assert_eq!([&steady["totals"]["commands"], &steady["wall"]["builds_ns"]], [3 * steps, 0]);
    assert!(!lab.clscope(&["report", TRACE, "--steady"]).stdout.contains("paused"));

    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let [from, to] = [20, 70].map(|at| format!("{}ns", launches[at]["start_ns"]));
    let part = ["--from", &from, "--to", &to];
    assert_eq!(report(&part)["totals"]["dispatches"], 50);
    let compared = lab.clscope(&[&["diff", TRACE, TRACE, "--json"], &part[..]].concat()).json();
    assert_eq!(compared["kernels"][0]["new"]["count"], 25);
    let export = ["export", TRACE, "--to", "csv", "--table", "commands", "-o", "part.csv"];
    assert_eq!(lab.clscope(&[&export, &part[..]].concat()).status, 0);
    assert_eq!(fs::read_to_string(lab.path("part.csv")).unwrap().lines().count(), 1 + 75);

    for (options, cause) in [(["--from=2", "--to=1"], "later than --from"), (["--from=1h", "--all"], "before --from")] {
        let refused = lab.clscope(&[&["report", TRACE], &options[..]].concat());
        assert_eq!(refused.status, 2);
        assert_contains(&refused.stderr, &[cause]);
    }
}

#[test]
fn a_budget_times_whole_iterations_and_marks_the_totals() {
    let lab = Lab::new();
    let run = record_steps(&lab, &["--overhead", "0.1"], ["3000", "1", "0"]);
    assert_eq!((run.total("dispatches"), &run.report["totals"]["estimated"]), (6000, &json!(true)));
    let iterations = &run.report["iterations"];
    assert_eq!([&iterations["count"], &iterations["is_undisturbed"]], [&json!(3000), &json!(true)]);
    assert!(number(&iterations["typical"]["kernels_ns"]) > 0);
    assert_eq!(run.report["overhead"]["slowdown_measured"], true);
    let reads = run.calls(&["--name", "clEnqueueReadBuffer"]);
    assert!(reads.iter().filter(|read| read["command"]["status"] == "skipped").count() > 1500);
    run.assert_problem("estimated-times", &["in bursts"]);
}

#[test]
fn a_costly_driver_draws_a_warning_and_its_cost_is_not_idle_time() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["100", "1", "3000"]);
    let device = &run.report["devices"][0];
    let prices = json!({ "enqueue_ns": 0, "enqueue_with_event_ns": 1e8, "flushed_ns": 0, "reading_ns": 0 });
    edit(&lab, "calibration.json", |all| {
        let [name, platform, driver] = ["name", "platform", "driver"].map(|key| &device[key]);
        *all = json!([{ "device": name, "platform": platform, "driver": driver, "prices": prices }]);
    });
    let priced = lab.clscope(&["report", TRACE, "--json"]).json();
    assert!(priced["overhead"]["slowdown"].as_f64().unwrap() > 1.1 && priced["overhead"]["calibrated"] == true);
    assert!(number(&priced["idle"]["total_ns"]) + 100_000_000 < number(&run.report["idle"]["total_ns"]));
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["warning[overhead]", "--overhead 10"]);
}

#[test]
fn the_gate_judges_steps_and_calls_only_when_asked() {
    let lab = Lab::new();
    for (name, reads, nap) in [("old", "1", "1000"), ("slower", "1", "100000"), ("reading", "50", "1000")] {
        assert_eq!(lab.clscope(&["record", "-o", name, "--", program("stepping"), "24", reads, nap]).status, 0);
    }
    let failed = |new: &str, options: &[&str]| {
        let output = lab.clscope(&[&["diff", "old", new, "--fail-over=10", "--json"], options].concat());
        let regressions = output.json()["gate"]["regressions"].take();
        assert_eq!(output.status, i32::from(regressions != json!([])));
        Vec::from_iter(regressions.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()))
    };
    let has = |names: Vec<String>, name: &str| names.iter().any(|it| it == name);
    assert!(failed("old", &["--gate=iteration,calls"]).is_empty());
    assert!(has(failed("slower", &["--gate=iteration"]), "Iteration") && !has(failed("slower", &[]), "Iteration"));
    let reads = "clEnqueueReadBuffer";
    assert!(has(failed("reading", &["--gate=calls"]), reads) && !has(failed("reading", &[]), reads));
    let step = lab.clscope(&["diff", "old", "reading", "--json"]).json()["iterations"]["commands"][0].take();
    assert_eq!(json!([step["name"], step["old_count"], step["new_count"]]), json!(["read", 1, 50]));

    let lacking = lab.clscope(&["diff", "old", "old", "--fail-over=10", "--gate=ranges"]);
    assert_eq!(lacking.status, 1);
    assert_contains(&lacking.stdout, &["Ranges cannot be judged"]);
}
