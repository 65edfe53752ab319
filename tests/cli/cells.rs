//! The session that records a notebook's cells. `python/tests` has the tests with a real notebook.

use serde_json::{Value, json};

use crate::support::{Lab, TRACE, assert_contains, clscope};

#[test]
fn a_result_that_cannot_be_stored_is_in_the_cells_summary_and_its_trace() {
    let lab = Lab::new();
    let cell = json!({ "options": ["-o", TRACE, "--lines"], "name": "cell", "folder": lab.path(""), "variables": {} });
    // Once the cell has begun, a folder takes the place of its line costs.
    let script = r#"{
        echo "$1"
        until [ "$(wc -l <answers)" = 2 ]; do sleep 0.01; done
        for launcher in "$2"/*/; do mkdir -p "$launcher/profile.json/taken"; done
        echo '"end"'
    } | "$0" internal session $$ >>answers; tail -n 1 answers"#;
    lab.write("answers", "");
    let ended: Value = lab.run(&["sh", "-c", script, clscope(), &json!({ "begin": cell }).to_string(), TRACE]).json();
    let said = ["output-not-writable", "Cannot store", "profile.json"];
    assert_contains(ended["summary"].as_str().unwrap(), &said);
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &said);
}
