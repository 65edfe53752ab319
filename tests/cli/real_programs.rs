//! The counts are for PoCL 3.1, and come from a separate counting layer.

use crate::support::tools::{self, compile, in_repository};
use crate::support::{Lab, TRACE, assert_contains, number};

#[test]
fn clpeak() {
    let (lab, command) = (Lab::new(), [&need!(tools::on_path("clpeak")), "--kernel-latency"]);
    let run = lab.record(&command);
    run.assert_dispatches(20_002);
    assert_eq!(run.total("calls"), 100_056);
    let without_figures = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(without_figures(&run.output.stdout), without_figures(&lab.run(&command).stdout));
}

#[test]
fn clinfo() {
    let lab = Lab::new();
    let run = lab.record(&[&need!(tools::on_path("clinfo"))]);
    assert_eq!((&*run.output.programs_own().stderr, run.output.status, run.alarms()), ("", 0, vec![]));
    assert!(run.count("clGetDeviceInfo") > 50);
}

#[test]
fn clblast() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[need!(compile("programs/gemm.c", "gemm", &["-lclblast", "-lOpenCL"]))]);
    run.assert_dispatches(20);
    // Not the total: how often it asks about the device depends on the processor.
    let counts = ["clSetKernelArg", "clCreateKernel", "clGetMemObjectInfo"].map(|function| run.count(function));
    assert_eq!((&*run.output.stdout, counts), ("256\n", [340, 20, 60]));
}

#[test]
fn debians_pyopencl() {
    need!(tools::file("/usr/lib/python3/dist-packages/pyopencl"));
    Lab::new()
        .record_unnoticed(&["/usr/bin/python3", &in_repository("tests/programs/arrays.py")])
        .assert_dispatches(1000);
}

#[test]
fn pyopencls_wheel() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[&need!(tools::wheel_python()), &in_repository("tests/programs/arrays.py")]);
    run.assert_dispatches(1000);
    assert_contains(run.rows("processes")[0]["loaders"][0]["path"].as_str().unwrap(), &["pyopencl/.libs"]);
}

#[test]
fn opencv() {
    let lab = Lab::new().set("OPENCV_OPENCL_DEVICE", ":CPU:");
    let run = lab.record_unnoticed(&[&need!(tools::wheel_python()), &in_repository("tests/programs/filters.py")]);
    run.assert_dispatches(140);
    assert_eq!(run.count("clEnqueueMapBuffer"), 20);
}

#[test]
fn the_demo_shows_what_it_says() {
    let lab = Lab::new();
    let run = lab.recorded(lab.clscope(&["demo", "-o", TRACE]));
    run.assert_dispatches(2016);
    assert_contains(&run.output.stdout, &["Where the time went", "brighten_by_columns", "GB/s"]);
    assert_contains(&run.output.stdout, &["Advice", "repeated-build: 7 builds repeated", "Could save about"]);
    assert_eq!(run.rows("builds")[0]["count"], 8);
}

/// The share of all kernels' samples that have a line.
fn placed_share(lab: &Lab) -> f64 {
    let lines = lab.clscope(&["lines", TRACE, "--json"]).json();
    let kernels = lines["kernels"].as_array().unwrap();
    let placed: u64 = kernels
        .iter()
        .flat_map(|kernel| kernel["lines"].as_array().unwrap())
        .map(|line| number(&line["samples"]))
        .sum();
    let all: u64 = kernels.iter().map(|kernel| number(&kernel["samples"])).sum();
    assert!(all > 100, "{all}");
    placed as f64 / all as f64
}

#[test]
fn clblasts_samples_have_lines() {
    let lab = Lab::new();
    lab.record_unnoticed_with(
        &["--lines", "--no-savings"],
        &[need!(compile("programs/gemm.c", "gemm", &["-lclblast", "-lOpenCL"])), "512"],
    )
    .assert_dispatches(20);
    assert!(placed_share(&lab) >= 0.9);
}

#[test]
fn opencvs_samples_have_lines_after_a_first_recorded_build() {
    let lab = Lab::new().set("OPENCV_OPENCL_DEVICE", ":CPU:");
    let cache = lab.path("");
    let lab = lab.set("OPENCV_OPENCL_CACHE_DIR", &cache);
    let command = [&*need!(tools::wheel_python()), &in_repository("tests/programs/filters.py")];
    let first = lab.record(&command).output.programs_own();
    let run = lab.record_with(&["--lines", "--no-savings"], &command);
    run.assert_dispatches(140);
    assert!(run.rows("builds").iter().all(|build| build["origin"] == "binary"));
    assert_eq!(run.output.programs_own(), first);
    assert!(placed_share(&lab) >= 0.9);
}
