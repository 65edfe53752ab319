//! `clscope diff`. Changes here are a hundredfold or exact; `benches/diff.py` measures fine ones.

use serde_json::{Value, json};

use crate::support::{Lab, Output, assert_contains, number, program, tools};

const OLD: &str = "\
__kernel void work(__global float *out, __global int *next, int n1, int n2) {
    float a = get_global_id(0), b = a;
    for (int i = 0; i < n1; i++) a = a * a * 0.5f + 0.25f;
    b = b * 3 + 1;
    out[get_global_id(0)] = a + b;
}
";

fn slower() -> String {
    format!("// Two more lines.\n\n{}", OLD.replace("i < n1", "i < n1 * 300").replace("    b = b * 3 + 1;\n", ""))
}

/// Runs the kernel `work`, or whatever the source calls it, on one work-group.
fn record(lab: &Lab, trace: &str, options: &[&str], source: &str, launches: &str) {
    let name = source.split_once("void ").unwrap().1.split_once('(').unwrap().0;
    let command = [program("lines"), &lab.write("k.cl", source), name, "1", "20000", "0", launches];
    let output = lab.clscope(&[&["record", "-o", trace], options, &["--"], &command].concat());
    assert_eq!(output.status, 0, "{output:?}");
}

fn diff(lab: &Lab, words: &str) -> Output {
    lab.clscope(&Vec::from_iter(["diff"].into_iter().chain(words.split(' '))))
}

#[track_caller]
fn row<'a>(rows: &'a Value, name: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name}: {rows}"))
}

#[test]
fn a_slower_kernel_fails_the_limit_and_its_line_is_found_through_the_edit() {
    let lab = Lab::new();
    record(&lab, "old", &["--lines=counts", "--no-savings"], OLD, "20");
    record(&lab, "new", &["--lines=counts", "--no-savings"], &slower(), "20");
    let statuses = ["old new", "old new --fail-over 10", "new old --fail-over 10", "old new --fail-over 1e9"];
    assert_eq!(statuses.map(|words| diff(&lab, words).status), [0, 1, 0, 0]);
    assert_contains(
        &diff(&lab, "old new --fail-over 10%").stdout,
        &["Failed: 2 regressions over 10%.", "Kernel work: "],
    );

    let answer = diff(&lab, "old new --json --fail-over 10").json();
    let (kernel, line) = (&answer["kernels"][0], &answer["lines"][0]);
    assert_eq!(answer["kernels"].as_array().unwrap().len(), 1);
    assert_eq!((&kernel["typical_ns"]["verdict"], &kernel["remarks"]), (&json!("worse"), &json!(["other build"])));
    let reported = &lab.clscope(&["report", "new", "--json"]).json()["kernels"][0];
    assert_eq!(
        [&kernel["typical_ns"]["new"], &kernel["new"]["total_ns"]],
        [&reported["median_ns"], &reported["total_ns"]]
    );
    assert_eq!([&line["old"]["line"], &line["new"]["line"]].map(number), [3, 5]);
    assert_eq!((&line["time_ns"]["verdict"], &line["estimated"]), (&json!("worse"), &json!(true)));
    let mut removed = answer["lines"].as_array().unwrap().iter().filter(|line| line["time_ns"]["verdict"] == "removed");
    assert_eq!((removed.next().map(|line| number(&line["old"]["line"])), removed.next()), (Some(4), None));
}

#[test]
fn a_trace_does_not_differ_from_itself() {
    let (lab, trace) = (Lab::new(), tools::in_repository("tests/traces/v1-lines.clscope"));
    let output = lab.clscope(&["diff", &trace, &trace, "--fail-over", "0", "--json"]);
    let answer = output.json();
    assert_eq!((output.status, &answer["gate"]["inconclusive"]), (0, &json!([])));
    for (table, time) in
        [("kernels", "typical_ns"), ("transfers", "typical_ns"), ("calls", "typical_ns"), ("lines", "time_ns")]
    {
        let rows = answer[table].as_array().unwrap();
        assert!(!rows.is_empty() && rows.iter().all(|row| row[time]["verdict"] == "same"), "{table}: {rows:?}");
    }
}

#[test]
fn a_renamed_kernel_is_still_held_to_the_total() {
    let lab = Lab::new();
    record(&lab, "old", &[], OLD, "20");
    record(&lab, "new", &[], &slower().replace("work", "toil"), "20");
    let answer = diff(&lab, "old new --fail-over 10 --json").json();
    let verdicts = ["work", "toil"].map(|name| &row(&answer["kernels"], name)["typical_ns"]["verdict"]);
    assert_eq!(verdicts, ["removed", "added"]);
    assert_eq!(answer["gate"]["regressions"][0]["name"], "Typical kernel time");
    assert_contains(&answer["notes"].to_string(), &["recorded with --lines"]);
    assert_contains(&diff(&lab, "old new --old-rerun new").stderr, &["new is not a rerun of old"]);
}

#[test]
fn the_best_of_the_reruns_is_taken() {
    let lab = Lab::new();
    let file = lab.write("k.cl", OLD);
    for (trace, steps) in [("quick", "1000"), ("disturbed", "3000000")] {
        lab.clscope(&["record", "-o", trace, "--", program("lines"), &file, "work", "1", steps, "0", "20"]);
    }
    let statuses = ["quick disturbed --fail-over 10", "quick disturbed --fail-over 10 --new-rerun quick"];
    assert_eq!(statuses.map(|words| diff(&lab, words).status), [1, 0]);
}

#[test]
fn a_kernel_with_the_same_arguments_is_told_from_one_with_others() {
    let lab = Lab::new();
    let file = lab.write("k.cl", OLD);
    for (trace, steps) in [("old", "20000"), ("again", "20000"), ("longer", "26000")] {
        lab.clscope(&["record", "-o", trace, "--", program("lines"), &file, "work", "1", steps, "0", "20"]);
    }
    let kernel = |words: &str| diff(&lab, &format!("{words} --json")).json()["kernels"][0].take();
    for limit in ["", " --steady"] {
        let remarks = ["old again", "old longer"].map(|words| kernel(&format!("{words}{limit}"))["remarks"].take());
        assert_eq!(remarks, [json!([]), json!(["other arguments"])], "{limit}");
    }
    let least_noise = if std::thread::available_parallelism().unwrap().get() > 1 { 0.999 } else { 0.02 };
    let time = kernel("old again")["typical_ns"].take();
    let [old, new] = ["old", "new"].map(|side| number(&time[side]) as f64);
    assert!(time["noise"].as_f64().unwrap() * old >= least_noise * old.min(new), "{time}");
}

#[test]
fn memory_and_bytes_are_exact() {
    let lab = Lab::new();
    lab.clscope(&["record", "-o", "old", "--", program("launches"), "1"]);
    lab.clscope(&["record", "-o", "new", "--", program("queues"), "transfers"]);
    let answer = diff(&lab, "old new --fail-over 10 --json").json();
    let peak = row(&answer["gate"]["regressions"], "Peak memory");
    assert_eq!([&peak["old"], &peak["new"]].map(number), [256, 4096 + 8192 + 512]);
    let read = row(&answer["transfers"], "read");
    assert_eq!([&read["old"]["bytes"], &read["new"]["bytes"]].map(number), [4, 128]);
    assert_eq!(row(&answer["calls"], "clEnqueueFillBuffer")["old"], Value::Null);
    assert_eq!(answer["gate"]["obstacles"], json!(["The new run has no timed dispatch."]));
}

#[test]
fn a_range_limits_both_runs() {
    let lab = Lab::new();
    lab.clscope(&["record", "-o", "run", "--", program("markers"), "frames"]);
    let answer = diff(&lab, "run run --range inner --json").json();
    assert_eq!(["old", "new"].map(|side| number(&answer["kernels"][0][side]["count"])), [8, 8]);
}

#[test]
fn a_run_that_crashed_does_not_pass() {
    let lab = Lab::new();
    lab.clscope(&["record", "-o", "old", "--", program("launches"), "100"]);
    lab.clscope(&["record", "-o", "new", "--", program("launches"), "1", "read", "abort"]);
    let output = diff(&lab, "old new --fail-over 1e9");
    assert_eq!(output.status, 1);
    assert_contains(&output.stdout, &["The new run was killed by SIGABRT", "[crashed]"]);
}

#[test]
fn bad_input_is_not_a_regression() {
    let (lab, trace) = (Lab::new(), tools::in_repository("tests/traces/v1.clscope"));
    for (words, reason) in [
        (["absent", "--fail-over=5"], "absent"),
        ([&trace, "--fail-over=-5"], "from 0 up"),
        ([&trace, "--fail-over=NaN"], "from 0 up"),
    ] {
        let output = lab.clscope(&["diff", &trace, words[0], words[1]]);
        assert_eq!((output.status, output.stderr.contains(reason)), (2, true), "{output:?}");
    }
}

#[test]
fn text_from_a_trace_stays_text_in_markdown() {
    let (cmark, lab) = (need!(tools::on_path("cmark-gfm")), Lab::new());
    let source = OLD.replace("b = b * 3 + 1;", "b = b * (n1 || n2); // ` <img src=x> \\| [a](b) *c* \x1b[2J");
    record(&lab, "<b>`@new", &["--lines=counts", "--no-savings"], &source, "5");
    let markdown = diff(&lab, "<b>`@new <b>`@new --markdown --all --fail-over 5").stdout;
    let html =
        lab.run(&[&cmark, "--unsafe", "-e", "table", "-e", "strikethrough", &lab.write("diff.md", markdown)]).stdout;
    assert_contains(
        &html,
        &[
            "<h3><code>&lt;b&gt;`@new → &lt;b&gt;`@new</code></h3>",
            r"<td><code>b = b * (n1 || n2); // ` &lt;img src=x&gt; \| [a](b) *c* \u{1b}[2J</code></td>",
            "<strong>Passed: no regression over 5%.</strong>",
        ],
    );
    assert!(!html.contains("<del>"));
}
