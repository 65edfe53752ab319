//! Each reason for an empty result, really brought about.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use clscope_format::problem::Code;

use crate::support::tools::{self, compile};
use crate::support::{Lab, Loader, TRACE, assert_contains, mock, program};

#[track_caller]
fn assert_cause(lab: &Lab, command: &[&str], status: i32, code: &str, parts: &[&str]) {
    let _ = fs::remove_dir_all(lab.path(TRACE));
    let run = lab.record(command);
    run.assert_problem(code, parts);
    assert_eq!((run.output.status, run.alarms()), (status, vec![code]), "{:?}", run.output);
}

fn with_mock_loader(knows: &str) -> (Lab, &'static str) {
    let loader = mock("loader", &[&format!("-DKNOWS=\"{knows}\""), "-Wl,-soname,libOpenCL.so.1"]);
    let lab = Lab::new();
    let copy = lab.write("old/libOpenCL.so.1", fs::read(loader).unwrap());
    (lab.loader(&copy), compile("programs/platforms.c", "platforms", &[loader]).unwrap())
}

#[test]
fn every_code_is_in_the_troubleshooting_page() {
    let page = fs::read_to_string("docs/troubleshooting.md").unwrap();
    let missing: Vec<_> = Code::ALL.iter().filter(|code| !page.contains(&format!("| `{}` |", code.as_str()))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_program_that_is_not_there() {
    let lab = Lab::new();
    lab.write_executable("app", "#!/bin/sh\n");
    assert_cause(&lab, &["no-such-program"], 127, "program-not-found", &["on PATH"]);
    assert_cause(&lab, &["./gone"], 127, "program-not-found", &["no file ./gone"]);
    assert_cause(&lab, &["app"], 127, "program-not-found", &["in the current folder, but not on PATH", "./app"]);
    assert_cause(&lab, &["./app --fast"], 127, "program-not-found", &["separate words"]);
}

#[test]
fn a_program_that_did_not_start_has_no_lines_for_that_reason() {
    let lab = Lab::new();
    lab.record_with(&["--lines"], &["./gone"]);
    assert_contains(&lab.clscope(&["lines", TRACE]).stderr, &["did not start"]);
}

#[test]
fn a_file_that_cannot_be_run() {
    let lab = Lab::new();
    assert_cause(&lab, &[&lab.write("plain", "#!/bin/sh\n")], 126, "not-executable", &["chmod +x"]);
    assert_cause(&lab, &["./vendors"], 126, "not-executable", &["is a folder"]);
    assert_cause(&lab, &[&lab.write_executable("noise", [0; 99])], 126, "not-executable", &["Exec format error"]);
}

#[test]
fn a_program_for_another_machine() {
    const MACHINE: usize = 18;
    let (lab, mut binary) = (Lab::new(), fs::read("/bin/true").unwrap());
    binary[MACHINE] = 21;
    assert_cause(&lab, &[&lab.write_executable("power", binary)], 126, "wrong-architecture", &["built for powerpc64"]);
    assert_cause(&lab, &[&lab.write_executable("app.exe", b"MZ\x90\0")], 126, "wrong-architecture", &["Windows"]);
}

#[test]
fn a_missing_interpreter() {
    let lab = Lab::new();
    for (script, part) in [
        ("#!/no/python3 -u\n", "/no/python3"),
        ("#!/bin/sh\r\ntrue\r\n", "Windows line endings"),
        ("#!/usr/bin/env pythno\n", "\"pythno\", which is not on PATH"),
    ] {
        assert_cause(&lab, &[&lab.write_executable("script", script)], 127, "missing-interpreter", &[part]);
    }
    let binary =
        compile("programs/platforms.c", "platforms", &["-lOpenCL", "-Wl,--dynamic-linker=/lib/ld-other.so"]).unwrap();
    assert_cause(&lab, &[binary], 127, "missing-interpreter", &["/lib/ld-other.so"]);
}

#[test]
fn a_missing_library() {
    let library = mock("loader", &["-DKNOWS=\"\"", "-Wl,-soname,libgone.so.4"]);
    let binary = compile("programs/platforms.c", "platforms", &[library]).unwrap();
    assert_cause(&Lab::new(), &[binary], 127, "missing-library", &["needs libgone.so.4"]);
    assert_cause(&Lab::new(), &["sh", "-c", &format!("{binary} --flag")], 127, "missing-library", &["libgone.so.4"]);
}

#[test]
fn a_missing_working_directory() {
    let lab = Lab::new();
    let run = lab.record_with(&["--cwd", "nowhere"], &["true"]);
    run.assert_problem("missing-working-directory", &["nowhere"]);
    assert_eq!(run.output.status, 125);
}

#[test]
fn a_program_that_makes_no_call() {
    let (lab, opener) = (Lab::new(), compile("programs/dlopen.c", "dlopen", &["-ldl"]).unwrap());
    assert_cause(&lab, &["sh", "-c", "exit 4"], 4, "no-opencl-calls", &["never loaded OpenCL", "status 4"]);
    assert_cause(
        &lab,
        &[program("launches")],
        64,
        "no-opencl-calls",
        &["loaded OpenCL (", "status 64 before any call"],
    );
    assert_cause(
        &lab,
        &[opener, "--idle", "libOpenCL.so.1"],
        0,
        "no-opencl-calls",
        &["loaded OpenCL (", "status 0 before any call"],
    );
}

#[test]
fn no_platform() {
    for loader in Loader::ALL {
        let (lab, command) = (Lab::new().loader(&need!(loader.path())), [program("platforms")]);
        let lab = lab.drivers(&[]);
        assert_cause(&lab, &command, 1, "no-platform", &["no driver is registered in", "vendors"]);
        let lab = lab.drivers(&["/opt/gone/libdriver.so"]);
        assert_cause(
            &lab,
            &command,
            1,
            "no-platform",
            &["0.icd names /opt/gone/libdriver.so", "cannot open shared object file"],
        );
        let lab = lab.drivers(&[mock("driver", &["-DEMPTY"])]);
        assert_cause(&lab, &command, 1, "no-platform", &["finds no hardware"]);
    }
}

fn has_32_bit_agent() -> bool {
    fs::metadata(concat!(env!("OUT_DIR"), "/agent-32")).is_ok_and(|agent| agent.len() > 0)
}

#[test]
fn a_32_bit_program_is_recorded_if_there_is_an_agent_for_it() {
    let built = has_32_bit_agent().then(|| compile("programs/launches.c", "launches", &["-m32", "-lOpenCL"]));
    let Some(Ok(binary)) = built else { skip!("it needs Rust's i686 target, and a 32-bit loader and PoCL") };
    let lab = Lab::new();
    lab.record_unnoticed(&[binary, "50"]).assert_dispatches(50);
    lab.record(&["sh", "-c", &format!("{binary} 3 && {} 4", program("launches"))]).assert_dispatches(7);
}

#[test]
fn a_32_bit_program() {
    if has_32_bit_agent() {
        skip!("this clscope has a 32-bit agent");
    }
    let loader = need!(compile("mocks/loader.c", "libOpenCL.so.1", &["-m32", "-shared", "-fPIC", "-DKNOWS=\"\""]));
    let binary = need!(compile("programs/platforms.c", "platforms", &["-m32", loader]));
    if std::process::Command::new(binary).status().is_err() {
        skip!("this kernel does not run 32-bit programs");
    }
    assert_cause(
        &Lab::new(),
        &[binary],
        0,
        "32-bit-program",
        &["platforms is a 32-bit program", "rustup target add i686-"],
    );
}

#[test]
fn a_cleared_environment() {
    let (lab, launches) = (Lab::new(), program("launches"));
    assert_cause(&lab, &["env", "-i", program("platforms")], 0, "environment-cleared", &["env -i"]);
    let script =
        lab.write_executable("run", format!("#!/bin/sh\nunset OPENCL_LAYERS OCL_ICD_FILENAMES\n{launches} 1\n"));
    assert_cause(&lab, &[&script], 0, "environment-cleared", &["launches ran with OPENCL_LAYERS cleared"]);
    let clears = compile("programs/platforms.c", "platforms", &["-DCLEAR", "-lOpenCL"]).unwrap();
    assert_cause(&lab, &[clears], 0, "environment-cleared", &["platforms"]);
}

#[test]
fn a_missed_process_is_named_although_another_was_recorded() {
    let script =
        format!("{} 1; sleep 1 | env -u OPENCL_LAYERS -u OCL_ICD_FILENAMES {}", program("launches"), program("steps"));
    assert_cause(&Lab::new(), &["sh", "-c", &script], 0, "environment-cleared", &["steps ran with"]);
}

#[test]
fn a_setuid_program() {
    let lab = Lab::new();
    let binary = lab.write_executable("guarded", fs::read(program("platforms")).unwrap());
    if chown(&binary, Some(65534), None).is_err() {
        skip!("only root can give a file to another user");
    }
    fs::set_permissions(&binary, fs::Permissions::from_mode(0o4755)).unwrap();
    assert_cause(&lab, &[&binary], 0, "privileged-program", &["guarded", "sudo clscope record"]);
}

#[test]
fn a_driver_with_no_loader() {
    let direct = compile("programs/platforms.c", "platforms", &[mock("loader", &["-DKNOWS=\"\""])]).unwrap();
    assert_cause(&Lab::new(), &[direct], 0, "no-loader", &["not a loader"]);
    let (lab, binary) = with_mock_loader("NOTHING");
    assert_cause(&lab, &[binary], 0, "no-loader", &["is a driver itself"]);
    let oclgrind = need!(tools::on_path("oclgrind"));
    assert_cause(&Lab::new(), &[&oclgrind, program("launches"), "50"], 0, "no-loader", &["liboclgrind-rt"]);
}

#[test]
fn a_loader_that_is_too_old() {
    let (lab, binary) = with_mock_loader("OCL_ICD_VENDORS");
    assert_cause(&lab, &[binary], 0, "loader-too-old", &["old/libOpenCL.so.1"]);
}

#[test]
fn an_agent_that_the_loader_does_not_load() {
    let (lab, binary) = with_mock_loader("OPENCL_LAYERS");
    assert_cause(&lab, &[binary], 0, "agent-not-loaded", &["passed it over"]);
    let remove_agent = format!("rm \"$CLSCOPE_AGENT_PATH\"; exec {} 1", program("launches"));
    let lab = Lab::new();
    let cache = lab.path("cache");
    assert_cause(
        &lab.set("XDG_CACHE_HOME", &cache),
        &["sh", "-c", &remove_agent],
        0,
        "agent-not-loaded",
        &["No such file"],
    );
}

#[test]
fn no_platform_is_the_one_cause_of_the_calls_that_then_fail() {
    let lab = Lab::new().loader(&need!(Loader::Khronos.path())).drivers(&[]);
    let run = lab.record(&[program("mistakes"), "context_without_platform"]);
    assert_eq!(run.alarms(), ["no-platform"]);
}

#[test]
fn a_program_whose_calls_a_layerless_loader_answers_itself() {
    let lab = Lab::new().loader(&need!(Loader::Nvidia.path()));
    assert_cause(&lab, &[program("platforms")], 0, "no-opencl-calls", &["no call that reached a driver"]);
}

#[test]
fn a_kernel_file_beside_the_program_suggests_its_folder() {
    let lab = Lab::new();
    let binary = lab.write_executable("my build/app", fs::read(program("mistakes")).unwrap());
    lab.write("my build/kernels.cl", "");
    let suggestion = format!("--cwd '{}'", lab.path("my build"));
    lab.record(&[&binary, "kernel_file"]).assert_problem("wrong-working-directory", &["kernels.cl", &suggestion]);
    assert_eq!(lab.record_with(&["--cwd", "my build"], &["my build/app", "kernel_file"]).output.status, 0);
}
