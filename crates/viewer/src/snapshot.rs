//! The answers that an exported page carries with it. `web/src/data/embedded.ts` reads them.

use anyhow::{Result, ensure};
use clscope_analysis::calls::Inspection;
use clscope_model::{count_of, units};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Question, Viewed};
use crate::calls::CallsWanted;

/// The most that a page's answers take up. What does not fit is left out, in the reverse of the order in which it is added.
pub const MAX_BYTES: usize = 60_000_000;
/// The most spans that a page holds. Past it, neighbours are merged.
const MAX_SLICES: u64 = 200_000;
/// The most calls that keep their arguments in a page; and the most that do so because they failed.
const MAX_CALLS: u64 = 20_000;
const MAX_FAILED_CALLS: usize = 1000;
const MAX_LIVES: usize = 100_000;

/// JSON that can stand in a script element.
pub struct Snapshot {
    pub answers: String,
    /// Apart, since the page reads them with a slower parser that keeps 64-bit numbers whole.
    pub calls: String,
    /// A sentence for each kind of detail that was left out.
    pub omissions: Vec<String>,
}

/// In JSON, `<` occurs only in strings. Without it, no text from the trace can end the element.
fn embeddable(value: &impl Serialize) -> String {
    json!(value).to_string().replace('<', "\\u003c")
}

/// The bytes that a page still has room for.
struct Room(usize);

impl Room {
    fn take(&mut self, value: &impl Serialize) -> bool {
        self.0.checked_sub(embeddable(value).len() + 1).map(|left| self.0 = left).is_some()
    }
}

impl Viewed {
    pub(super) fn snapshot(&self, max_bytes: usize) -> Result<Snapshot> {
        let answer = |question| anyhow::Ok(serde_json::from_str::<Value>(&self.answer(question)?)?);
        let (index, catalog, mut room) = (&self.index, self.index.catalog(), Room(max_bytes));
        let count = |count| count_of(count, "");
        let part = self.trace.limit.as_ref().map(|limit| format!("It has only {}.", limit.name()));
        let mut omissions = Vec::from_iter(part);

        let spans: u64 = catalog.tracks.iter().map(|track| track.spans).sum();
        let pixel_ns = if spans > MAX_SLICES { self.finest_pixel_ns() } else { 1 };
        if spans > MAX_SLICES {
            omissions.push(format!(
                "The timeline has more than {} events, so those shorter than {} are merged.",
                count(MAX_SLICES),
                units::time(pixel_ns),
            ));
        }
        let tracks =
            Vec::from_iter((0..catalog.tracks.len()).map(|track| index.slices(track, &(0..u64::MAX), pixel_ns)));
        let mut answers = json!({
            "summary": answer(Question::Summary)?,
            "tracks": tracks,
            "is_merged": spans > MAX_SLICES,
            "lives": index.memory_lives(MAX_LIVES),
        });
        ensure!(
            room.take(&answers),
            "the report and the timeline alone need more than {} MB; export a part with --from and --to, or use `clscope view`",
            max_bytes / 1_000_000
        );

        // Each of these is the answer, or the sentence that the page shows in its place.
        let kernels = catalog.labels.iter().enumerate().filter(|(_, label)| label.kind == "kernel");
        let durations = Value::from_iter(kernels.map(|(label, _)| (label.to_string(), json!(index.durations(label)))));
        for (key, name, answer) in [
            ("comparison", "the comparison", answer(Question::Comparison)),
            ("memory", "the memory objects", answer(Question::Memory { at_ns: None, until_ns: None })),
            ("profile", "the line costs", answer(Question::Profile)),
            ("durations", "the kernels' durations", Ok(durations)),
            ("route", "the critical path", answer(Question::Route { from_ns: 0 })),
            ("device_stacks", "the device time by stack", answer(Question::DeviceStacks)),
        ] {
            answers[key] = match answer {
                Ok(answer) if room.take(&answer) => json!({ "answer": answer }),
                Ok(_) => {
                    omissions.push(format!("There was no room for {name}."));
                    json!({ "refusal": format!("This file had no room for {name}.") })
                }
                Err(error) => json!({ "refusal": error.to_string() }),
            };
        }
        let memory = &answers["memory"]["answer"];
        let objects = memory["objects"].as_array().map_or(0, Vec::len) as u64;
        if memory["selected"].as_u64() > Some(objects) {
            omissions.push(format!("Only the {} largest memory objects are listed.", count(objects)));
        }

        let (failed, has_all_failed) = self.failed_calls(&mut room);
        // Sources may take only half of what is left, so that calls have room too.
        let (mut half, mut lacks_sources) = (Room(room.0 / 2), false);
        room.0 -= half.0;
        answers["sources"] = json!(Vec::from_iter(index.each_source().filter(|source| {
            let fits = half.take(source);
            lacks_sources |= !fits;
            fits
        })));
        room.0 += half.0;
        omissions.extend(lacks_sources.then(|| "There was no room for some builds' source.".to_owned()));

        let mut calls = self.first_calls(&mut room);
        let all_calls = index.report()["totals"]["calls"].as_u64().unwrap_or(0);
        let kept_calls = calls.iter().map(|call| call.record.repeats.unwrap_or(1)).sum();
        let lacks_calls = (all_calls > kept_calls).then(|| {
            let ([kept, all], which) =
                ([kept_calls, all_calls].map(count), if has_all_failed { "those" } else { "some" });
            format!("Only the first {kept} of {all} calls are listed, and {which} that failed.")
        });
        omissions.extend(lacks_calls.clone());
        let last = calls.last().map(|last| last.call);
        calls.extend(failed.into_iter().filter(|failed| Some(failed.call) > last));

        (answers["lacks_calls"], answers["has_all_failed"], answers["omissions"]) =
            (json!(lacks_calls), json!(has_all_failed), json!(omissions));
        Ok(Snapshot { answers: embeddable(&answers), calls: embeddable(&calls), omissions })
    }

    fn first_calls(&self, room: &mut Room) -> Vec<Inspection> {
        let (lookup, _) = self.index.lookup(&self.trace);
        let first_shown = || lookup.matching(|class| !class.is_hidden(), &(0..u64::MAX), 0..1).pop();
        let first = self.trace.limit.as_ref().and_then(|_| first_shown()).map_or(0, |found| found.call().index);
        self.inspect(first..first + MAX_CALLS).into_iter().take_while(|call| room.take(call)).collect()
    }

    /// Also returns whether those are all.
    fn failed_calls(&self, room: &mut Room) -> (Vec<Inspection>, bool) {
        let (records, total) = self.matching(&CallsWanted::failed(), 0..MAX_FAILED_CALLS);
        let each = records.iter().flat_map(|record| self.inspect(record.index..record.index + 1));
        let kept = Vec::from_iter(each.take_while(|call| room.take(call)));
        let is_all = kept.len() == total;
        (kept, is_all)
    }

    /// Halves the pixel for as long as the slices fit, so that idle stretches cost no detail.
    fn finest_pixel_ns(&self) -> u64 {
        let catalog = self.index.catalog();
        let fits = |pixel_ns: &u64| {
            let lanes = (0..catalog.tracks.len()).flat_map(|track| self.index.slices(track, &(0..u64::MAX), *pixel_ns));
            lanes.map(|slices| slices.len() as u64).sum::<u64>() <= MAX_SLICES
        };
        let coarsest = catalog.end_ns.max(1);
        let pixels = std::iter::successors(Some(coarsest), |ns| Some(ns / 2).filter(|&ns| ns > 0));
        pixels.take_while(fits).last().unwrap_or(coarsest)
    }
}

#[test]
fn a_snapshot_fits_any_limit_and_says_what_it_left_out() {
    /// The keys and the sentences of what is left out are not counted against the limit.
    const SLACK: usize = 2000;
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/answers/traces/stacks.clscope");
    let trace = clscope_model::Trace::open(path.as_ref()).unwrap();
    let viewed = Viewed::new(("stacks".to_owned(), trace), None, &|_| {}).unwrap();
    let size = |snapshot: &Snapshot| snapshot.answers.len() + snapshot.calls.len();
    let (mut limit, mut omitted) = (size(&viewed.snapshot(MAX_BYTES).unwrap()), String::new());
    let refusal = loop {
        limit = limit * 3 / 4;
        match viewed.snapshot(limit) {
            Ok(snapshot) => {
                assert!(size(&snapshot) <= limit + SLACK && !snapshot.omissions.is_empty(), "{limit}");
                omitted += &snapshot.omissions.concat();
            }
            Err(error) => break error.to_string(),
        }
    };
    assert!(omitted.contains("Only the first") && omitted.contains("no room for"), "{omitted}");
    assert!(refusal.contains("--from and --to"), "{refusal}");
}
