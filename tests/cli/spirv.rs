//! Kernels from SPIR-V and unified shared memory, on Intel's CPU runtime. `scripts/check-sycl` has a real SYCL program.

#![cfg(target_arch = "x86_64")]

use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::any_driver::captures::{assert_replay_does_as_the_program, capture, replay};
use crate::support::{Lab, Recorded, TRACE, assert_contains, program, tools};

const HEADER: &str = "float settle(float x, int rounds) {
    for (int i = 0; i < rounds; i++) x = x * x * 0.5f + 0.25f;
    return x;
}
";

/// The loops are chains of dependent multiplications, so their costs are as their trip counts.
const SOURCE: &str = "#include <sycl/settle.h>
int __attribute__((overloadable)) __spirv_SpecConstant(int id, int unless_set);
__kernel void _ZTS7subject(__global float *out, int rounds) {
    float a = settle(get_global_id(0) * 1e-6f, 3 * rounds);
    for (int i = 0; i < rounds; i++) a = a * a * 0.25f + 0.5f;
    out[get_global_id(0)] = a * __spirv_SpecConstant(7, 1);
}
";

fn runtime() -> tools::Tool {
    tools::file("target/tools/lib/libintelocl.so")
}

/// A lab in which `kernel.spv` is [`SOURCE`], compiled with these options by the compiler of Intel's GPU driver.
fn lab(options: &str) -> Result<Lab, String> {
    let (ocloc, lab) = (tools::file("target/intel-gpu/usr/bin/ocloc")?, Lab::new().drivers(&[&runtime()?]));
    lab.write("include/sycl/settle.h", HEADER);
    let source = lab.write("kernel.cl", SOURCE);
    let options = format!("-I {} {options}", lab.path("include"));
    let mut command =
        lab.command(&[&ocloc, "-q", "-spv_only", "-device", "tgllp", "-file", &source, "-options", &options]);
    command.args(["-output", "kernel", "-output_no_suffix"]);
    let output =
        command.env("LD_LIBRARY_PATH", tools::in_repository("target/intel-gpu/usr/lib/x86_64-linux-gnu")).output();
    assert!(fs::exists(lab.path("kernel.spv")).unwrap(), "{output:?}");
    Ok(lab)
}

fn sampled<'a>(lab: &'a Lab, options: &str, milliseconds: &str) -> Recorded<'a> {
    lab.record_with(&["--lines", "--sample-rate", "4000"], &[program("spirv"), "kernel.spv", options, milliseconds])
}

#[test]
fn time_in_sycls_headers_goes_to_the_users_line() {
    let lab = need!(lab("-g"));
    let set_modified = |time| fs::File::open(lab.path("kernel.cl")).unwrap().set_modified(time).unwrap();
    set_modified(UNIX_EPOCH);
    let run = sampled(&lab, "-g", "700");
    let kernel = run.hottest_kernel();
    assert_eq!(run.alarms(), [""; 0], "{:?}", run.output);
    let lines = kernel["lines"].as_array().unwrap();
    assert!(lines.iter().all(|line| line["file"] == lab.path("kernel.cl")), "{kernel}");
    for (number, truth) in [(4, 0.75), (5, 0.25)] {
        let share = lines.iter().find(|line| line["line"] == number).unwrap()["share"].as_f64().unwrap();
        assert!((share - truth).abs() < 0.1, "line {number} has {share}");
    }
    let text = lab.clscope(&["lines", TRACE]).stdout;
    assert_contains(&text, &["subject (build", ", line 5", "note[no-savings]"]);
    assert!(!text.contains("has no line costs"), "{text}");

    set_modified(SystemTime::now() + Duration::from_secs(60));
    sampled(&lab, "-g", "200").assert_problem("source-changed", &["kernel.cl has changed since", "spirv was built"]);
    fs::remove_file(lab.path("kernel.cl")).unwrap();
    sampled(&lab, "-g", "200").assert_problem("no-kernel-source", &["kernel.cl, cannot be read"]);
}

#[test]
fn without_debugging_information_the_fix_is_to_add_it() {
    let lab = need!(lab(""));
    let run = sampled(&lab, "", "100");
    run.assert_problem("no-kernel-source", &["SPIR-V that has no debugging information", "Compile it with -g"]);
    assert_eq!(run.hottest_kernel()["lines"], json!([]));
}

#[test]
fn a_replay_has_the_programs_specialization_constants() {
    let lab = need!(lab(""));
    let options = ["--capture", "subject", "--exclude", "clSetProgram*"];
    let run = lab.record_with(&options, &[program("spirv"), "kernel.spv", "", "0", "3", "5"]);
    for factor in ["3", "5"] {
        let name = format!("subject [constant 7={factor}]");
        let row = run.rows("kernels").iter().find(|row| row["display_name"] == name).expect(&name);
        let build = row["build"].as_str().unwrap();
        assert_eq!(
            lab.clscope(&["builds", TRACE, build, "--json"]).json()["builds"][0]["constants"],
            json!({ "7": factor })
        );
        replay(&lab, &["--build", build, "--save-output", factor]);
        let read = |name: String| fs::read(lab.path(&name)).unwrap();
        assert!(read(format!("{factor}/argument-0.bin")) == read(format!("expected-{factor}.bin")), "{factor}");
    }
    assert_ne!(run.output.stdout.lines().next(), run.output.stdout.lines().last());
}

#[test]
fn a_device_without_unified_memory_replays_it_as_shared_virtual_memory() {
    let lab = Lab::new().drivers(&[&need!(runtime())]);
    assert_eq!(capture(&lab, &["--capture", "subject"], "usm").output.status, 0);
    let lab = lab.drivers(&[&runtime().unwrap(), "libpocl.so.2"]);
    assert_replay_does_as_the_program(&lab, &["--device", "Portable"]);
    let outcome = replay(&lab, &["--device", "Portable"]);
    assert_ne!(outcome["device"], outcome["baseline"]["device"]);
}
