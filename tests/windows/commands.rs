//! Each of the other commands, once.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Running, TRACE, absolute, assert_contains, clscope, program};

#[test]
fn traces_from_linux_give_the_same_figures() {
    let lab = lab!();
    for (name, command) in [("v1", &["report"][..]), ("v1-lines", &["lines", "--asm"])] {
        let path = absolute(&format!("tests/traces/{name}"));
        let found = lab.clscope(&[command, &[&format!("{path}.clscope"), "--json"]].concat()).json();
        let expected: Value = serde_json::from_slice(&fs::read(format!("{path}.json")).unwrap()).unwrap();
        for (pointer, value) in expected.as_object().unwrap() {
            assert_eq!(found.pointer(pointer), Some(value), "{pointer}");
        }
    }
}

#[test]
fn a_trace_is_listed_exported_compared_and_served() {
    let lab = lab!();
    let run = lab.record_by(&mut lab.recorder(&["--call-sites"], &[&program("cases.exe"), "five"]));
    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    assert_eq!((launches.len(), &launches[0]["args"]["global_work_size"]), (5, &json!([64])));
    assert_contains(&run.report["call_sites"].to_string(), &["common.h", "launch_on"]);

    for format in ["perfetto", "chrome", "csv", "atp", "html"] {
        let output = lab.clscope(&["export", TRACE, "--to", format, "-o", &format!("out.{format}")]);
        assert_eq!(output.status, 0, "{output:?}");
    }
    let chrome: Value = serde_json::from_slice(&fs::read(lab.path("out.chrome")).unwrap()).unwrap();
    assert_eq!(chrome["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "add").count(), 5);
    assert_eq!(lab.clscope(&["report", "out.atp", "--json"]).json()["totals"]["dispatches"], 5);
    let diff = lab.clscope(&["diff", TRACE, TRACE, "--fail-over", "1"]);
    assert_eq!(diff.status, 0, "{diff:?}");
    assert_contains(&diff.stdout, &["add"]);

    let viewer = Running::start(&mut lab.command(&[&clscope(), "view", TRACE, "--no-open"]));
    let url = viewer.line(0);
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut server, mut answer, question) = (TcpStream::connect(host).unwrap(), String::new(), r#"{"ask":"summary"}"#);
    let headers = format!("Host: {host}\r\nConnection: close\r\nContent-Length: {}", question.len());
    write!(server, "POST /{path}ask HTTP/1.1\r\n{headers}\r\n\r\n{question}").unwrap();
    server.read_to_string(&mut answer).unwrap();
    assert_contains(&answer, &["200 OK", r#""dispatches":5"#]);
}

#[test]
#[ignore = "scripts/check-pythons installs Python for Windows, and runs it"]
fn pythons_frames_are_those_that_it_reports_itself() {
    let (lab, python) = (lab!(), std::env::var("CLSCOPE_TEST_PYTHON").unwrap());
    let run = lab.record_by(&mut lab.recorder(&["--call-sites"], &[&python, &absolute("tests/programs/stacks.py")]));
    crate::python_stacks::assert_same(&run.calls(&["--name", "clFinish"]), &run.output.stdout);
}

#[test]
fn call_sites_are_found_in_a_pdb() {
    let lab = lab!();
    let run = lab.record_by(&mut lab.recorder(&["--call-sites"], &[&program("sites.exe")]));
    assert_contains(&run.report["call_sites"][0].to_string(), &["sites.rs", r#""line":9"#, "sites::main"]);
}

#[test]
fn lines_are_counted_and_a_capture_replays() {
    let lab = lab!();
    lab.write(r"cl\step.h", "#define STEP(x, i) (x * 3 + i)\r\n");
    let run = lab.record_by(&mut lab.recorder(&["--lines", "--capture", "loop"], &[&program("cases.exe"), "looping"]));
    run.assert_dispatches(3);
    run.assert_problem("lines-counted", &["estimates"]);
    let kernel = run.hottest_kernel();
    let body = kernel["lines"].as_array().unwrap().iter().find(|line| line["line"] == 5).unwrap();
    assert_eq!((&kernel["method"], &body["executions"]), (&json!("counts"), &json!(64 * 100)));
    assert_contains(&lab.clscope(&["hotspots", TRACE]).stderr, &["samples only on Linux"]);

    fs::remove_dir_all(lab.path("cl")).unwrap();
    let replay = lab.clscope(&["replay", TRACE, "--kernel", "loop", "--options", "-cl-opt-disable", "--strict"]);
    assert_eq!(replay.status, 0, "{replay:?}");
    assert_contains(&replay.stdout, &["The output is the same, bit for bit."]);
}

#[test]
fn the_doctor_passes_and_the_demo_runs() {
    let lab = lab!();
    let doctor = lab.clscope(&["doctor", "--json"]);
    let (checkup, mut features) = (doctor.json(), Vec::new());
    features.extend(
        checkup["devices"][0]["features"]
            .as_array()
            .unwrap()
            .iter()
            .map(|feature| json!([feature["name"], feature["works"]])),
    );
    let expected = json!([["timeline", true], ["cpu-samples", false], ["counts", true], ["counters", false]]);
    assert_eq!((doctor.status, &features.into()), (0, &expected), "{doctor:?}");
    assert_eq!(checkup["drivers"][0]["registered_by"], r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors");

    let demo = lab.clscope(&["demo"]);
    assert_eq!(demo.status, 0, "{demo:?}");
    assert_contains(&demo.stdout, &["Exited with status 0", "Kernels", "clscope builds demo.clscope"]);
}

#[test]
fn amds_command_line_works_under_its_own_name() {
    let lab = lab!();
    let output = lab.run(&[
        &lab.copy(&clscope(), "sprofile.exe"),
        "-t",
        "-o",
        &lab.path("run.atp"),
        &program("cases.exe"),
        "five",
    ]);
    assert_eq!(output.status, 0, "{output:?}");
    assert_eq!(fs::read_to_string(lab.path("run.atp")).unwrap().matches("CL_COMMAND_NDRANGE_KERNEL").count(), 5);
}
