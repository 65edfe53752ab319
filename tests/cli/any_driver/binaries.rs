//! Kernels that are loaded from binaries, which get the source that produced them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program, tools};

pub const OFF: &str = "CLSCOPE_NO_SOURCE_CACHE";
pub const SOURCE: &str = "__kernel void loops(__global int *data, int rounds) {
    int x = data[get_global_id(0)];
    for (int i = 0; i < rounds; i++)
        x = x * x + i + STEP;
    data[get_global_id(0)] = x;
}
";

pub fn lab_with(source: &str, options: &str) -> Lab {
    let lab = Lab::new().set("OPTIONS", options);
    lab.write("kernel.cl", source);
    lab
}

/// Gives a lab a cache that no other test writes to.
pub fn with_own_cache(lab: Lab) -> Lab {
    let cache = lab.path("cache");
    // PoCL's own cache would move there too, and be cold.
    lab.set("XDG_CACHE_HOME", &cache).set("POCL_CACHE_DIR", &tools::work_folder("cache/pocl/kcache"))
}

/// A lab whose program loads a binary of unknown origin, and that program.
pub fn unknown_binary() -> (Lab, [&'static str; 2]) {
    let lab = lab_with(SOURCE, "-DSTEP=1").set(OFF, "1");
    assert_eq!(lab.run(&[program("binaries"), "only_save"]).status, 0);
    (lab, [program("binaries"), "only_load"])
}

/// The builds of the kernel: those of its source, and last that of its binary.
pub fn builds(lab: &Lab) -> Vec<Value> {
    lab.clscope(&["builds", TRACE, "loops", "--json"]).json()["builds"].as_array().unwrap().clone()
}

fn inner_line(kernel: &Value) -> &Value {
    let lines = kernel["lines"].as_array().unwrap();
    lines.iter().find(|line| line["text"].as_str().unwrap().contains("x * x")).unwrap_or_else(|| panic!("{kernel}"))
}

#[track_caller]
fn assert_loop_is_hot(run: &Recorded<'_>) {
    let kernel = run.hottest_kernel();
    assert_eq!(inner_line(&kernel)["line"], 4);
    if run.rows("devices")[0]["type"] == "cpu" {
        assert_eq!(kernel["method"], "cpu-samples");
        assert!(kernel["loops"][0]["share"].as_f64().unwrap() > 0.8, "{kernel}");
    }
}

#[test]
fn a_binary_from_the_same_run_has_its_own_source_and_options() {
    let lab = lab_with(SOURCE, "-DSTEP=2").set(OFF, "1");
    let run = lab.record_unnoticed_with(&["--lines=counts", "--no-savings"], &[program("binaries"), "round_trip"]);
    assert_eq!(number(&inner_line(&run.hottest_kernel())["executions"]), 256 * 30);
    let [source, binary] = &builds(&lab)[..] else { panic!("{:?}", builds(&lab)) };
    assert_eq!(json!([source["source"], source["options"], source["remembered"]]), json!([SOURCE, "-DSTEP=2", false]));
    assert_eq!(json!([binary["origin"], binary["inputs"]]), json!(["binary", [source["build"]]]));
}

#[test]
fn a_binary_from_the_same_run_is_sampled_unnoticed() {
    let lab = lab_with(SOURCE, "-DSTEP=2").set(OFF, "1").set("ROUNDS", "1000000");
    assert_loop_is_hot(&lab.record_unnoticed_with(&["--lines", "--no-savings"], &[program("binaries"), "round_trip"]));
}

#[test]
fn a_linked_binary_is_remembered_privately_and_its_source_stays_in_the_trace() {
    let lab = with_own_cache(lab_with(SOURCE, "-DSTEP=3")).set("LINKED", "1").set("ROUNDS", "1000000");
    let first = lab.record(&[program("binaries"), "only_save"]);
    let compiled = first.rows("builds").iter().find(|build| build["origin"] == "source").unwrap()["build"].clone();
    let files = Vec::from_iter(fs::read_dir(lab.path("cache/clscope/sources")).unwrap());
    let modes = files.iter().map(|file| file.as_ref().unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o600]);

    let run = lab.record_unnoticed_with(&["--lines", "--no-savings"], &[program("binaries"), "only_load"]);
    assert_loop_is_hot(&run);
    assert_eq!(run.rows("builds").len(), 1);
    fs::remove_dir_all(lab.path("cache/clscope")).unwrap();
    let source = &builds(&lab)[0];
    assert_eq!(json!([source["build"], source["source"], source["remembered"]]), json!([compiled, SOURCE, true]));
    assert_contains(&lab.clscope(&["builds", TRACE, "loops"]).stdout, &["in an earlier run", "x = x * x + i"]);
}

#[test]
fn a_binary_of_unknown_origin_is_replayed_as_it_is() {
    let (lab, command) = unknown_binary();
    lab.record_with(&["--capture", "loops"], &command).assert_dispatches(1);
    let replayed = lab.clscope(&["replay", TRACE]);
    assert_eq!((replayed.status, builds(&lab).len()), (0, 1), "{replayed:?}");
}
