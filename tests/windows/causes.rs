//! When nothing is recorded, the cause is named in Windows' terms.

use std::sync::PoisonError;

use windows_sys::Win32::Foundation::STATUS_DLL_NOT_FOUND;
use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;

use crate::support::{Lab, REGISTRY, TRACE, assert_contains, program};

#[track_caller]
fn assert_cause(lab: &Lab, command: &[&str], status: i32, code: &str, parts: &[&str]) {
    let _ = std::fs::remove_dir_all(lab.path(TRACE));
    let run = lab.record(command);
    run.assert_problem(code, parts);
    assert_eq!((run.output.status, run.alarms()), (status, vec![code]), "{:?}", run.output);
}

#[test]
fn a_program_that_cannot_start() {
    let lab = lab!();
    assert_cause(&lab, &["no-such-program"], 127, "program-not-found", &["on PATH"]);
    assert_cause(&lab, &[&lab.write("main.py", "print(1)")], 126, "not-executable", &["interpreter"]);
    assert_cause(&lab, &[&lab.write("app", b"\x7FELF\x02\x01\0\0")], 126, "wrong-architecture", &["a Linux program"]);
    let alone = lab.copy(&program("linked.exe"), "linked.exe");
    assert_cause(
        &lab,
        &[&alone],
        STATUS_DLL_NOT_FOUND,
        "missing-library",
        &["it needs plugin.dll", "beside the program"],
    );
}

#[test]
fn a_script_whose_program_lacks_a_library() {
    let lab = lab!();
    lab.copy(&program("linked.exe"), "linked.exe");
    let script = lab.write("run.cmd", "@linked\r\n@exit /b %errorlevel%\r\n");
    assert_cause(&lab, &[&script], STATUS_DLL_NOT_FOUND, "missing-library", &["STATUS_DLL_NOT_FOUND"]);
}

#[test]
fn a_program_that_is_out_of_reach() {
    let (lab, cases) = (lab!(), program("cases.exe"));
    assert_cause(&lab, &[&cases, "no such case"], 64, "no-opencl-calls", &["loaded OpenCL", "before any call"]);
    assert_cause(&lab, &[&cases, "clearing"], 0, "environment-cleared", &["cases.exe ran with"]);
}

#[test]
fn a_folder_that_cannot_be_written() {
    let lab = lab!();
    lab.write("file", "");
    for trace in [r"file\trace", r"Q:\no such drive\trace", "what?.clscope"] {
        let output = lab.clscope(&["record", "-o", trace, &program("cases.exe"), "five"]);
        assert_eq!((output.status, &*output.stdout), (125, ""), "{output:?}");
        assert_contains(&output.stderr, &["error[output-not-writable]", "os error"]);
    }
}

/// Sets a number under `HKLM\SOFTWARE\Khronos\OpenCL`, until it is dropped.
struct Registered(RegKey, String, Option<u32>);

impl Registered {
    fn key(name: &str) -> RegKey {
        RegKey::predef(HKEY_LOCAL_MACHINE).create_subkey(format!(r"SOFTWARE\Khronos\OpenCL\{name}")).unwrap().0
    }

    fn set(key: &str, library: &str, number: u32) -> Self {
        let (key, library) = (Self::key(key), library.to_owned());
        let before = key.get_value(&library).ok();
        key.set_value(&library, &number).unwrap();
        Self(key, library, before)
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.2.map_or_else(|| self.0.delete_value(&self.1), |before| self.0.set_value(&self.1, &before)).unwrap();
    }
}

#[test]
fn no_driver_in_the_registry_and_broken_ones() {
    need!("CLSCOPE_TEST_UNDER_WINE");
    let (_alone, lab) = (REGISTRY.write().unwrap_or_else(PoisonError::into_inner), Lab::owning_registry());
    let (real, _) = Registered::key("Vendors").enum_values().next().unwrap().unwrap();
    let _off = Registered::set("Vendors", &real, 1);
    let nowhere = r"no driver is registered in HKLM\SOFTWARE\Khronos\OpenCL\Vendors";
    lab.record(&[&program("cases.exe"), "five"]).assert_problem("no-platform", &[nowhere]);

    let _driver = Registered::set("Vendors", &lab.copy(&program("amd.exe"), "driver.dll"), 0);
    let _layer = Registered::set("Layers", r"C:\gone\layer.dll", 0);
    let doctor = lab.clscope(&["doctor", "--json"]);
    let codes =
        Vec::from_iter(doctor.json()["problems"].as_array().unwrap().iter().map(|problem| problem["code"].clone()));
    assert_eq!((doctor.status, codes), (1, ["driver-failed", "layer-failed", "no-platform"].map(Into::into).to_vec()));
    assert_eq!(doctor.json()["layers"][0]["library"], r"C:\gone\layer.dll");
}
