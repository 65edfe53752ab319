//! Peaks, leaks and the lives of objects.

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program};

fn peak_and_leak(run: &Recorded<'_>) -> [Option<u64>; 2] {
    ["peak_bytes", "leaked_bytes"].map(|key| run.report["memory"][key].as_u64())
}

fn listing(lab: &Lab, options: &[&str]) -> Value {
    lab.clscope(&[&["memory", TRACE, "--json"], options].concat()).json()
}

/// The values of these keys, for each row.
fn columns(rows: &Value, keys: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| keys.iter().map(|key| row[key].clone()).collect::<Value>()).collect()
}

#[test]
fn a_buffer_lives_until_its_last_reference_and_its_last_view_have_gone() {
    let lab = Lab::new();
    let run = lab.record(&[program("lives"), "buffers"]);
    assert_eq!(peak_and_leak(&run), [Some(111_000), Some(11_000)]);
    let all = listing(&lab, &[]);
    assert_eq!(columns(&all["at_peak"], &["bytes"]), json!([[100_000], [10_000], [1000]]));
    assert_eq!([&all["never_used"]["bytes"], &all["churn"]["bytes"]], [171_000, 70_000]);
    assert_eq!(
        columns(&all["curve"], &["live_bytes"]),
        json!([[1000], [11_000], [111_000], [11_000], [81_000], [11_000], [0]])
    );
    assert_eq!(
        columns(&all["objects"], &["name", "parent", "leaked", "uses", "kernels"]),
        json!([
            ["mem#3", null, false, 0, []],
            ["mem#5", null, false, 0, []],
            ["mem#2", null, true, 3, ["add"]],
            ["mem#1", null, true, 0, []],
            ["mem#4", "mem#2", true, 3, ["add"]],
        ])
    );
    assert_contains(
        &lab.clscope(&["memory", TRACE]).stdout,
        &["111 kB", "sub-buffer of mem#2", "leaked", "READ_WRITE"],
    );
}

#[test]
fn two_moments_can_be_compared() {
    let lab = Lab::new();
    lab.record(&[program("lives"), "buffers"]);
    let objects = listing(&lab, &[])["objects"].take();
    let [peak, later] = [0, 1].map(|index| format!("{}ns", number(&objects[index]["created_ns"])));
    assert_eq!(listing(&lab, &["--at", &peak])["selected_bytes"], 111_000);
    let between = listing(&lab, &["--between", &peak, &later]);
    assert_eq!(columns(&between["objects"], &["name"]), json!([["mem#3"], ["mem#5"], ["mem#4"]]));
    assert_eq!(
        between["change"],
        json!({"before_bytes": 111_000, "after_bytes": 81_000, "added_bytes": 70_000, "removed_bytes": 100_000, "transient": 0})
    );
    assert_eq!(lab.clscope(&["memory", TRACE, "--between", &later, &peak]).status, 2);
}

#[test]
fn an_image_has_a_size_unless_it_is_a_view() {
    let lab = Lab::new();
    let run = supported!(lab.record(&[program("lives"), "images"]));
    assert_eq!(peak_and_leak(&run), [Some(4096 + 2048), Some(0)]);
}

#[test]
fn svm_is_used_through_any_address_in_it() {
    let lab = Lab::new();
    let run = supported!(lab.record(&[program("lives"), "shared"]));
    assert_eq!(peak_and_leak(&run), [Some(4096 + 512), Some(512)]);
    assert_eq!(columns(&listing(&lab, &[])["objects"], &["kind", "kernels"]), json!([["svm", ["add"]], ["svm", []]]));
}

#[test]
fn objects_of_every_type_can_leak() {
    let lab = Lab::new();
    let run = lab.record(&[program("lives"), "nothing_released"]);
    assert_eq!(
        columns(&run.report["memory"]["leaks"], &["kind", "count"]),
        json!([["buffer", 1], ["event", 2], ["context", 1], ["kernel", 1], ["program", 1], ["queue", 1]])
    );
}

#[test]
fn a_process_takes_its_memory_with_it() {
    let lab = Lab::new();
    let run = lab.record(&[program("lives"), "processes"]);
    assert_eq!(peak_and_leak(&run), [Some(3400), Some(6800)]);
    let contexts = columns(&run.report["memory"]["contexts"], &["context", "peak_bytes"]);
    assert_eq!(contexts, json!([[1, 3000], [1, 3000], [2, 400], [2, 400]]));
}

#[test]
fn what_could_not_be_seen_is_unknown_and_not_leaked() {
    let lab = Lab::new();
    for (options, case, peak, reason) in [
        (&[][..], "killed", Some(5000), "cut short"),
        (&["--paused"], "buffers", None, "paused"),
        (&["--exclude", "clRelease*"], "buffers", None, "--exclude"),
    ] {
        let run = lab.record_with(options, &[program("lives"), case]);
        assert_eq!((peak_and_leak(&run), run.rows("advice").len()), ([peak, None], 0), "{options:?}");
        assert_contains(&lab.clscope(&["report", TRACE]).stdout, &[reason]);
    }
}
