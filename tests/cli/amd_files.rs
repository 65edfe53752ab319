//! AMD's files, read by the commands that read traces.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::tools::in_repository;
use crate::support::*;

fn sample(ending: &str) -> String {
    in_repository(&format!("crates/codexl/tests/files/run.{ending}"))
}

fn report(lab: &Lab, file: &str) -> Value {
    lab.clscope(&["report", file, "--json"]).json()
}

macro_rules! amds_folder {
    () => {
        match std::env::var("CLSCOPE_TEST_AMD_FILES") {
            Ok(folder) => folder,
            Err(_) => skip!("CLSCOPE_TEST_AMD_FILES names no folder"),
        }
    };
}

#[test]
fn amds_own_files_give_the_figures_that_were_worked_out_apart() {
    let (folder, lab) = (amds_folder!(), Lab::new());
    for (name, dispatches, kernel_ns, calls, bytes) in [
        ("stream-2010-spmv.csv", 10, 189_884_840_u64, None, 51_271_500),
        ("app25-barts-kv1.atp", 8, 745_362_556, Some(2_006_492), 65_092_624),
        ("app25-barts-kv1.csv", 8, 713_377_220, None, 0),
        ("app25-tahiti-kv5.atp", 8, 99_999, Some(6856), 65_092_624),
        ("app25-tahiti-waits.atp", 8, 141_333, Some(446), 1600),
        ("app25-cpu-kv2.csv", 8, 77_061_400, None, 0),
        ("app25-cpu-concatenated.csv", 56, 815_159_390, None, 0),
        ("rcp52-hawaii-one-row.csv", 1, 2_116_488_150, None, 0),
        ("rcp52-hawaii-prune.csv", 44, 36_673_072_740, None, 0),
        ("rcp52-dim39.csv", 3, 51_058_927_990, None, 0),
    ] {
        let report = report(&lab, &format!("{folder}/{name}"));
        let moved: u64 = report["transfers"].as_array().unwrap().iter().map(|row| number(&row["bytes"])).sum();
        let totals = ["dispatches", "kernel_ns", "calls"].map(|key| report["totals"][key].as_u64());
        assert_eq!((totals, moved), ([Some(dispatches), Some(kernel_ns), calls], bytes), "{name}");
        assert!(report["problems"].as_array().unwrap().iter().all(|problem| problem["severity"] == "note"), "{name}");
    }
    let marked = report(&lab, &format!("{folder}/app25-barts-kv1.clperfmarker"));
    assert_eq!(
        (&marked["ranges"][0]["name"], &marked["ranges"][0]["total_ns"]),
        (&json!("KernelProfiler"), &json!(1_754_279_843))
    );
    let kernel = report(&lab, &format!("{folder}/app25-tahiti-kv5.occupancy"))["kernels"][0].take();
    let used = ["vector_registers", "scalar_registers", "local_bytes"].map(|key| number(&kernel["resources"][key]));
    assert_eq!((&kernel["occupancy"], used), (&json!(0.525), [11, 28, 1544]));
}

#[test]
fn the_pages_of_amds_own_traces_say_what_amds_said() {
    let (folder, lab) = (amds_folder!(), Lab::new());
    for (name, kernel_ms, waits) in [("app25-barts-kv1", "745.36256", 18), ("app25-tahiti-kv5", "0.10000", 17)] {
        assert_eq!(lab.clscope(&["sprofile", "-T", "-a", &format!("{folder}/{name}.atp"), "-o", "old"]).status, 0);
        let page = |name: &str| fs::read_to_string(lab.path(&format!("old.CL{name}.html"))).unwrap();
        assert_contains(&page("KernelSummary"), &[kernel_ms]);
        let found = ["Memory leak detected", "Redundant synchronization"]
            .map(|words| page("BestPractices").matches(words).count());
        assert_eq!(found, [9, waits]);
    }
}

#[test]
fn what_a_table_lacks_is_null() {
    let lab = Lab::new();
    let report = report(&lab, &lab.write("alone.occupancy", fs::read(sample("occupancy")).unwrap()));
    for pointer in
        ["/totals/calls", "/totals/kernel_ns", "/totals/busy_ns", "/wall", "/memory/peak_bytes", "/kernels/0/total_ns"]
    {
        assert_eq!(report.pointer(pointer), Some(&Value::Null), "{pointer}");
    }
    assert_eq!((&report["totals"]["dispatches"], &report["kernels"][0]["occupancy"]), (&json!(3), &json!(0.2)));

    let listed = lab.clscope(&["calls", &sample("csv"), "--json", "--limit", "1"]);
    assert_eq!(
        (&listed.json()["end_ns"], &listed.json()["command"]["counters"]["FetchSize"]),
        (&Value::Null, &json!(1016.5))
    );
    assert_contains(&listed.stderr, &["note[imported]", "no start times"]);
}

#[test]
fn every_command_that_reads_a_trace_reads_them() {
    let lab = Lab::new();
    for file in ["atp", "csv", "occupancy", "amdtperfmarker"].map(sample) {
        assert_contains(&lab.clscope(&["report", &file]).stdout, &["blur", "FetchSize", "20.0%"]);
        assert_contains(&lab.clscope(&["calls", &file]).stdout, &["[blur]"]);
        assert_contains(&lab.clscope(&["lines", &file, "--json"]).stdout, &["AMD's files have no line costs"]);
        for format in ["html", "chrome", "perfetto", "csv", "atp"] {
            assert_eq!(lab.clscope(&["export", &file, "--to", format, "-o", format]).status, 0, "{file} {format}");
        }
        assert_contains(&fs::read_to_string(lab.path("csv/commands.csv")).unwrap(), &["blur"]);
    }
    let limited = lab.clscope(&["report", &sample("atp"), "--range", "first pass", "--json"]).json();
    assert_eq!(limited["totals"]["kernel_ns"], 40_000);
}

#[test]
fn a_comparison_leaves_out_what_a_table_lacks() {
    let lab = Lab::new();
    let compared = lab.clscope(&["diff", &sample("csv"), &sample("atp"), "--json"]).json();
    let figure = |name: &str| compared["totals"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    assert_eq!([&figure("Kernel time")["old"], &figure("Kernel time")["new"]].map(number), [1_250_159_700, 75_000]);
    assert!(["Wall time", "Calls", "Transferred"].iter().all(|name| figure(name)["old"].is_null()));
    assert_eq!((compared["kernels"].as_array().unwrap().len(), &compared["calls"]), (2, &json!([])));
}

#[test]
fn an_export_reads_back_to_the_same_totals() {
    let lab = Lab::new();
    for (options, command) in [
        (&[][..], &[program("launches"), "30000", "poll"][..]),
        (&[], &[program("launches"), "3", "none", "kill"]),
        (&[], &[program("launches"), "3", "callback", "exec"]),
        (&["--exclude", "clEnqueue*,clCreate*"], &[program("launches"), "3"]),
        (&[], &[program("markers"), "frames"]),
        (&[], &[program("markers"), "windows"]),
        (&[], &[program("mistakes"), "null_source"]),
        (&[], &[clscope(), "internal", "demo"]),
    ] {
        let recorded = lab.record_with(options, command).report;
        assert_eq!(lab.clscope(&["export", TRACE, "--to", "atp", "-o", "run.atp"]).status, 0);
        let read = report(&lab, "run.atp");
        // With no timed dispatch, a recording has a kernel time of 0, and a file has none.
        let figures = |report: &Value| {
            let totals = ["calls", "commands", "dispatches", "kernel_ns", "untimed"]
                .map(|key| report["totals"][key].as_u64().unwrap_or(0));
            json!([
                totals,
                report["transfers"],
                report["calls"],
                report["run"]["processes"],
                report["memory"]["peak_bytes"]
            ])
        };
        assert_eq!(figures(&read), figures(&recorded), "{command:?}");
        let [before, after] = [&recorded, &read].map(|report| number(&report["totals"]["busy_ns"]));
        assert!(before.abs_diff(after) <= before / 50, "{before} {after} {command:?}");
    }
}

#[test]
fn a_failed_export_leaves_the_earlier_file() {
    let lab = Lab::new();
    lab.record(&["true"]);
    let earlier = lab.write("out/run.atp", "earlier");
    assert_eq!(lab.clscope(&["export", TRACE, "--to", "atp", "-o", &earlier]).status, 2);
    assert_eq!(
        (&*fs::read_to_string(earlier).unwrap(), fs::read_dir(lab.path("out")).unwrap().count()),
        ("earlier", 1)
    );
}

#[test]
fn files_saved_on_windows_give_the_same_figures() {
    let lab = Lab::new();
    for ending in ["atp", "csv"] {
        let text = format!("\u{feff}{}", fs::read_to_string(sample(ending)).unwrap().replace('\n', "\r\n"));
        let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [lab.write(&format!("{ending}/narrow.txt"), text), lab.write(&format!("{ending}/wide.txt"), wide)] {
            assert_eq!(report(&lab, &file)["totals"], report(&lab, &sample(ending))["totals"]);
        }
    }
}

#[test]
fn a_file_past_its_limit_is_refused() {
    let lab = Lab::new();
    for (name, mebibytes) in [("large.atp", 2048), ("large.csv", 256)] {
        File::create(lab.path(name)).unwrap().set_len((mebibytes << 20) + 1).unwrap();
        let output = lab.clscope(&["report", name]);
        assert_eq!(output.status, 2);
        assert_contains(&output.stderr, &[&format!("limit of {mebibytes} MiB")]);
    }
}
