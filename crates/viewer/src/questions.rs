//! All that the page can ask. `examples/typescript.rs` lists the answers' types, and generates the page's.

use anyhow::{Result, ensure};
use clscope_analysis::calls::{self, DispatchCounters, PageFilter};
use clscope_analysis::memory::Selection;
use clscope_analysis::path::{Part, PathSegments};
use clscope_analysis::profile;
use clscope_format::api::Function;
use clscope_index::Search;
use serde::Deserialize;

use super::Viewed;
use crate::answers::{CallsPage, CallsPageRow, Summary};

const MAX_PIXELS: u64 = 1 << 15;
const MAX_TRACKS: usize = 512;
const MAX_OBJECTS: usize = 2000;
const MAX_SEGMENTS: usize = 100_000;
const CALLS_PER_PAGE: usize = 100;

#[derive(Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Question {
    Summary,
    Profile,
    Source { build: String },
    Slices { tracks: Vec<usize>, from_ns: u64, to_ns: u64, pixel_ns: u64 },
    Range { from_ns: u64, to_ns: u64 },
    Find(Search),
    Durations { label: usize },
    Call { call: u64 },
    Calls(CallsWanted),
    Memory { at_ns: Option<u64>, until_ns: Option<u64> },
    Route { from_ns: u64 },
    Comparison,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallsWanted {
    /// Part of the function's name, in any case.
    name: String,
    kernel: Option<String>,
    failed: bool,
    from_ns: u64,
    to_ns: Option<u64>,
    page: usize,
}

impl Question {
    /// Whether the answer takes a pass over the trace, because the index lacks it.
    pub fn is_slow(&self) -> bool {
        matches!(self, Self::Route { .. } | Self::Comparison)
    }
}

impl Viewed {
    /// The answer to a question, in JSON.
    pub fn answer(&self, question: Question) -> Result<String> {
        use serde_json::to_string as json;
        let (trace, index) = (&self.trace, &self.index);
        Ok(match question {
            Question::Summary => json(&self.summary()?),
            Question::Profile => json(&profile::of(trace)),
            Question::Source { build } => json(&index.source(&build)),
            Question::Slices { tracks, from_ns, to_ns, pixel_ns } => {
                let pixels = to_ns.saturating_sub(from_ns) / pixel_ns.max(1);
                ensure!(pixels <= MAX_PIXELS, "{pixels} pixels are more than the limit of {MAX_PIXELS}");
                ensure!(tracks.len() <= MAX_TRACKS, "{} tracks are more than the limit of {MAX_TRACKS}", tracks.len());
                json(&Vec::from_iter(tracks.iter().map(|&track| index.slices(track, &(from_ns..to_ns), pixel_ns))))
            }
            Question::Range { from_ns, to_ns } => json(&index.summarise(&(from_ns..to_ns))),
            Question::Find(search) => json(&index.find(&search)),
            Question::Durations { label } => json(&index.durations(label)),
            Question::Call { call } => {
                let (lookup, run) = index.lookup(trace);
                json(&calls::look_up(lookup, run, call..call.saturating_add(1)).first())
            }
            Question::Calls(wanted) => json(&self.calls(wanted)),
            Question::Memory { at_ns, until_ns } => {
                let selection = match (at_ns, until_ns) {
                    (Some(from), Some(to)) => Selection::Between(from.min(to), from.max(to)),
                    (Some(ns), None) => Selection::At(ns),
                    (None, _) => Selection::All,
                };
                json(&index.memory(selection, MAX_OBJECTS)?)
            }
            Question::Route { .. } if trace.is_sampled() => {
                anyhow::bail!("There is no critical path, since --time-every or --overhead timed only some launches.")
            }
            Question::Route { from_ns } => json(&PathSegments::of(trace, from_ns, MAX_SEGMENTS, &|_| {})),
            Question::Comparison => json(&self.comparison()),
        }?)
    }

    fn summary(&self) -> Result<Summary<'_>> {
        let meanings = Part::ALL.map(|part| (part.name(), part.meaning())).into();
        Ok(Summary { name: &self.name, report: self.index.report_json()?, catalog: self.index.catalog(), meanings })
    }

    fn calls(&self, wanted: CallsWanted) -> CallsPage {
        let name = wanted.name.to_lowercase();
        let functions = Function::ALL.iter().copied().filter(|function| function.name().to_lowercase().contains(&name));
        let filter = PageFilter {
            functions: &Vec::from_iter(functions),
            kernel: wanted.kernel.as_deref(),
            failed: wanted.failed,
            began_ns: wanted.from_ns..wanted.to_ns.unwrap_or(u64::MAX),
        };
        let (lookup, run) = self.index.lookup(&self.trace);
        let counters = self.counters.get_or_init(|| DispatchCounters::of(&self.trace));
        let first = wanted.page.saturating_mul(CALLS_PER_PAGE);
        let records = calls::page(lookup, run, counters, &filter, first..first.saturating_add(CALLS_PER_PAGE + 1));
        let more = records.len() > CALLS_PER_PAGE;
        let rows = records.into_iter().take(CALLS_PER_PAGE).map(|record| CallsPageRow { call: record.index, record });
        CallsPage { rows: rows.collect(), more }
    }
}
