//! Chooses the questions for a trace from what is in it. Only a renewal does so: a check asks the stored ones.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::reader::{BASELINE, OUTPUT, Question, Reader, TRACE};

pub fn for_trace(reader: &mut Reader) -> Vec<Question> {
    let summary = reader.ask(&Question::Viewer(json!({ "ask": "summary" })))["body"].take();
    let calls = match reader.ask(&command(&["calls", TRACE, "--json"]))["stdout"].take() {
        Value::Array(calls) => calls,
        other => panic!("expected several calls, found {other}"),
    };
    let contents = Contents { summary, calls };
    let viewer = contents.viewer_questions().into_iter().map(Question::Viewer);
    // The report comes first and last, so that it is checked both before and after any cache is written.
    let report = || command(&["report", TRACE, "--json"]);
    [report()].into_iter().chain(contents.commands()).chain(viewer).chain([report()]).collect()
}

fn command(words: &[&str]) -> Question {
    Question::Command(words.iter().map(|&word| word.to_owned()).collect())
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], |items| items)
}

/// At most this many of the items, evenly spaced, with the first and the last.
fn spread<T>(items: impl IntoIterator<Item = T>, count: usize) -> Vec<T> {
    let items = Vec::from_iter(items);
    let chosen = BTreeSet::from_iter((0..count).map(|step| step * items.len().saturating_sub(1) / (count - 1)));
    items.into_iter().enumerate().filter(|(at, _)| chosen.contains(at)).map(|(_, item)| item).collect()
}

/// The distinct values of a key, as words of a command.
fn words(rows: &[Value], key: &str) -> BTreeSet<String> {
    let values = rows.iter().map(|row| &row[key]).filter(|value| !value.is_null());
    values.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect()
}

struct Contents {
    summary: Value,
    calls: Vec<Value>,
}

impl Contents {
    fn rows(&self, table: &str) -> &[Value] {
        items(&self.summary["report"][table])
    }

    /// The start of the call that comes this far through the list. Even steps of time would mostly land in builds.
    fn time_at(&self, percent: usize) -> u64 {
        self.calls[(self.calls.len() - 1) * percent / 100]["start_ns"].as_u64().unwrap()
    }

    fn commands(&self) -> Vec<Question> {
        let mut questions = vec![
            command(&["hotspots", TRACE, "--folded"]),
            command(&["export", TRACE, "--to", "csv", "-o", OUTPUT]),
            command(&["export", TRACE, "--to", "chrome", "-o", OUTPUT]),
            command(&["export", TRACE, "--to", "atp", "-o", OUTPUT]),
        ];
        let mut ask =
            |name: &str, options: &[&str]| questions.push(command(&[&[name, TRACE, "--json"], options].concat()));
        ["calls", "builds", "memory", "hotspots"].into_iter().for_each(|name| ask(name, &[]));
        ask("lines", &["--asm"]);
        ask("diff", &[BASELINE, "--fail-over", "10"]);
        ask("diff", &[TRACE, "--new-rerun", TRACE]);

        let [early, middle, late] = [20, 55, 90].map(|percent| format!("{}ns", self.time_at(percent)));
        ["0", &early, &middle, &late, "1h"].into_iter().for_each(|time| ask("memory", &["--at", time]));
        ask("memory", &["--between", &early, &late]);
        ask("memory", &["--between", &middle, "1h"]);
        ask("calls", &["--failed"]);
        ask("calls", &["--from", &middle, "--limit", "20"]);
        ask("calls", &["--from", &early, "--to", &middle, "--name", "clEnqueue*"]);
        ask("calls", &["--min-duration", "1ms", "--limit", "20"]);
        for (key, option) in [("process", "--process"), ("thread", "--thread")] {
            spread(words(&self.calls, key), 2).iter().for_each(|id| ask("calls", &[option, id, "--limit", "30"]));
        }
        for kernel in spread(words(self.rows("kernels"), "name"), 2) {
            ask("calls", &["--kernel", &kernel, "--from", &early, "--limit", "20"]);
            ask("lines", &["--kernel", &kernel]);
        }

        let ranges = spread(words(self.rows("ranges"), "name"), 4).into_iter().map(|name| ("--range", name));
        let ranks = spread(words(items(&self.summary["report"]["cluster"]["ranks"]), "rank"), 2);
        for (option, value) in ranges.chain(ranks.iter().map(|rank| ("--rank", rank.clone()))) {
            ask("report", &[option, &value]);
            ask("calls", &[option, &value]);
            ask("diff", &[TRACE, option, &value]);
        }
        ask("report", &["--range", "no such range"]);
        ask("report", &["--rank", "99"]);
        for rank in &ranks {
            questions.push(command(&["lines", TRACE, "--json", "--rank", rank]));
            questions.push(command(&["export", TRACE, "--to", "csv", "--rank", rank, "-o", OUTPUT]));
        }
        questions
    }

    fn viewer_questions(&self) -> Vec<Value> {
        let catalog = &self.summary["catalog"];
        let (end, tracks) = (catalog["end_ns"].as_u64().unwrap(), Vec::from_iter(0..items(&catalog["tracks"]).len()));
        let labels = Vec::from_iter(0..items(&catalog["labels"]).len());
        let [early, middle, later, late] = [20, 55, 57, 90].map(|percent| self.time_at(percent));

        let mut questions = Vec::from(["summary", "profile", "comparison", "memory"].map(|ask| json!({ "ask": ask })));
        let builds = spread(words(self.rows("builds"), "build"), 3).into_iter().chain(["none".to_owned()]);
        questions.extend(builds.map(|build| json!({ "ask": "source", "build": build })));
        for (from, to) in [(0, end), (early, late), (middle, later), (0, 1000)] {
            let pixel = (to - from) / 300 + 1;
            questions
                .push(json!({ "ask": "slices", "tracks": tracks, "from_ns": from, "to_ns": to, "pixel_ns": pixel }));
            questions.push(json!({ "ask": "range", "from_ns": from, "to_ns": to }));
            questions.push(json!({ "ask": "memory", "at_ns": from, "until_ns": to }));
        }
        for time in [0, early, middle, late, end] {
            questions.push(json!({ "ask": "memory", "at_ns": time }));
        }
        questions.extend([0, middle, late].map(|from| json!({ "ask": "route", "from_ns": from })));
        questions.extend(spread(&labels, 12).iter().map(|label| json!({ "ask": "durations", "label": label })));

        let searches = spread(&labels, 4).into_iter().map(|&label| (vec![label], false)).chain([(vec![], true)]);
        for (labels, troubled) in searches {
            for (past, backwards) in [(None, false), (Some((middle, 0)), false), (Some((middle, 0)), true)] {
                questions.push(
                    json!({ "ask": "find", "labels": labels, "troubled": troubled, "past": past, "backwards": backwards }),
                );
            }
        }

        let indices =
            |is_wanted: fn(&Value) -> bool| (0..self.calls.len()).filter(move |&at| is_wanted(&self.calls[at]));
        let inspected = [
            spread(0..=self.calls.len(), 12),
            spread(indices(|call| call["command"].is_object()), 16),
            spread(indices(|call| call["result"] != 0), 6),
            spread(indices(|call| call["name"] == "clFinish" || call["name"] == "clWaitForEvents"), 6),
        ];
        questions
            .extend(BTreeSet::from_iter(inspected.concat()).iter().map(|call| json!({ "ask": "call", "call": call })));

        let kernel = words(self.rows("kernels"), "name").pop_first();
        let pages = [
            json!({ "page": 0 }),
            json!({ "page": (self.calls.len() - 1) / 100 }),
            json!({ "name": "enqueue", "from_ns": early, "to_ns": late, "page": 1 }),
            json!({ "kernel": kernel, "from_ns": late }),
            json!({ "failed": true }),
            json!({ "name": "no such function" }),
        ];
        for filter in pages {
            let mut question = json!({ "ask": "calls", "name": "", "failed": false, "from_ns": 0, "page": 0 });
            question.as_object_mut().unwrap().extend(filter.as_object().unwrap().clone());
            questions.push(question);
        }
        questions
    }
}
