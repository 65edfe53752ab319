//! The answers that an exported page carries with it. `web/src/data/embedded.ts` reads them.

use anyhow::Result;
use clscope_analysis::calls;
use clscope_model::{count_of, units};
use serde_json::{Value, json};

use super::{Question, Viewed};

/// The most spans that a page holds. Past it, neighbours are merged.
const MAX_SLICES: u64 = 200_000;
/// The most calls that keep their arguments in a page.
const MAX_CALLS: u64 = 20_000;

impl Viewed {
    /// Also returns a sentence for each kind of detail that was left out, as the page shows them.
    pub(super) fn snapshot(&self) -> Result<(Value, Vec<String>)> {
        let answer = |question| anyhow::Ok(serde_json::from_str::<Value>(&self.answer(question)?)?);
        let (index, catalog) = (&self.index, self.index.catalog());
        let count = |count| count_of(count, "");
        let part = self.trace.limit.as_ref().map(|limit| format!("It has only {}.", limit.name()));
        let mut omissions = Vec::from_iter(part);

        let spans: u64 = catalog.tracks.iter().map(|track| track.spans).sum();
        let pixel_ns = if spans > MAX_SLICES { self.finest_pixel_ns() } else { 1 };
        if spans > MAX_SLICES {
            omissions.push(format!(
                "The timeline has more than {} events, so those shorter than {} are merged, and searches and ranges \
                 take each group for its longest.",
                count(MAX_SLICES),
                units::time(pixel_ns),
            ));
        }
        let tracks = (0..catalog.tracks.len()).map(|track| index.slices(track, &(0..u64::MAX), pixel_ns));

        let (lookup, run) = index.lookup(&self.trace);
        let first_shown = || lookup.matching(|class| !class.is_hidden(), &(0..u64::MAX), 0..1).pop();
        let first = self.trace.limit.as_ref().and_then(|_| first_shown()).map_or(0, |found| found.call().index);
        let calls = calls::look_up(lookup, run, first..first + MAX_CALLS);
        let all_calls = index.report()["totals"]["calls"].as_u64().unwrap_or(0);
        let kept_calls = calls.iter().map(|call| call.record.repeats.unwrap_or(1)).sum();
        if all_calls > kept_calls {
            let [kept, all] = [kept_calls, all_calls].map(count);
            omissions.push(format!("Only the first {kept} of {all} calls are listed, with their arguments."));
        }

        let memory = answer(Question::Memory { at_ns: None, until_ns: None })?;
        let objects = memory["objects"].as_array().map_or(0, Vec::len) as u64;
        if memory["selected"].as_u64() > Some(objects) {
            omissions.push(format!("Only the {} largest memory objects are kept.", count(objects)));
        }

        let kernels = catalog.labels.iter().enumerate().filter(|(_, label)| label.kind == "kernel");
        let snapshot = json!({
            "summary": answer(Question::Summary)?,
            "profile": answer(Question::Profile)?,
            "route": answer(Question::Route { from_ns: 0 })?,
            "comparison": self.comparison(),
            "sources": Vec::from_iter(index.each_source()),
            "durations": Value::from_iter(kernels.map(|(label, _)| (label.to_string(), json!(index.durations(label))))),
            "tracks": tracks.collect::<Vec<_>>(),
            "calls": calls,
            "memory": memory,
            "omissions": omissions,
        });
        Ok((snapshot, omissions))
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
