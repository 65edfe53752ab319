//! Every process that uses OpenCL is recorded or named, and a cause is given only on evidence.

use std::fs;

use libc::SIGKILL;

use crate::support::tools::compile;
use crate::support::{Lab, eventually, mock, program};

const UNSET: &str = "env -u OPENCL_LAYERS -u OCL_ICD_LAYERS -u OCL_ICD_FILENAMES";

/// Ends a test that needs the kernel's account of every process.
macro_rules! need_perf_events {
    () => {
        if !Lab::new().record(&["true"]).output.stderr.contains("The program never loaded OpenCL") {
            skip!("perf events are forbidden here, or there are too many processors");
        }
    };
}

/// The messages of the problems that name a missed process. Whether its environment is seen is a matter of timing.
fn named(report: &serde_json::Value) -> Vec<&str> {
    let problems = report["problems"].as_array().unwrap().iter();
    let missed =
        problems.filter(|problem| problem["code"] == "unrecorded-process" || problem["code"] == "environment-cleared");
    missed.map(|problem| problem["message"].as_str().unwrap()).collect()
}

fn await_keeper(lab: &Lab) {
    eventually(|| lab.trace_files("keeper-lock").is_empty());
}

#[test]
fn the_briefest_process_is_named_whatever_its_driver_is_called() {
    need_perf_events!();
    let (lab, launches, platforms) = (Lab::new(), program("launches"), program("platforms"));
    let brief = format!("{UNSET} OCL_ICD_VENDORS={} {platforms}", mock("driver", &[]));
    for script in [format!("{launches} 1; {brief}; true"), format!("{launches} 1; exec {brief}")] {
        let run = lab.record(&["sh", "-c", &script]);
        assert!(matches!(named(&run.report)[..], [message] if message.starts_with("platforms ")), "{:?}", run.output);
    }
}

#[test]
fn without_perf_events_a_process_is_named_by_looking() {
    let lab = Lab::new().without_perf();
    let script = format!("{} 1; exec env -u CLSCOPE_AGENT_LOGS {}", program("launches"), program("steps"));
    let mut running = lab.start_recording(&[], &["sh", "-c", &script]);
    eventually(|| fs::exists(lab.path(crate::support::TRACE)).unwrap());
    // It is named while it runs, so a job that is killed has that too.
    let is_named = |manifest: &std::path::PathBuf| {
        fs::read_to_string(manifest).unwrap().contains("steps ran with clscope's variables cleared")
    };
    eventually(|| lab.trace_files("manifest.json").iter().any(is_named));
    running.signal_group(SIGKILL);
    assert_eq!(lab.recorded(running.wait()).alarms(), ["environment-cleared", "launcher-died"]);
}

#[test]
fn a_process_that_cannot_reach_the_trace_is_named_with_no_cause() {
    need_perf_events!();
    let script = format!("{0} 1; CLSCOPE_AGENT_MAPPINGS=/nowhere {0} 1", program("launches"));
    let lab = Lab::new();
    let run = lab.record(&["sh", "-c", &script]);
    run.assert_problem("unrecorded-process", &["launches was not recorded", "left no log", "cause is unknown"]);
    assert_eq!((run.total("dispatches"), run.alarms()), (1, vec!["unrecorded-process"]));
}

#[test]
fn after_the_launcher_has_ended_a_process_is_recorded_or_named_with_the_agent_in_memory() {
    need_perf_events!();
    let lab = Lab::new().set("POCL_CACHE_DIR", &crate::support::tools::work_folder("cache/pocl/kcache"));
    let lab = lab.set("XDG_CACHE_HOME", "/proc/none");
    let late = format!("{} 4; {UNSET} {}", program("launches"), program("platforms"));
    let output = lab.record(&["sh", "-c", &format!("(while [ ! -e go ]; do sleep 0.05; done; {late}) &")]).output;
    lab.write("go", "");
    await_keeper(&lab);
    let run = lab.recorded(output);
    assert_eq!((run.total("dispatches"), run.alarms().len()), (4, 1), "{}", run.report["problems"]);
    assert!(named(&run.report)[0].starts_with("platforms "));
}

#[test]
fn a_process_in_another_pid_namespace_is_recorded_and_not_named() {
    let (lab, unshare) = (Lab::new(), ["unshare", "--map-root-user", "--pid", "--fork"]);
    if lab.run(&[&unshare[..], &["true"]].concat()).status != 0 {
        skip!("a pid namespace cannot be made here");
    }
    let script = format!("{0} {1} 1; {0} {1} 2", unshare.join(" "), program("launches"));
    lab.record(&["sh", "-c", &script]).assert_dispatches(3);
}

#[test]
fn a_process_that_only_links_the_loader_is_not_named() {
    need_perf_events!();
    Lab::new().record(&["sh", "-c", &format!("env -i {0}; {0} 2", program("launches"))]).assert_dispatches(2);
}

#[test]
fn what_had_no_part_in_an_empty_trace_is_not_blamed() {
    let (lab, launches) = (Lab::new(), program("launches"));
    let links_clearenv = compile("programs/launches.c", "launches", &["-Wl,-u,clearenv", "-lOpenCL"]).unwrap();
    let library = fs::read(mock("loader", &["-DKNOWS=\"\"", "-Wl,-soname,libgone.so.4"])).unwrap();
    let needs_library =
        compile("programs/platforms.c", "platforms", &[mock("loader", &["-DKNOWS=\"\"", "-Wl,-soname,libgone.so.4"])])
            .unwrap();
    lab.write("lib/libgone.so.4", library);
    for command in [
        &[links_clearenv][..],
        &["env", "-i", "true"],
        &["sh", "-c", &format!("env -i true; {launches}")],
        &["sh", "-c", &format!("true || {needs_library}; exit 1")],
        &["sh", "-c", &format!("LD_LIBRARY_PATH=lib {needs_library}; exit 127")],
        &["sh", "-c", "true || su"],
    ] {
        assert_eq!(lab.record(command).alarms(), ["no-opencl-calls"], "{command:?}");
    }
}
