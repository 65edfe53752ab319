//! Writes one thread's records as the agent would, and stores them as a trace.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::fs;
use std::path::{Path, PathBuf};

use clscope_format::api::{Function, Kind, Returns, Scalar, cl};
use clscope_format::clock::SyncPoint;
use clscope_format::frame::Header;
use clscope_format::record::{DeviceTimes, MetadataRecord, Tag, Topic, Untimed};
use clscope_format::wire::{Encoder, Extent, History};
use clscope_format::{VERSION, layout};
use serde_json::json;

/// The clock's reading when a run starts. A tick is a nanosecond.
pub const START_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(u64),
    List(&'a [u64]),
    Bytes(&'a [u8]),
}

/// Inputs and outputs by their parameters' names. Those left out are 0 or null.
pub type Arguments<'a> = &'a [(&'a str, Argument<'a>)];

pub struct Log {
    /// The start and the records of each frame before the open one.
    frames: Vec<(u64, Vec<u8>)>,
    start_ns: u64,
    records: Vec<u8>,
    history: History,
}

impl Log {
    pub fn new() -> Self {
        Self { frames: Vec::new(), start_ns: START_NS, records: Vec::new(), history: History::starting_at(START_NS) }
    }

    fn write(&mut self, record: impl FnOnce(&mut Encoder<'_>)) {
        let mut buffer = [0; 1024];
        let mut encoder = Encoder::new(&mut buffer, &mut self.history);
        record(&mut encoder);
        let length = encoder.finish().unwrap();
        self.records.extend(&buffer[..length]);
    }

    pub fn enter(&mut self, ns: u64, function: Function, arguments: Arguments<'_>) {
        let params = function.params();
        assert!(arguments.iter().all(|(name, _)| params.iter().any(|param| param.name == *name)), "{function:?}");
        self.write(|encoder| {
            encoder.begin(Tag::Enter(function), ns);
            if function.spec().has_outputs {
                let is_given = |&at: &usize| params[at].kind.is_output() && find(arguments, params[at].name).is_some();
                encoder.number((0..params.len()).filter(is_given).map(|at| 1 << at).sum());
            }
            for param in params.iter().filter(|param| !param.kind.is_output()) {
                encode(encoder, param.kind, find(arguments, param.name));
            }
        });
    }

    /// `result` is the handle returned, or the error. `outputs` may have more than the program asked for.
    pub fn leave(&mut self, ns: u64, function: Function, outputs: Arguments<'_>, result: Result<u64, i32>) {
        self.write(|encoder| {
            encoder.begin(Tag::Return, ns);
            encoder.number(function as u64);
            encoder.signed(result.err().unwrap_or(cl::SUCCESS).into());
            if let Returns::Handle(object) = function.spec().returns {
                encoder.handle(object, result.unwrap_or(0));
            }
            for param in function.params() {
                if result.is_ok() && param.kind.is_output() && param.kind != Kind::ErrorCode {
                    encode(encoder, param.kind, find(outputs, param.name));
                }
            }
        });
    }

    /// The return of a call that succeeded, and has no outputs.
    pub fn succeed(&mut self, ns: u64) {
        self.write(|encoder| encoder.begin(Tag::Succeed, ns));
    }

    pub fn start_frame(&mut self, ns: u64) {
        if !self.records.is_empty() {
            self.frames.push((self.start_ns, std::mem::take(&mut self.records)));
            (self.start_ns, self.history) = (ns, History::starting_at(ns));
        }
    }

    /// The frames, as a log's file has them.
    pub fn bytes(&self, stream: u32) -> Vec<u8> {
        let frames = self.frames.iter().map(|(ns, records)| (*ns, records)).chain([(self.start_ns, &self.records)]);
        let (thread, sync) = (u64::from(stream) + 1, SyncPoint { ticks: START_NS, ns: START_NS });
        let stored =
            frames.filter(|(_, records)| !records.is_empty()).zip(0..).map(|((start_ticks, records), sequence)| {
                [
                    &Header { stream, sequence, thread, start_ticks, sync, ..Header::default() }.finalize(records)[..],
                    records,
                ]
                .concat()
            });
        stored.flatten().collect()
    }

    pub fn metadata(&mut self, ns: u64, topic: Topic, subject: u64, key: u64, value: &[u8]) {
        self.write(|encoder| encoder.metadata(ns, MetadataRecord { topic, subject, key, value }));
    }

    pub fn timed(&mut self, ns: u64, event: u64, times: DeviceTimes) {
        self.write(|encoder| encoder.timed(ns, event, times));
    }

    pub fn skipped(&mut self, ns: u64, event: u64) {
        self.write(|encoder| encoder.untimed(ns, event, Untimed::SKIPPED));
    }

    /// Returns the launcher's folder.
    pub fn store(&self, trace: &Path, end_ns: u64, has_counters: bool) -> PathBuf {
        let moment = |ns| json!({ "ticks": ns, "ns": ns });
        let manifest = json!({
            "format": VERSION,
            "start": moment(START_NS),
            "end": moment(end_ns),
            "exit_code": 0,
            "counters": has_counters,
        });
        let folder = trace.join(format!("{}0", layout::LAUNCHER_PREFIX));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(layout::MANIFEST), manifest.to_string()).unwrap();
        fs::write(folder.join("1-0.log"), self.bytes(0)).unwrap();
        folder
    }
}

fn find<'a>(arguments: Arguments<'a>, name: &str) -> Option<&'a Argument<'a>> {
    arguments.iter().find(|(given, _)| *given == name).map(|(_, argument)| argument)
}

fn encode(encoder: &mut Encoder<'_>, kind: Kind, argument: Option<&Argument<'_>>) {
    let scalar = |encoder: &mut Encoder<'_>, position, value| match kind.item(position).unwrap() {
        Scalar::Handle(object) => encoder.handle(object, value),
        _ => encoder.number(value),
    };
    match (kind, argument) {
        (Kind::Scalar(_), None) => scalar(encoder, 0, 0),
        (_, None) => encoder.extent(Extent::Null),
        (_, Some(&Argument::Number(value))) => scalar(encoder, 0, value),
        (_, Some(Argument::List(items))) => {
            encoder.extent(Extent::Items(items.len()));
            items.iter().enumerate().for_each(|(position, &item)| scalar(encoder, position, item));
        }
        (Kind::Blobs { .. }, Some(Argument::Bytes(bytes))) => {
            encoder.extent(Extent::Items(1));
            encoder.bytes(bytes);
        }
        (_, Some(Argument::Bytes(bytes))) => encoder.bytes(bytes),
    }
}
