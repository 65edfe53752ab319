//! Chrome's Trace Event format, with an event on each line.

use std::io::{self, Write};

use serde::Serializer;
use serde_json::json;

use super::{Flow, Sink, Slice, Track, TrackKind};

pub struct Events<W> {
    out: W,
    is_first: bool,
}

impl<W: Write> Events<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self { out, is_first: true })
    }

    /// Starts an event, and leaves its object open, for more keys.
    fn begin(&mut self, phase: char, Track { pid, tid }: Track, name: &str) -> io::Result<()> {
        let comma = if std::mem::take(&mut self.is_first) { "" } else { "," };
        write!(self.out, "{comma}\n{{\"ph\":\"{phase}\",\"pid\":{pid},\"tid\":{tid},\"name\":")?;
        Ok(serde_json::to_writer(&mut self.out, name)?)
    }

    /// Adds a time to the event, in microseconds.
    fn time(&mut self, key: &str, ns: u64) -> io::Result<()> {
        write!(self.out, r#","{key}":{}.{:03}"#, ns / 1000, ns % 1000)
    }

    fn name(&mut self, what: &str, track: Track, name: &str) -> io::Result<()> {
        self.begin('M', track, what)?;
        write!(self.out, r#","args":{}}}"#, json!({ "name": name }))
    }
}

impl<W: Write> Sink for Events<W> {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        self.name("process_name", Track { pid, tid: pid }, name)
    }

    fn track(&mut self, track: Track, kind: TrackKind, name: &str) -> io::Result<()> {
        // A counter is known by the name on its events.
        if kind == TrackKind::Counter { Ok(()) } else { self.name("thread_name", track, name) }
    }

    fn slice(&mut self, track: Track, slice: &Slice<'_>) -> io::Result<()> {
        self.begin(if slice.duration_ns.is_some() { 'X' } else { 'B' }, track, slice.name)?;
        self.time("ts", slice.start_ns)?;
        slice.duration_ns.into_iter().try_for_each(|ns| self.time("dur", ns))?;
        match slice.flow {
            Some(Flow::From(id)) => write!(self.out, r#","bind_id":"{id:#x}","flow_out":true"#)?,
            Some(Flow::To(id)) => write!(self.out, r#","bind_id":"{id:#x}","flow_in":true"#)?,
            None => {}
        }
        write!(self.out, r#","cat":"{}","args":"#, slice.category)?;
        serde_json::Serializer::new(&mut self.out).collect_map(slice.args.iter().map(|(name, value)| (name, value)))?;
        self.out.write_all(b"}")
    }

    fn level(&mut self, track: Track, name: &str, ns: u64, value: f64) -> io::Result<()> {
        self.begin('C', Track { tid: track.pid, ..track }, name)?;
        self.time("ts", ns)?;
        write!(self.out, r#","args":{}}}"#, json!({ "value": value }))
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.write_all(b"\n]}\n")?;
        self.out.flush()
    }
}
