//! A real SYCL program, on Intel's CPU runtime. `scripts/check-sycl` installs its compiler, and runs these.

use std::fs;

use serde_json::Value;

use crate::any_driver::captures::replay;
use crate::support::{Lab, TRACE, tools};

/// A lab, and `programs/sycl/kernels.cpp` as `icpx` compiles it with this option for debugging information.
fn compiled(option: &str) -> (Lab, String) {
    let prefix = std::env::var("CLSCOPE_TEST_SYCL").expect("CLSCOPE_TEST_SYCL names the compiler's environment");
    let flags = ["-fsycl", "-O2", option, &format!("-Wl,-rpath,{prefix}/lib,--disable-new-dtags")];
    let program = tools::compile_with(&format!("{prefix}/bin/icpx"), "programs/sycl/kernels.cpp", "sycl", &flags);
    (Lab::new().drivers(&[&format!("{prefix}/lib/intel-ocl-cpu/libintelocl.so")]), program.unwrap().to_owned())
}

/// The share, with its calls, of the line that ends in this comment.
fn share(lab: &Lab, kernel: &str, comment: &str) -> f64 {
    let kernel = lab.clscope(&["lines", TRACE, "--json", "--kernel", kernel]).json()["kernels"][0].take();
    let lines = kernel["lines"].as_array().unwrap();
    assert!(lines.iter().all(|line| line["file"].as_str().unwrap().ends_with("/kernels.cpp")), "{kernel}");
    let is_marked = |line: &&Value| line["text"].as_str().unwrap().ends_with(&format!("// {comment}"));
    let share = lines.iter().find(is_marked).expect(comment)["inclusive_share"].as_f64().unwrap();
    println!("{comment}: {share:.3} of {} samples", kernel["samples"]);
    share
}

#[test]
#[ignore = "scripts/check-sycl runs it"]
fn lines_are_those_of_the_users_source() {
    let (lab, program) = compiled("-g");
    let run = lab.record_unnoticed_with(&["--lines", "--sample-rate", "4000"], &[&program, "4000"]);
    assert_eq!(run.problem("no-kernel-source"), None);
    for (kernel, comment, truth) in [
        ("app::Split<float>", "three", 0.75),
        ("app::Split<float>", "one", 0.25),
        ("app::Sine", "sine", 1.0),
        ("app::Functor", "churn", 1.0),
        ("app::Functor", "functor", 1.0),
    ] {
        assert!((share(&lab, kernel, comment) - truth).abs() < 0.05, "{comment}");
    }
    let text = lab.clscope(&["lines", TRACE, "--kernel", "app::Split*", "--asm"]).stdout;
    // The host's loop around the kernel is not among the kernel's.
    assert!(text.matches("loop in").count() == 2 && !text.contains("_ZTS") && !text.contains("typeinfo"), "{text}");
}

#[test]
#[ignore = "scripts/check-sycl runs it"]
fn a_kernel_from_sycls_own_cache_has_lines_too() {
    let (lab, program) = compiled("-g");
    let cache = lab.path("cache");
    let lab = lab.set("SYCL_CACHE_PERSISTENT", "1").set("SYCL_CACHE_DIR", &cache);
    let run = lab.record_unnoticed_with(&["--lines", "--sample-rate", "4000"], &[&program, "4000"]);
    assert!(run.rows("builds").iter().all(|build| build["origin"] == "binary"), "{}", run.report["builds"]);
    assert_eq!(run.problem("no-kernel-source"), None);
    assert!((share(&lab, "app::Split<float>", "three") - 0.75).abs() < 0.05);
}

#[test]
#[ignore = "scripts/check-sycl runs it"]
fn without_debugging_information_the_fix_is_to_add_it() {
    let (lab, program) = compiled("-g0");
    let run = lab.record_with(&["--lines"], &[&program, "100"]);
    run.assert_problem("no-kernel-source", &["app::Split<float>", "Compile it with -g"]);
}

#[test]
#[ignore = "scripts/check-sycl runs it"]
fn each_kernel_is_replayed_to_the_programs_own_output_or_refused() {
    let (lab, program) = compiled("-g");
    let run = lab.record_unnoticed_with(&["--capture", "app::*", "--capture", "main::*lambda*"], &[&program, "10"]);
    for (name, choice) in [
        ("split", &["app::Split<float>"][..]),
        ("sine", &["app::Sine"]),
        ("functor", &["app::Functor"]),
        ("rounded", &["app::Rounded"]),
        ("scaled-3", &["app::Scaled", "--dispatch", "1"]),
        ("scaled-5", &["app::Scaled", "--dispatch", "2"]),
        ("unnamed", &["main::*"]),
        ("summed", &["app::Summed"]),
    ] {
        assert_eq!(replay(&lab, &[&["--save-output", name, "--kernel"], choice].concat())["output_matches"], true);
        let expected = fs::read(lab.path(&format!("expected-{name}.bin"))).unwrap();
        let mut outputs = fs::read_dir(lab.path(name)).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        assert!(outputs.any(|output| output == expected), "{name}");
    }
    let problems = run.report["problems"].to_string();
    for refusal in ["app::Linked was not captured: it may follow pointers", "it uses the device_global OFFSET"] {
        assert!(problems.contains(refusal), "{problems}");
    }
}
