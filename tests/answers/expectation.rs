//! The stored form of an answer, and how a later answer is compared with it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// An array with more items than this is stored [`Abridged`].
const LONGEST_WHOLE: usize = 150;
/// The number of blocks in an abridged array, at most.
const BLOCKS: usize = 40;
const ABRIDGED_KEY: &str = "$abridged";
/// Sums of floats may be taken in another order.
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// A long array, in blocks. Each block keeps its first item, to show a difference, and a digest, to miss none.
#[derive(Serialize, Deserialize)]
struct Abridged {
    length: usize,
    /// The paths inside the items that the digests cover, so that the items may gain keys.
    paths: BTreeSet<String>,
    blocks: Vec<(Value, String)>,
}

fn blocks_of(items: &[Value]) -> std::slice::Chunks<'_, Value> {
    items.chunks(items.len().div_ceil(BLOCKS))
}

pub fn from_answer(answer: Value) -> Value {
    match answer {
        Value::Array(items) if items.len() > LONGEST_WHOLE => {
            let mut paths = BTreeSet::new();
            for item in &items {
                visit(item, &mut String::new(), &mut |path, _| _ = paths.insert(path.to_owned()));
            }
            let blocks = blocks_of(&items).map(|block| (from_answer(block[0].clone()), digest(block, &paths)));
            json!({ ABRIDGED_KEY: Abridged { length: items.len(), blocks: blocks.collect(), paths } })
        }
        Value::Array(items) => items.into_iter().map(from_answer).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, from_answer(value))).collect(),
        scalar => scalar,
    }
}

/// Shows a value and all inside it, in the order of their keys. An array's items share one path.
fn visit(value: &Value, path: &mut String, show: &mut impl FnMut(&str, &Value)) {
    show(path, value);
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter().map(|item| ("*", item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (&**key, value)).collect(),
        _ => return,
    };
    children.sort_by_key(|&(key, _)| key);
    let length = path.len();
    for (key, child) in children {
        path.extend(["/", key]);
        visit(child, path, show);
        path.truncate(length);
    }
}

fn digest(items: &[Value], paths: &BTreeSet<String>) -> String {
    let mut hasher = Sha256::new();
    let mut add = |path: &str, value: &Value| {
        if paths.contains(path) {
            hasher.update(match value {
                Value::Array(_) => format!("{path}[\n"),
                Value::Object(_) => format!("{path}{{\n"),
                Value::Number(number) if number.is_f64() => format!("{path}={:.8e}\n", number.as_f64().unwrap()),
                scalar => format!("{path}={scalar}\n"),
            });
        }
    };
    items.iter().for_each(|item| visit(item, &mut String::new(), &mut add));
    hasher.finalize()[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A line for each place where the answer departs from what is expected. Added keys are no departure.
pub fn differences(expected: &Value, found: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    compare(expected, found, "", &mut lines);
    lines
}

fn compare(expected: &Value, found: &Value, at: &str, lines: &mut Vec<String>) {
    match (expected, found) {
        (Value::Object(fields), Value::Array(items)) if fields.contains_key(ABRIDGED_KEY) => {
            compare_abridged(&Abridged::deserialize(&fields[ABRIDGED_KEY]).unwrap(), items, at, lines);
        }
        (Value::Object(expected), Value::Object(found)) => {
            for (key, expected) in expected {
                match found.get(key) {
                    Some(found) => compare(expected, found, &format!("{at}/{key}"), lines),
                    None => lines.push(format!("{at}/{key}: expected {}, but the key is gone", brief(expected))),
                }
            }
        }
        (Value::Array(expected), Value::Array(found)) => {
            if expected.len() != found.len() {
                let odd = brief(expected.get(found.len()).unwrap_or_else(|| &found[expected.len()]));
                lines.push(format!("{at}: expected {} items, found {}; unpaired: {odd}", expected.len(), found.len()));
            }
            for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                compare(expected, found, &format!("{at}/{index}"), lines);
            }
        }
        _ if expected == found || are_close_floats(expected, found) => {}
        _ => lines.push(format!("{at}: expected {}, found {}", brief(expected), brief(found))),
    }
}

fn compare_abridged(expected: &Abridged, found: &[Value], at: &str, lines: &mut Vec<String>) {
    if expected.length != found.len() {
        return lines.push(format!("{at}: expected {} items, found {}", expected.length, found.len()));
    }
    let (mut first, mut unexplained) = (0, Vec::new());
    for ((sample, expected_digest), block) in expected.blocks.iter().zip(blocks_of(found)) {
        let before = lines.len();
        compare(sample, &block[0], &format!("{at}/{first}"), lines);
        if lines.len() == before && *expected_digest != digest(block, &expected.paths) {
            let last = first + block.len() - 1;
            unexplained.push(format!("{at}: items {first} to {last} differ; compare with an earlier build's output"));
        }
        first += block.len();
    }
    lines.extend(unexplained);
}

fn are_close_floats(expected: &Value, found: &Value) -> bool {
    let float = |value: &Value| value.as_f64().filter(|_| value.is_f64());
    float(expected).zip(float(found)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * RELATIVE_TOLERANCE)
}

fn brief(value: &Value) -> String {
    const LONGEST: usize = 300;
    let text = value.to_string();
    if text.len() > LONGEST { format!("{}...", &text[..text.floor_char_boundary(LONGEST)]) } else { text }
}

#[test]
fn an_answer_may_gain_keys_and_change_in_no_other_way() {
    let rows = Value::from_iter((0..1000).map(|row| json!({ "ns": row, "args": { "size": [row, 1] } })));
    let original = json!({ "total_ns": 1_000_000_000_000u64, "share": 0.3, "few": [1, 2], "rows": rows });
    let expected = from_answer(original.clone());
    let after = |change: fn(&mut Value)| {
        let mut answer = original.clone();
        change(&mut answer);
        differences(&expected, &answer).join("\n")
    };
    assert_eq!(after(|answer| answer["added"] = json!(1)), "");
    assert_eq!(after(|answer| answer["rows"][26]["args"]["ns"] = json!(1)), "");
    assert_eq!(after(|answer| answer["share"] = json!(0.1 + 0.2)), "");

    assert_eq!(after(|answer| answer["share"] = json!(0.3001)), "/share: expected 0.3, found 0.3001");
    assert_ne!(after(|answer| answer["total_ns"] = json!(1_000_000_000_001u64)), "");
    assert_eq!(after(|answer| answer["few"] = json!([1])), "/few: expected 2 items, found 1; unpaired: 2");
    assert!(after(|answer| _ = answer.as_object_mut().unwrap().remove("share")).contains("the key is gone"));
    assert_eq!(after(|answer| answer["rows"][25]["ns"] = json!(0)), "/rows/25/ns: expected 25, found 0");
    assert!(after(|answer| answer["rows"][26]["args"]["size"][1] = json!(2)).contains("items 25 to 49 differ"));
    assert!(after(|answer| answer["rows"][999]["args"] = json!({})).contains("items 975 to 999 differ"));
}
