//! Counters that cannot be had, and the advice that takes a GPU's counts.

use std::fs;

use serde_json::Value;

use crate::any_driver::advice::{found_until_fixed, rules};
use crate::any_driver::counters::{assert_each_has_a_value_or_a_reason, known};
use crate::faulty_drivers::record_with;
use crate::support::{Lab, assert_contains, mock, number, program};

#[test]
fn without_perf_events_a_replay_gives_cpu_time() {
    let lab = Lab::new().without_perf();
    let run = known(&lab, "split", ["1024", "30000", "0", "3"]);
    run.assert_problem("no-counters", &["perf events are forbidden"]);
    let kernel = &run.rows("kernels")[0];
    assert_each_has_a_value_or_a_reason(kernel);
    assert!(number(&kernel["counters"]["cpu_ns"]) > 0 && kernel["counters"]["cycles"].is_null(), "{kernel}");
}

#[test]
fn a_cpus_kernel_that_is_mostly_its_launch_has_only_counts() {
    let lab = Lab::new();
    let run = lab.record_with(&["--counters"], &[program("launches"), "1"]);
    let kernel = &run.rows("kernels")[0];
    assert_each_has_a_value_or_a_reason(kernel);
    assert_contains(kernel["counter_reasons"]["cores_busy"].as_str().unwrap(), &["too brief"]);
    assert_eq!(kernel["counters"]["global_bytes"], 64 * 8);
}

#[test]
fn another_vendors_gpu_has_only_counts_and_says_why() {
    let lab = Lab::new();
    let run = record_with(&lab, "gpu", &["--counters"], &[program("launches"), "3"]);
    let kernel = &run.rows("kernels")[0];
    assert_each_has_a_value_or_a_reason(kernel);
    assert_contains(
        kernel["counter_reasons"]["dram_read_bytes"].as_str().unwrap(),
        &["only of CPUs and of NVIDIA's GPUs"],
    );
    assert_eq!(kernel["counters"]["global_bytes"], 64 * 8);
}

#[test]
fn a_cupti_that_cannot_serve_is_refused_by_its_version() {
    let lab = Lab::new();
    for (flag, words) in [
        ("-DVERSION=23", "reading its counters needs CUPTI 12.6, and this is 12.5"),
        ("-DVERSION=17", "is CUPTI 11.7 or earlier"),
        ("-DVERSION=140000", "is CUPTI 14.0"),
        ("-DSTATUS=999", "cuptiGetVersion gave 999"),
    ] {
        let cupti = mock("cupti", &["-DINITIALIZE=raise(SIGSEGV)", flag]);
        let run = record_with(&lab, "nvidia-platform", &["--counters", "--cupti", cupti], &[program("launches"), "1"]);
        run.assert_problem("no-counters", &["No dispatch has counters of its own", words]);
    }
}

#[test]
fn a_kernel_from_an_unknown_binary_has_no_counts_and_says_why() {
    let (lab, command) = crate::any_driver::binaries::unknown_binary();
    let lab = lab.set("ROUNDS", "100000");
    let run = lab.record_with(&["--counters"], &command);
    let kernel = &run.rows("kernels")[0];
    assert_contains(kernel["counter_reasons"]["operations"].as_str().unwrap(), &["loaded from a binary"]);
    assert!(kernel["roofline"].is_null() && kernel["counters"]["cpu_ns"].is_u64(), "{kernel}");
}

#[test]
fn a_gpus_lines_get_advice() {
    let lab = Lab::new();
    let cache = lab.path("cache");
    // The replays must see a GPU too.
    let lab = lab.set("XDG_CACHE_HOME", &cache).set("FAULT", "gpu").set("OPENCL_LAYERS", mock("layer", &[]));
    let record = |command: &[&str]| record_with(&lab, "gpu", &["--counters"], command);
    let text = |finding: Value| {
        let kernels = include_str!("../programs/advice.h").lines().skip_while(|line| !line.contains("KERNELS ="));
        kernels.take(number(&finding["place"]["line"]) as usize + 1).last().unwrap()
    };
    assert_contains(text(found_until_fixed("uncoalesced_access", "uncoalesced-access", record)), &["in_order ? i"]);
    assert_contains(text(found_until_fixed("divergence", "divergence", record)), &["for (int i = 0; i < 1000"]);

    // Only the benchmark's verdict makes a device slow at doubles.
    let weights = fs::read_dir(format!("{cache}/clscope")).unwrap().map(|entry| entry.unwrap().path());
    let weights = weights.into_iter().find(|path| path.to_string_lossy().contains("weights-")).unwrap();
    let make_doubles_cost = |times: f64| {
        let mut measured: Value = serde_json::from_slice(&fs::read(&weights).unwrap()).unwrap();
        measured["double_arithmetic"] = (measured["arithmetic"].as_f64().unwrap() * times).into();
        fs::write(&weights, measured.to_string()).unwrap();
    };
    make_doubles_cost(2.0);
    assert!(!rules(&record(&[program("advice"), "double_precision", "faulty"])).contains(&"double-precision"));
    make_doubles_cost(64.0);
    assert_contains(text(found_until_fixed("double_precision", "double-precision", record)), &["x * 0.3 + 1"]);
}
