//! A zoom index: a trace's calls, commands and counters, laid out so that drawing them costs what the pixels do.
//!
//! Each thread, queue and counter is a [`Track`] of lanes. A lane holds spans that do not overlap, in order, under a
//! tree of sums. All of it lives in one mapped file, with the report, so a trace is walked only when first opened.

mod catalog;
mod column;
mod counter;
mod durations;
mod indexer;
mod lane;
mod queries;
mod sink;
mod span;
mod stack;

use std::fs::File;
use std::io;

pub use catalog::{Catalog, Label, ProcessName, Source, Subject, Track, Unit};
use clscope_model::{Progress, Trace};
use clscope_store::cache::{Cache, Kind, Mapped};
pub use durations::Durations;
use indexer::Indexed;
use lane::{Lane, Layout};
pub use queries::{Found, RangeRow, Search};
use serde::{Deserialize, Serialize};
use sink::Sink;
pub use span::{Slice, State};

pub struct Index {
    bytes: Mapped,
    directory: Directory,
}

/// The end of the file: JSON, and then its offset.
#[derive(Serialize, Deserialize)]
struct Directory {
    report: serde_json::Value,
    catalog: Catalog,
    sources: Vec<Source>,
    /// For each track.
    lanes: Vec<Vec<Layout>>,
}

impl Index {
    /// Uses the trace's cached index if that is fresh, and otherwise builds one. Where the trace does not keep it, it
    /// lasts only as long as this value.
    pub fn open(trace: &Trace, progress: Progress<'_>) -> io::Result<Self> {
        Cache::new(trace, Kind::Index).map_or_write(Self::read, |file| Self::write(trace, file, progress))
    }

    /// Walks the trace, and writes its index to an empty file.
    fn write(trace: &Trace, file: &File, progress: Progress<'_>) -> io::Result<()> {
        let mut sink = Sink::new(file)?;
        let Indexed { report, catalog, sources, lanes } = indexer::index(trace, &mut sink, progress);
        report.store_in(trace);
        let directory = Directory { report: serde_json::to_value(report)?, catalog, sources, lanes };
        let offset = sink.append(&serde_json::to_vec(&directory)?);
        sink.append(&offset.to_le_bytes());
        sink.finish()
    }

    fn read(bytes: Mapped) -> io::Result<Self> {
        let damaged = || io::Error::other("the index is damaged");
        let (rest, offset) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let json = usize::try_from(u64::from_le_bytes(*offset)).ok().and_then(|offset| rest.get(offset..));
        let directory: Directory = serde_json::from_slice(json.ok_or_else(damaged)?)?;
        let spans = directory.lanes.iter().flatten().fold(0, |sum: usize, lane| sum.saturating_add(lane.len()));
        if spans > bytes.len() { Err(damaged()) } else { Ok(Self { bytes, directory }) }
    }

    /// As `clscope report --json` has it.
    pub fn report(&self) -> &serde_json::Value {
        &self.directory.report
    }

    pub fn catalog(&self) -> &Catalog {
        &self.directory.catalog
    }

    pub fn sources(&self) -> &[Source] {
        &self.directory.sources
    }

    fn lanes(&self, track: usize) -> impl Iterator<Item = Lane<'_>> {
        self.directory.lanes.get(track).into_iter().flatten().map(|layout| layout.open(&self.bytes))
    }

    /// The lanes of threads and queues, each with its track.
    fn event_lanes(&self) -> impl Iterator<Item = (usize, Lane<'_>)> {
        let tracks = self.catalog().tracks.iter().enumerate();
        let tracks = tracks.filter(|(_, track)| !matches!(track.subject, Subject::Counter { .. }));
        tracks.flat_map(|(track, _)| self.lanes(track).map(move |lane| (track, lane)))
    }
}
