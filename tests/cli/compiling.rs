//! Compiling counts as such wherever PoCL does it, and so does the time in its slow built-in functions.

use crate::any_driver::advice::found_until_fixed;
use crate::any_driver::binaries::{SOURCE, lab_with};
use crate::support::{Lab, number, program};

#[test]
fn compiling_at_a_first_launch_is_no_latency() {
    let lab = Lab::new().set("POCL_KERNEL_CACHE", "0");
    let report = lab.record(&[program("launches"), "3"]).report;
    let [built, wall] = [&report["builds"][0]["total_ns"], &report["wall"]["builds_ns"]].map(number);
    assert!(wall > built, "{}", report["wall"]);
    for parts in [&report["critical_path"]["parts"], &report["idle"]["parts"]] {
        assert!(number(&parts["builds_ns"]) > built, "{parts}");
    }
}

#[test]
fn an_iteration_in_which_the_driver_compiles_is_slow_for_that_reason() {
    let lab = Lab::new().set("POCL_KERNEL_CACHE", "0");
    let report = lab.record(&[program("late_kernel")]).report;
    let outliers = &report["iterations"]["outliers"];
    let ninth = outliers.as_array().unwrap().iter().find(|outlier| outlier["number"] == 9);
    assert_eq!(ninth.map(|outlier| &outlier["differences"][0]["kind"]), Some(&"builds".into()), "{outliers}");
}

#[test]
fn compiling_for_a_binary_is_its_builds_time() {
    let lab = lab_with(SOURCE, "-DSTEP=1");
    let run = lab.record(&[program("binaries"), "round_trip"]);
    let calls =
        |name| run.rows("calls").iter().filter(move |row| row["name"] == name).map(|row| number(&row["total_ns"]));
    let builds: u64 = run.rows("builds").iter().map(|row| number(&row["total_ns"])).sum();
    assert!(builds > calls("clBuildProgram").sum::<u64>() && number(&run.report["wall"]["builds_ns"]) >= builds);
}

#[test]
fn slow_builtin() {
    let lab = Lab::new();
    let found = found_until_fixed("slow_builtin", "slow-builtin", |command| lab.record_with(&["--lines"], command));
    assert_eq!(found["message"], "raised spends much of its time in pow, on line 41 above all.");
}

#[test]
fn a_dispatch_whose_end_waits_for_the_compiler_has_no_time() {
    let lab = Lab::new().set("POCL_KERNEL_CACHE", "0");
    let run = lab.record(&[program("advice"), "fetch_during_dispatch", "faulty"]);
    run.assert_problem("untimed-commands", &["1 of", "until it had compiled"]);
    assert_eq!(run.total("untimed"), 1);
}
