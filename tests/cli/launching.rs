//! The program starts as it would from a shell, in the surroundings that were asked for.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::tools::{self, compile};
use crate::support::{Lab, Running, TRACE, assert_contains, clscope, eventually, program};

#[test]
fn scripts_and_shells_are_followed() {
    let (lab, launches) = (Lab::new(), program("launches"));
    let both = format!("{launches} 1; {launches} 2");
    let (with_line, bare) =
        (lab.write_executable("a", format!("#!/bin/sh\n{both}\n")), lab.write_executable("b", &both));
    for command in [&["sh", "-c", &both][..], &[&with_line], &[&bare]] {
        let run = lab.record(command);
        run.assert_dispatches(3);
        assert_eq!((run.rows("processes").len(), run.rows("kernels").len()), (2, 1));
    }
}

#[test]
fn a_child_that_outlives_the_program_is_still_recorded() {
    let lab = Lab::new();
    let script = format!("(while [ ! -e go ]; do sleep 0.05; done; {} 4; touch ended) &", program("launches"));
    let output = lab.record(&["sh", "-c", &script]).output;
    assert_contains(&output.stderr, &["running in the background"]);
    lab.write("go", "");
    eventually(|| fs::exists(lab.path("ended")).unwrap());
    lab.recorded(output).assert_dispatches(4);
}

#[test]
fn names_and_arguments_may_hold_any_bytes() {
    let lab = Lab::new();
    let odd = OsStr::from_bytes(b"caf\xc3\xa9 \xe6\xbc\xa2 \xff'\"$x");
    let folder = std::path::Path::new(&lab.path("")).join(odd);
    fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(program("launches"), folder.join(odd)).unwrap();

    let mut record = lab.command(&[clscope(), "record", "--cwd"]);
    record.arg(&folder).arg("-o").arg(folder.join("new").join(odd)).args(["sh", "-c", "\"./$0\" 3"]).arg(odd);
    assert_eq!(Running::start(record).finish().stdout, "3\n");
    let mut report = lab.command(&[clscope(), "report", "--json"]);
    report.arg(folder.join("new").join(odd));
    assert_eq!(Running::start(report).finish().json()["totals"]["dispatches"], 3);
}

#[test]
fn variables_arrive_whole_and_stay_out_of_the_trace() {
    let lab = Lab::new();
    lab.write("vars", "\u{feff}# comment\r\nexport A='from file'\r\nB=overridden\r\nPOCL_NOTE=\"x y\"\r\n");
    let options = ["--env-file", "vars", "--env", "B=a=b;c,d \"secret\" 'f'"];
    let run = lab.record_with(&options, &["printenv", "A", "B"]);
    assert_eq!(run.output.stdout, "from file\na=b;c,d \"secret\" 'f'\n");
    assert_contains(&fs::read_to_string(&lab.trace_files("manifest.json")[0]).unwrap(), &["\"POCL_NOTE\": \"x y\""]);
    assert_eq!(lab.run(&["grep", "-r", "secret", TRACE]).status, 1);
}

#[test]
fn bad_usage_of_record_is_125_and_runs_nothing() {
    let lab = Lab::new();
    lab.write("vars", "A=1\noops\n");
    for (options, part) in [
        (["--env", "NAME"], "NAME=VALUE"),
        (["--env-file", "vars"], "line 2"),
        (["--env-file", "/dev/zero"], "limit of 4 MiB"),
        (["--delay", "soon"], "250ms"),
        (["--exclude", "clFinnish"], "no OpenCL function"),
    ] {
        let output = lab.start_recording(&options, &["echo", "ran"]).finish();
        assert_eq!((output.status, &*output.stdout), (125, ""));
        assert_contains(&output.stderr, &[part]);
    }
}

#[test]
fn ignored_signals_and_open_descriptors_are_inherited_unchanged() {
    let lab = Lab::new();
    let show = "grep -E 'SigIgn|SigBlk' /proc/self/status; ls /proc/self/fd";
    for set_up in ["", "trap '' PIPE INT HUP; exec 7</dev/null;"] {
        let run = |before: &str| lab.run(&["sh", "-c", &format!("{set_up} exec {before} sh -c \"$0\""), show]).stdout;
        assert_eq!(run(&format!("{} record --", clscope())), run(""));
    }
}

#[test]
fn strict_fails_only_an_empty_success() {
    let lab = Lab::new();
    let status = |command: &[&str]| lab.record_with(&["--strict", "--quiet"], command).output.status;
    assert_eq!([status(&["true"]), status(&["false"]), status(&[program("launches"), "1"])], [125, 1, 0]);
}

#[test]
fn the_log_says_more_on_request() {
    let log = |lab: Lab| {
        lab.record(&["true"]);
        fs::read_to_string(&lab.trace_files("clscope.txt")[0]).unwrap()
    };
    let (plain, raised) = (log(Lab::new()), log(Lab::new().set("CLSCOPE_LOG", "debug")));
    assert!(
        plain.contains("the program ended") && !plain.contains("DEBUG") && raised.contains("DEBUG"),
        "{plain}{raised}"
    );
}

#[test]
fn call_sites_are_the_programs_own_lines() {
    let lab = Lab::new();
    let run = lab.record_with(&["--call-sites"], &[program("launches"), "3", "finish"]);
    let site = &run.calls(&["--name", "clFinish"])[0]["site"];
    let source = fs::read_to_string(site["file"].as_str().unwrap()).unwrap();
    assert_contains(
        source.lines().nth(site["line"].as_u64().unwrap() as usize - 1).unwrap(),
        &["\"finish\"", "clFinish"],
    );
    assert_contains(&lab.clscope(&["report", TRACE, "--all"]).stdout, &["Call sites", "common.h:", "launch add"]);
}

#[test]
fn call_sites_look_past_the_cpp_bindings() {
    need!(tools::file("/usr/include/CL/opencl.hpp"));
    let lab = Lab::new();
    for optimisation in ["-O0", "-O2"] {
        let run = lab.record_with(
            &["--call-sites"],
            &[need!(compile("programs/wrapped.cpp", "wrapped", &[optimisation, "-w", "-lOpenCL"]))],
        );
        let site = &run.calls(&["--name", "clFinish"])[0]["site"];
        assert!(site["file"].as_str().unwrap().ends_with("wrapped.cpp"), "{site}");
        assert_eq!(format!("{}\n", site["line"]), run.output.stdout);
    }
}

#[test]
fn call_sites_without_a_line_table_say_so() {
    let lab = Lab::new();
    let run = lab.record_with(
        &["--call-sites"],
        &[compile("programs/launches.c", "launches", &["-g0", "-lOpenCL"]).unwrap(), "1"],
    );
    run.assert_problem("no-call-sites", &["-g"]);
    assert_eq!(run.calls(&["--name", "clEnqueueReadBuffer"])[0]["site"]["function"], "read_first");
}
