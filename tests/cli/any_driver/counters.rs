//! `record --counters`, on whatever device there is.

use serde_json::Value;

use super::advice::{found_until_fixed, rules};
use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program, tools};

pub fn known<'a>(lab: &'a Lab, kernel: &str, sizes: [&str; 4]) -> Recorded<'a> {
    let source = tools::in_repository("tests/programs/known-split.cl");
    lab.record_with(&["--counters"], &[&[program("lines"), &source, kernel], &sizes[..]].concat())
}

#[track_caller]
pub fn assert_each_has_a_value_or_a_reason(kernel: &Value) {
    let counters = kernel["counters"].as_object().unwrap();
    assert!(counters.len() >= 9, "{kernel}");
    for (name, value) in counters {
        let found =
            [value.is_null(), kernel["counter_sources"][name].is_null(), kernel["counter_reasons"][name].is_string()];
        assert!(found == [true; 3] || found == [false; 3], "{name}: {kernel}");
    }
}

fn is_cpu(run: &Recorded<'_>) -> bool {
    run.rows("devices")[0]["type"] == "cpu"
}

#[test]
fn a_kernel_with_no_dispatch_of_its_own_is_measured_on_a_replay() {
    let lab = Lab::new();
    // Its only dispatch is captured, and is long enough for a CPU's counters however many cores share it.
    let run = known(&lab, "split", ["1024", "30000", "10000", "1"]);
    let kernel = &run.rows("kernels")[0];
    assert_each_has_a_value_or_a_reason(kernel);
    let name = if is_cpu(&run) { "cpu_ns" } else { "instructions" };
    assert!(number(&kernel["counters"][name]) > 0 && kernel["counter_sources"][name] == "replay", "{kernel}");
    assert_eq!(
        (&kernel["counters"]["global_bytes"], &kernel["counter_sources"]["global_bytes"]),
        (&4096.into(), &"counts".into())
    );
    assert_eq!(number(&kernel["counters"]["float_operations"]) / 1024 / 10, 3 * 40_000 / 10);
    assert!(kernel["roofline"]["peak_bytes_per_second"].as_f64() > Some(1e8), "{kernel}");
    assert!(run.calls(&["--name", "clEnqueueNDRangeKernel"]).iter().all(|call| call["command"]["counters"].is_null()));
    assert!(lab.trace_files(".capture").is_empty());
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["Counters, for a dispatch", "a replay", "Roofline"]);
}

#[test]
fn a_long_dispatch_has_counters_of_its_own_unless_it_was_captured() {
    let lab = Lab::new();
    let on_cpu = is_cpu(&lab.record(&[program("launches"), "1"]));
    // One work-item takes as long on a runtime that vectorises as on one that does not.
    let (kernel, sizes) =
        if on_cpu { ("split", ["1", "40000000", "0", "3"]) } else { ("mixed", ["4194304", "1000", "0", "3"]) };
    let run = known(&lab, kernel, sizes);
    if on_cpu && run.problem("no-counters").is_some() {
        skip!("perf events are forbidden here");
    }
    let (kernel, name) = (&run.rows("kernels")[0], if on_cpu { "cpu_ns" } else { "instructions" });
    assert_each_has_a_value_or_a_reason(kernel);
    assert_eq!(kernel["counter_sources"][name], "live", "{}", run.output.stderr);
    let own: Vec<_> = run
        .calls(&["--name", "clEnqueueNDRangeKernel"])
        .iter()
        .map(|call| call["command"]["counters"][name].as_u64())
        .collect();
    assert_eq!(own, [None, None, Some(number(&kernel["counters"][name]))]);
    assert!(own[2] > Some(0));
}

#[test]
fn a_gpus_collector_keeps_up_with_a_long_run_or_says_what_it_lost() {
    let lab = Lab::new();
    if is_cpu(&lab.record(&[program("launches"), "1"])) {
        skip!("this device is a CPU");
    }
    let run = known(&lab, "mixed", ["4194304", "1000", "0", "-3000"]);
    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let counts =
        Vec::from_iter(launches.iter().filter_map(|call| call["command"]["counters"]["instructions"].as_u64()));
    let (without, least) = (launches.len() - counts.len(), counts.iter().min().unwrap());
    eprintln!("{without} of {} dispatches have no counters", launches.len());
    // Launches 1, 2, 4, 8, 64, 512 and 4,096 are captured.
    assert!(without <= 7 || run.output.stderr.contains("fell behind"), "{}", run.output.stderr);
    assert!(counts.iter().all(|count| count - least <= least / 10), "{counts:?}");
}

#[test]
fn uncoalesced_access_and_divergence_name_their_lines() {
    let lab = Lab::new();
    if is_cpu(&lab.record(&[program("launches"), "1"])) {
        skip!("this device is a CPU");
    }
    for (case, rule) in [("uncoalesced_access", "uncoalesced-access"), ("divergence", "divergence")] {
        assert!(
            found_until_fixed(case, rule, |command| lab.record_with(&["--counters"], command))["place"]["line"]
                .is_u64()
        );
        assert!(found_until_fixed(case, rule, |command| lab.record_with(&["--lines"], command))["saving_ns"].is_u64());
    }
}

#[test]
fn a_well_written_program_gets_no_advice_from_its_counters() {
    let lab = Lab::new();
    assert_eq!(
        rules(&lab.record_with(&["--counters"], &[program("advice"), "well_written", "fixed"])),
        [] as [&str; 0]
    );
}
