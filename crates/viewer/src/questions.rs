//! All that the page can ask. `examples/typescript.rs` lists the answers' types, and generates the page's.

use anyhow::{Result, ensure};
use clscope_analysis::memory::Selection;
use clscope_analysis::path::{Part, PathSegments};
use clscope_analysis::profile;
use clscope_analysis::stack_times::{StackTimes, Wanted};
use clscope_index::Search;
use serde::Deserialize;

use super::Viewed;
use crate::answers::{StackTime, Summary};
use crate::calls::CallsWanted;

const MAX_PIXELS: u64 = 1 << 15;
const MAX_TRACKS: usize = 512;
const MAX_OBJECTS: usize = 2000;
const MAX_SEGMENTS: usize = 100_000;
const MAX_STACKS: usize = 5000;

#[derive(Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Question {
    Summary,
    Profile,
    Source {
        build: String,
    },
    Slices {
        tracks: Vec<usize>,
        from_ns: u64,
        to_ns: u64,
        pixel_ns: u64,
    },
    Range {
        from_ns: u64,
        to_ns: u64,
    },
    Find(Search),
    Durations {
        label: usize,
    },
    Call {
        call: u64,
    },
    Calls(CallsWanted),
    Memory {
        at_ns: Option<u64>,
        until_ns: Option<u64>,
    },
    Route {
        from_ns: u64,
    },
    Comparison,
    /// As `Range`, for one process.
    ProcessRange {
        process: usize,
        from_ns: u64,
        to_ns: u64,
    },
    Enqueued {
        process: usize,
        thread: u64,
        from_ns: u64,
        to_ns: u64,
    },
    Context {
        call: u64,
    },
    DeviceStacks,
}

impl Question {
    /// Whether the answer takes a pass over the trace, because the index lacks it.
    pub fn is_slow(&self) -> bool {
        matches!(self, Self::Route { .. } | Self::Comparison | Self::DeviceStacks)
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
            Question::Call { call } => json(&self.inspect(call..call.saturating_add(1)).first()),
            Question::Calls(wanted) => json(&self.calls(&wanted)),
            Question::Memory { at_ns, until_ns } => {
                let selection = match (at_ns, until_ns) {
                    (Some(from), Some(to)) => Selection::Between(from.min(to), from.max(to)),
                    (Some(ns), None) => Selection::At(ns),
                    (None, _) => Selection::All,
                };
                json(&index.memory(selection, MAX_OBJECTS)?)
            }
            Question::Route { from_ns } => {
                let basis = &index.report()["figures"]["critical_path"];
                ensure!(
                    basis["basis"] != "unknown",
                    "There is no critical path. {}",
                    basis["reason"].as_str().unwrap_or_default()
                );
                json(&PathSegments::of(trace, from_ns, MAX_SEGMENTS, &|_| {}))
            }
            Question::ProcessRange { process, from_ns, to_ns } => {
                json(&index.summarise_process(&(from_ns..to_ns), Some(process)))
            }
            Question::Enqueued { process, thread, from_ns, to_ns } => {
                json(&self.enqueued(process, thread, &(from_ns..to_ns))?)
            }
            Question::Context { call } => json(&self.context(call)),
            Question::DeviceStacks => json(&self.device_stacks()),
            Question::Comparison => json(&self.comparison()),
        }?)
    }

    fn summary(&self) -> Result<Summary<'_>> {
        let meanings = Part::ALL.map(|part| (part.name(), part.meaning())).into();
        let tunings = self.trace.launchers.iter().flat_map(|launcher| launcher.tunings()).flatten().collect();
        Ok(Summary {
            name: &self.name,
            report: self.index.report_json()?,
            catalog: self.index.catalog(),
            meanings,
            tunings,
        })
    }

    /// The costliest first.
    fn device_stacks(&self) -> Vec<StackTime> {
        let mut times = StackTimes::of(&self.trace, Wanted::HostAndDevice, &|_| {}).device.into_iter();
        let mut stacks = Vec::from_iter(times.by_ref().take(MAX_STACKS).map(|time| {
            let unknown = time.stack.is_empty().then(|| "(no stack)".to_owned());
            let frames = time.stack.iter().rev().map(|frame| frame.label());
            StackTime { path: frames.chain(unknown).chain([time.name]).collect(), ns: time.device_ns }
        }));
        let rest = times.map(|time| time.device_ns).reduce(u64::saturating_add);
        stacks.extend(rest.map(|ns| StackTime { path: vec!["(smaller stacks)".to_owned()], ns }));
        stacks
    }
}
