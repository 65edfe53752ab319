//! A zoom index: a trace's calls, commands and counters, laid out so that drawing them costs what the pixels do.
//!
//! Each thread, queue and counter is a [`Track`] of rows. A row holds spans that do not overlap, in order, under a
//! tree of sums. All of it lives in one mapped file, with the report, and tables
//! for looking up calls and memory objects, so a trace is read only when it is first opened.

mod catalog;
mod column;
mod counter;
mod deprecated;
mod durations;
mod indexer;
mod iterations;
mod labels;
mod names;
mod queries;
mod row;
mod span;
mod stack;

use std::fs::File;
use std::io;
use std::sync::OnceLock;

pub use catalog::{Catalog, Label, Landmark, ProcessName, Source, Subject, Track, Unit};
use clscope_analysis::memory::{Inventory, Listing, Selection};
use clscope_model::{Progress, Run, Trace};
use clscope_store::cache::{Cache, Kind, Mapped};
use clscope_store::{Extent, Lookup, LookupLayout, Sink};
pub use durations::Durations;
use indexer::Indexed;
use names::{Names, StoredSource};
pub use queries::{Found, RangeRow, Search};
use row::{Layout, Row};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
pub use span::{Slice, State};
use zerocopy::FromBytes;

pub struct Index {
    bytes: Mapped,
    directory: Directory,
    run: Run,
    /// The sources that [`Index::sources`] returns, once it has been called.
    all_sources: OnceLock<Vec<Source>>,
    parsed_report: OnceLock<serde_json::Value>,
}

/// The end of the file: JSON, and then its offset and its length.
#[derive(Serialize, Deserialize)]
struct Directory {
    /// As JSON text. Parsed, it would take ten times the room.
    report: Extent,
    catalog: Catalog,
    sources: Vec<StoredSource>,
    /// Each track's rows.
    rows: Vec<Vec<Layout>>,
    names: Extent,
    lookup: LookupLayout,
    inventory: Inventory,
}

impl Index {
    /// Uses the trace's cached index if that is fresh, and otherwise builds one. Where the trace does not keep it, it
    /// lasts only as long as this value.
    pub fn open(trace: &Trace, progress: Progress<'_>) -> io::Result<Self> {
        Cache::new(trace, Kind::Index).map_or_write(Self::read, |file| Self::write(trace, file, progress))
    }

    /// The trace's cached index, if that is fresh.
    pub fn cached(trace: &Trace) -> Option<Self> {
        Self::read(Cache::new(trace, Kind::Index).mapped()?).ok()
    }

    /// Reads the trace, and writes its index to an empty file.
    fn write(trace: &Trace, file: &File, progress: Progress<'_>) -> io::Result<()> {
        let sink = Sink::new(file)?;
        let (report, run, indexed) = indexer::index(trace, &sink, progress);
        report.store_in(trace);
        let Indexed { mut catalog, mut rows, lookup, inventory } = indexed?;
        rows.extend(report.iterations.as_ref().map(|found| iterations::add_track(found, &mut catalog, &sink)));
        let (sources, names) = (StoredSource::write_all(&run, &sink), sink.append(&borsh::to_vec(&Names::of(&run))?));
        let directory = Directory {
            report: sink.append(&serde_json::to_vec(&report)?),
            catalog,
            sources,
            rows,
            names,
            lookup,
            inventory,
        };
        let Extent(offset, length) = sink.append(&serde_json::to_vec(&directory)?);
        sink.append(&[offset, length as u64]);
        sink.finish()
    }

    fn read(bytes: Mapped) -> io::Result<Self> {
        let damaged = || io::Error::other("the index is damaged");
        let [offset, length] = <[u64; 2]>::read_from_suffix(&bytes).map_err(|_| damaged())?.1;
        let directory: Directory = serde_json::from_slice(Extent(offset, length as usize).rows(&bytes))?;
        let run = borsh::from_slice::<Names>(directory.names.rows(&bytes))?.into_run();
        serde_json::from_slice::<&RawValue>(directory.report.rows(&bytes))?;
        let spans = directory.rows.iter().flatten().fold(0, |sum: usize, row| sum.saturating_add(row.len()));
        if spans > bytes.len() {
            Err(damaged())
        } else {
            Ok(Self { bytes, directory, run, all_sources: OnceLock::new(), parsed_report: OnceLock::new() })
        }
    }

    /// The report, as `clscope report --json` has it.
    pub fn report(&self) -> &serde_json::Value {
        self.parsed_report
            .get_or_init(|| serde_json::from_slice(self.directory.report.rows(&self.bytes)).unwrap_or_default())
    }

    /// The report's JSON, unparsed. Fails only if the file is damaged.
    pub fn report_json(&self) -> serde_json::Result<&RawValue> {
        serde_json::from_slice(self.directory.report.rows(&self.bytes))
    }

    pub fn catalog(&self) -> &Catalog {
        &self.directory.catalog
    }

    pub fn source(&self, build: &str) -> Option<Source> {
        self.directory.sources.iter().find(|source| source.build == build).map(|source| source.read(&self.bytes))
    }

    /// Every build's source, read as it is asked for.
    pub fn each_source(&self) -> impl Iterator<Item = Source> {
        self.directory.sources.iter().map(|source| source.read(&self.bytes))
    }

    /// The tables of calls of the trace that the index was made from, and a run that has the names which they refer to.
    pub fn lookup<'a>(&'a self, trace: &'a Trace) -> (Lookup<'a>, &'a Run) {
        (Lookup { trace, layout: &self.directory.lookup, file: &self.bytes }, &self.run)
    }

    /// The memory objects of a selection, as [`Listing::of`] gives them.
    pub fn memory(&self, selection: Selection, limit: usize) -> io::Result<Listing> {
        self.directory.inventory.list(selection, limit, &self.run, &self.bytes)
    }

    /// See [`Inventory::lives`].
    pub fn memory_lives(&self, limit: usize) -> Option<Vec<[u64; 3]>> {
        self.directory.inventory.lives(limit, &self.bytes)
    }

    fn rows(&self, track: usize) -> impl Iterator<Item = Row<'_>> {
        self.directory.rows.get(track).into_iter().flatten().map(|layout| layout.open(&self.bytes))
    }

    /// The rows of threads and queues, each with its track.
    fn event_rows(&self) -> impl Iterator<Item = (usize, Row<'_>)> {
        let tracks = self.catalog().tracks.iter().enumerate();
        let tracks = tracks.filter(|(_, track)| track.subject.owner().is_some());
        tracks.flat_map(|(track, _)| self.rows(track).map(move |row| (track, row)))
    }
}
