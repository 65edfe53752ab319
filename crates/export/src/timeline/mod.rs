//! The same timeline, as Perfetto's protobuf and as Chrome's JSON.

mod chrome;
mod events;
mod perfetto;
mod rows;
mod svg;
mod tracks;

pub use svg::svg;

use std::fs::File;
use std::io::{self, BufWriter};

use clscope_analysis::Report;
use clscope_model::{Progress, Trace};

pub fn perfetto(trace: &Trace, report: &Report, file: File, progress: Progress<'_>) -> io::Result<()> {
    events::write(trace, report, perfetto::Packets::new(BufWriter::new(file))?, progress)
}

pub fn chrome(trace: &Trace, report: &Report, file: File, progress: Progress<'_>) -> io::Result<()> {
    events::write(trace, report, chrome::Events::new(BufWriter::new(file))?, progress)
}

/// A format's writer. A process or a track is described before its first use.
trait Sink {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()>;
    fn track(&mut self, track: Track, kind: TrackKind, name: &str) -> io::Result<()>;
    fn slice(&mut self, track: Track, slice: &Slice<'_>) -> io::Result<()>;
    fn level(&mut self, track: Track, name: &str, ns: u64, value: f64) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

/// A track's identity. Viewers know a process and a thread by these numbers alone, so no two tracks share a `tid`.
#[derive(Clone, Copy)]
struct Track {
    pid: u32,
    tid: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum TrackKind {
    Thread,
    Slices,
    Counter,
}

struct Slice<'a> {
    name: &'a str,
    category: &'static str,
    start_ns: u64,
    /// The slice's length, or `None` if it never ended.
    duration_ns: Option<u64>,
    flow: Option<Flow>,
    args: Vec<(&'static str, Arg)>,
}

/// One end of an arrow. Both ends have the same number, which is not 0.
#[derive(Clone, Copy)]
enum Flow {
    From(u64),
    To(u64),
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Arg {
    Integer(i64),
    Text(String),
}
