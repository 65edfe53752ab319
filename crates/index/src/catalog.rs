//! What the numbers in spans stand for. The field names are the viewer's JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Catalog {
    pub end_ns: u64,
    pub processes: Vec<ProcessName>,
    /// Each process's ranges, threads and queues; then the counters, the unfinished commands and the iterations.
    pub tracks: Vec<Track>,
    pub labels: Vec<Label>,
    /// The readable form of each kernel's name that is mangled.
    pub demangled: BTreeMap<String, String>,
    /// The start and the end of each stretch in which a launcher did not record.
    pub pauses: Vec<[u64; 2]>,
    /// The typical iteration, and then the report's outliers.
    pub landmarks: Vec<Landmark>,
}

/// Where an iteration is on its track.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Landmark {
    pub number: u64,
    pub start_ns: u64,
    pub end_ns: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct ProcessName {
    pub rank: Option<u32>,
    pub pid: u64,
    pub command: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Track {
    #[serde(flatten)]
    pub subject: Subject,
    /// How many rows it has.
    pub lanes: usize,
    pub spans: u64,
    /// Spans that are drawn later than they began, because every row was taken.
    pub displaced: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Subject {
    /// The ranges that a thread marked.
    Ranges {
        process: usize,
        thread: u64,
    },
    Thread {
        process: usize,
        thread: u64,
    },
    Queue {
        process: usize,
        queue: usize,
        number: u64,
        device: String,
        out_of_order: bool,
    },
    Counter {
        name: String,
        unit: Unit,
        peak: f64,
    },
    /// The first of a process's commands that were not seen to finish, each from its enqueue to the process's end.
    Unfinished {
        process: usize,
        /// How many there are in all.
        count: usize,
    },
    /// Each span is `stride` iterations, and has the first one's number in place of a call's.
    Iterations {
        stride: u64,
    },
}

impl Subject {
    /// The process, if the track's spans are calls, commands or ranges that no other track has.
    pub(crate) fn owner(&self) -> Option<usize> {
        match *self {
            Self::Ranges { process, .. } | Self::Thread { process, .. } | Self::Queue { process, .. } => Some(process),
            Self::Counter { .. } | Self::Unfinished { .. } | Self::Iterations { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Bytes,
    BytesPerSecond,
    Count,
    Ns,
    Ratio,
    Share,
}

/// A function, a kind of command, or a kernel of one build on one device.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Label {
    pub name: String,
    /// The label's kind: for calls `call`, `enqueue`, `wait` or `build`; for commands `kernel`, `transfer` or
    /// `command`; `range`; or `iteration`.
    pub kind: String,
    pub build: Option<String>,
    pub device: Option<String>,
}

/// The text of a build.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Source {
    pub build: String,
    /// The program's own text, with no name, and then the headers that it was given.
    pub files: Vec<(Option<String>, String)>,
}
