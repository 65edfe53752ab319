//! Perfetto's own format. Its reader sorts packets by time, and keeps the order of those that tie.

mod messages;

use std::io::{self, Write};

use messages::*;
use prost::Message;
use rustc_hash::FxHashMap;

use super::{Arg, Flow, Sink, Slice, Track, TrackKind};

/// The most names that are interned at a time. They come from the program, which may make up a new one for each slice.
const MAX_NAMES: usize = 1 << 14;

pub struct Packets<W> {
    out: W,
    bytes: Vec<u8>,
    categories: Names,
    events: Names,
    args: Names,
}

/// Interned names. Each is written once, and then given by number.
#[derive(Default)]
struct Names(FxHashMap<String, u64>);

impl Names {
    fn number(&mut self, name: &str, new: &mut Vec<InternedName>) -> u64 {
        self.0.get(name).copied().unwrap_or_else(|| {
            let iid = self.0.len() as u64 + 1;
            self.0.insert(name.to_owned(), iid);
            new.push(InternedName { iid, name: name.to_owned() });
            iid
        })
    }
}

impl<W: Write> Packets<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let (bytes, categories, events, args) = Default::default();
        let mut packets = Self { out, bytes, categories, events, args };
        packets.forget_names().map(|()| packets)
    }

    fn forget_names(&mut self) -> io::Result<()> {
        (self.categories, self.events, self.args) = Default::default();
        self.packet(TracePacket { sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED, ..TracePacket::default() })
    }

    fn packet(&mut self, packet: TracePacket) -> io::Result<()> {
        self.bytes.clear();
        Trace { packet: Some(TracePacket { trusted_packet_sequence_id: 1, ..packet }) }.encode(&mut self.bytes)?;
        self.out.write_all(&self.bytes)
    }

    fn descriptor(&mut self, descriptor: TrackDescriptor) -> io::Result<()> {
        self.packet(TracePacket { track_descriptor: Some(descriptor), ..TracePacket::default() })
    }

    fn event(&mut self, track: Track, ns: u64, event: TrackEvent, names: Option<InternedData>) -> io::Result<()> {
        self.packet(TracePacket {
            timestamp: Some(ns),
            track_event: Some(TrackEvent { track_uuid: track.tid.into(), ..event }),
            interned_data: names,
            sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
            ..TracePacket::default()
        })
    }
}

/// The UUID of a process's track, kept apart from those of other tracks, which are their `tid`s.
fn process_uuid(pid: u32) -> u64 {
    1 << 32 | u64::from(pid)
}

impl<W: Write> Sink for Packets<W> {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        let process = Some(ProcessDescriptor { pid, process_name: name.to_owned() });
        self.descriptor(TrackDescriptor { uuid: process_uuid(pid), process, ..TrackDescriptor::default() })
    }

    fn track(&mut self, Track { pid, tid }: Track, kind: TrackKind, name: &str) -> io::Result<()> {
        let mut descriptor = TrackDescriptor { uuid: tid.into(), ..TrackDescriptor::default() };
        if kind == TrackKind::Thread {
            descriptor.thread = Some(ThreadDescriptor { pid, tid, thread_name: name.to_owned() });
        } else {
            descriptor.name = Some(name.to_owned());
            descriptor.parent_uuid = Some(process_uuid(pid));
            descriptor.counter = (kind == TrackKind::Counter).then_some(CounterDescriptor {});
        }
        self.descriptor(descriptor)
    }

    fn slice(&mut self, track: Track, slice: &Slice<'_>) -> io::Result<()> {
        if self.events.0.len() >= MAX_NAMES {
            self.forget_names()?;
        }
        let mut new = InternedData::default();
        let annotation = |(name, value): &(&str, Arg)| {
            let name_iid = self.args.number(name, &mut new.debug_annotation_names);
            match value {
                Arg::Integer(number) => DebugAnnotation { name_iid, int_value: Some(*number), string_value: None },
                Arg::Text(text) => DebugAnnotation { name_iid, int_value: None, string_value: Some(text.clone()) },
            }
        };
        let begin = TrackEvent {
            r#type: if slice.duration_ns == Some(0) { TYPE_INSTANT } else { TYPE_SLICE_BEGIN },
            debug_annotations: slice.args.iter().map(annotation).collect(),
            category_iids: Some(self.categories.number(slice.category, &mut new.event_categories)),
            name_iid: Some(self.events.number(slice.name, &mut new.event_names)),
            flow_ids: if let Some(Flow::From(id)) = slice.flow { Some(id) } else { None },
            terminating_flow_ids: if let Some(Flow::To(id)) = slice.flow { Some(id) } else { None },
            ..TrackEvent::default()
        };
        self.event(track, slice.start_ns, begin, Some(new).filter(|new| *new != InternedData::default()))?;
        let Some(duration_ns @ 1..) = slice.duration_ns else { return Ok(()) };
        let end = TrackEvent { r#type: TYPE_SLICE_END, ..TrackEvent::default() };
        self.event(track, slice.start_ns.saturating_add(duration_ns), end, None)
    }

    fn level(&mut self, track: Track, _: &str, ns: u64, value: f64) -> io::Result<()> {
        let level = TrackEvent { r#type: TYPE_COUNTER, double_counter_value: Some(value), ..TrackEvent::default() };
        self.event(track, ns, level, None)
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}
