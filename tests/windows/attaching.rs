//! However a program comes by OpenCL, each of its calls is recorded once, and it notices nothing.

use serde_json::{Value, json};

use crate::support::{Recorded, number, program};

fn injections(run: &Recorded<'_>) -> Vec<Value> {
    let loaders = run.rows("processes").iter().flat_map(|process| process["loaders"].as_array().unwrap());
    loaders.map(|loader| loader["entrance"].clone()).collect()
}

#[test]
fn a_linked_program_is_recorded_whole() {
    let lab = lab!();
    let run = lab.record_unnoticed(&[&program("cases.exe"), "busy"]);
    assert_eq!((run.output.status, &*run.output.stdout), (0, "3000\n3021 1 0 -36\n"), "{:?}", run.output);
    let counts = ["clEnqueueNDRangeKernel", "clFinish", "clGetEventInfo", "clRetainKernel"].map(|name| run.count(name));
    assert_eq!((counts, run.total("untimed")), ([3021, 2, 1, 50_000], 0));
    assert!(run.total("kernel_ns") > 0 && run.total("kernel_ns") < number(&run.report["wall"]["total_ns"]));
    assert_eq!((injections(&run), run.alarms()), (vec![json!("exports")], vec![]));
}

#[test]
fn a_loader_or_a_plugin_may_be_loaded_at_run_time() {
    let lab = lab!();
    lab.record_unnoticed(&[&program("late.exe"), "OpenCL.dll"]).assert_dispatches(3);
    let run = lab.record(&[&program("late.exe"), "plugin.dll"]);
    run.assert_dispatches(3);
    // It releases its buffer in `DllMain`, as the process ends.
    assert_eq!((run.count("clReleaseMemObject"), &run.report["memory"]["leaked_bytes"]), (1, &json!(0)));
}

/// Only a layer gets into a loader under another name. The real one has both, and records once.
#[test]
fn an_ordinary_users_loader_takes_the_layer() {
    let lab = lab!();
    for (loader, injection) in [("renamed.dll", "layer"), ("OpenCL.dll", "exports")] {
        let run = lab.record(&[&program("late.exe"), loader, "unelevated"]);
        run.assert_dispatches(3);
        assert_eq!((injections(&run), run.count("clGetPlatformIDs")), (vec![json!(injection)], 1));
    }
}

/// Under Wine every process is elevated, so the layer does not catch them.
#[test]
fn calls_before_the_entry_point_are_said_to_be_missing() {
    need!("CLSCOPE_TEST_UNDER_WINE");
    let lab = lab!();
    let run = lab.record_by(lab.recorder(&[], &[&program("linked.exe")]).env("CALL_EARLY", "1"));
    assert_eq!((run.total("dispatches"), run.count("clGetPlatformIDs")), (3, 1));
    run.assert_problem("not-hooked", &["before the program's entry point"]);
}

#[test]
fn children_are_followed_through_a_batch_file() {
    let lab = lab!();
    lab.write("run.bat", format!("@\"{}\" %1\r\n@exit /b 3\r\n", program("cases.exe")));
    let run = lab.record(&["run", "parent"]);
    assert_eq!((run.output.status, &*run.output.stdout), (3, "1\n5\n"), "{:?}", run.output);
    assert_eq!((number(&run.report["run"]["processes"]), run.total("dispatches"), run.total("untimed")), (2, 6, 0));
}

#[test]
fn markers_and_amds_markers_make_ranges() {
    let lab = lab!();
    let ranges = |run: &Recorded<'_>| {
        let mut rows = Vec::from_iter(run.rows("ranges").iter().map(|row| json!([row["name"], row["dispatches"]])));
        rows.sort_by_key(Value::to_string);
        Value::from(rows)
    };
    let run = lab.record_unnoticed(&[&program("markers.exe"), "frames"]);
    assert_eq!(ranges(&run), json!([["frame", 12], ["inner", 8], ["set-up", 5]]));
    let run = lab.record(&[&program("amd.exe"), "amd"]);
    assert_eq!((ranges(&run), run.total("dispatches")), (json!([["final", 2], ["old", 2]]), 2));
}
