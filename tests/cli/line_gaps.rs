//! A kernel with no line costs keeps its total, and a problem says why.

use crate::faulty_drivers::record_with;
use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program, tools};

#[track_caller]
fn assert_only_total(run: &Recorded<'_>, code: &str, parts: &[&str]) {
    run.assert_problem(code, parts);
    let kernel = run.hottest_kernel();
    assert!(number(&kernel["total_ns"]) > 0 && kernel["problems"][0]["code"] == code, "{kernel}");
    assert_eq!(kernel["lines"].as_array().unwrap().len(), 0);
}

#[test]
fn a_trace_recorded_without_lines_says_so() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "1"]);
    for command in ["lines", "hotspots"] {
        let output = lab.clscope(&[command, TRACE]);
        assert_eq!(output.status, 1);
        assert_contains(&output.stderr, &["lines-not-recorded", "without --lines"]);
        assert_eq!(lab.clscope(&[command, TRACE, "--json"]).json()["problems"][0]["code"], "lines-not-recorded");
    }
}

#[test]
fn an_unknown_kernel_or_a_damaged_profile_is_an_error() {
    let lab = Lab::new();
    lab.record_with(&["--lines"], &[program("launches"), "1"]);
    assert_contains(&lab.clscope(&["lines", TRACE, "--kernel", "ad"]).stderr, &["no kernel named \"ad\"", "add"]);
    std::fs::write(&lab.trace_files("profile.json")[0], "{\"kernels\": [").unwrap();
    assert_contains(&lab.clscope(&["lines", TRACE]).stderr, &["trace-damaged", "profile.json"]);
}

#[test]
fn a_kernel_from_a_binary() {
    let lab = Lab::new();
    let run = lab.record_with(&["--lines"], &[program("builds"), "from_binary"]);
    assert_only_total(&run, "no-kernel-source", &["PYOPENCL_NO_CACHE", "OPENCV_OPENCL_CACHE_ENABLE", "hashcat"]);
}

#[test]
fn a_built_in_kernel() {
    let lab = Lab::new();
    assert_only_total(
        &record_with(&lab, "none", &["--lines"], &[program("builds"), "built_in"]),
        "no-kernel-source",
        &["built into the driver"],
    );
}

#[test]
fn a_build_that_fails_with_our_option_is_made_as_asked() {
    let lab = Lab::new();
    let run = record_with(&lab, "no-line-tables", &["--lines"], &[program("launches"), "3"]);
    assert_only_total(&run, "no-line-table", &["built as the program asked"]);
    assert_eq!((&*run.output.stdout, run.alarms()), ("3\n", vec!["no-line-table"]));
}

#[test]
fn a_device_that_is_not_a_cpu() {
    let lab = Lab::new();
    assert_only_total(
        &record_with(&lab, "gpu", &["--lines"], &[program("launches"), "3"]),
        "no-line-method",
        &["only on CPU runtimes"],
    );
}

#[test]
fn an_unknown_runtime() {
    let lab = Lab::new().drivers(&[&need!(tools::file("/usr/lib/oclgrind/liboclgrind-rt-icd.so"))]);
    assert_only_total(
        &lab.record_unnoticed_with(&["--lines"], &[program("launches"), "3"]),
        "unknown-runtime",
        &["Oclgrind"],
    );
}

#[test]
fn the_programs_own_hot_function_is_named() {
    let lab = Lab::new();
    let run = lab.record_with(&["--lines"], &[program("process"), "own_threads"]);
    if run.rows("problems").iter().any(|problem| problem["code"] == "sampled-by-timers") {
        skip!("perf events are forbidden here");
    }
    let own = run.rows("hotspots").iter().find(|part| part["part"] == "program").unwrap();
    assert_eq!(own["functions"][0]["name"], "work_and_sleep");
}
