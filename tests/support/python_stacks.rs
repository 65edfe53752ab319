//! Compares the stacks that clscope took of `tests/programs/stacks.py` with those that Python printed.

use serde_json::{Value, json};

/// `calls` are those of `clFinish`, all with their stacks.
pub fn assert_same(calls: &[Value], printed: &str) {
    let python_frames = |call: &Value| {
        let frames = call["stack"].as_array().unwrap().iter().filter(|frame| frame["module"].is_null());
        Value::from_iter(frames.map(|frame| json!([frame["function"], frame["file"], frame["line"]])))
    };
    let expected = Vec::from_iter(printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!((calls.len(), expected.len()), (50, 50));
    for (call, expected) in calls.iter().zip(&expected) {
        assert_eq!(&python_frames(call), expected);
        assert_eq!([&call["site"]["file"], &call["site"]["line"]], [&expected[0][1], &expected[0][2]]);
    }
}
