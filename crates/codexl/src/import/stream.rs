//! One thread's records, encoded as the agent would have.

use clscope_format::api::{Kind, Returns, Scalar};
use clscope_format::frame::Header;
use clscope_format::record::{MetadataRecord, Tag, Topic};
use clscope_format::wire::{Encoder, Extent, History};

use crate::atp::arguments::{Argument, Decoded};

/// The size of a frame. A walk copies each frame that is open, so they are kept small.
const FRAME_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Stream {
    header: Header,
    history: History,
    records: Vec<u8>,
    frames: Vec<(Header, Vec<u8>)>,
    /// The calls that have begun, with their ends. A callback's calls lie within another.
    open: Vec<(u64, Decoded)>,
}

impl Stream {
    pub fn new(number: usize, thread: u64) -> Self {
        Self { header: Header { stream: number as u32, thread, ..Header::default() }, ..Self::default() }
    }

    /// Ends the calls that are over by then, and returns the moment at which the next record would fall.
    pub fn advance(&mut self, ns: u64) -> u64 {
        while let Some((end, call)) = self.open.pop_if(|(end, _)| *end <= ns) {
            self.leave(end, &call);
        }
        ns.max(self.history.ticks)
    }

    pub fn write(&mut self, ns: u64, record: impl Fn(&mut Encoder<'_>)) {
        if self.records.len() >= FRAME_BYTES {
            self.finalize_frame();
        }
        if self.records.is_empty() {
            self.header.start_ticks = ns.max(self.history.ticks);
            self.history = History::starting_at(self.header.start_ticks);
        }
        let (start, mut room) = (self.records.len(), 64);
        loop {
            let mut history = self.history.clone();
            self.records.resize(start + room, 0);
            let mut encoder = Encoder::new(&mut self.records[start..], &mut history);
            record(&mut encoder);
            match encoder.finish() {
                Ok(length) => {
                    self.history = history;
                    return self.records.truncate(start + length);
                }
                Err(needed) => room = needed,
            }
        }
    }

    fn finalize_frame(&mut self) {
        self.frames.push((self.header, std::mem::take(&mut self.records)));
        self.header.sequence += 1;
    }

    pub fn metadata(&mut self, ns: u64, topic: Topic, subject: u64, key: u64, value: &[u8]) {
        self.write(ns, |encoder| encoder.metadata(ns, MetadataRecord { topic, subject, key, value }));
    }

    /// Records the start of a call. `wanted` has a bit for each output that the program asked for.
    pub fn enter(&mut self, (start, end): (u64, u64), call: Decoded, wanted: u64, is_hidden: bool) {
        self.write(start, |encoder| {
            encoder.begin(Tag::Enter(call.function), start);
            if call.function.spec().has_outputs {
                encoder.number(wanted);
            }
            for (param, argument) in call.function.params().iter().zip(&call.arguments) {
                match param.kind {
                    Kind::Scalar(item) => scalar(encoder, item, argument.number().unwrap_or(0)),
                    kind if kind.is_output() => {}
                    kind => pointee(encoder, kind, argument),
                }
            }
        });
        if is_hidden {
            self.write(start, |encoder| encoder.begin(Tag::Hidden, start));
        }
        self.open.extend(call.result.is_some().then_some((end, call)));
    }

    /// Records a call that is there only to give an object its name.
    pub fn hidden(&mut self, ns: u64, call: Decoded) {
        self.enter((ns, ns), call, 0, true);
        self.advance(ns);
    }

    fn leave(&mut self, ns: u64, call: &Decoded) {
        let (status, returned) = call.result.unwrap_or_default();
        self.write(ns, |encoder| {
            encoder.begin(Tag::Return, ns);
            encoder.number(call.function as u64);
            encoder.signed(status.into());
            if let Returns::Handle(object) = call.function.spec().returns {
                encoder.handle(object, returned);
            }
            for (param, argument) in call.function.params().iter().zip(&call.arguments) {
                if param.kind.is_output() && param.kind != Kind::ErrorCode && status == 0 {
                    pointee(encoder, param.kind, argument);
                }
            }
        });
    }

    pub fn finish(mut self) -> Vec<(Header, Vec<u8>)> {
        self.advance(u64::MAX);
        if !self.records.is_empty() {
            self.finalize_frame();
        }
        self.frames
    }
}

fn scalar(encoder: &mut Encoder<'_>, item: Scalar, value: u64) {
    match item {
        Scalar::Handle(object) => encoder.handle(object, value),
        _ => encoder.number(value),
    }
}

fn pointee(encoder: &mut Encoder<'_>, kind: Kind, argument: &Argument) {
    match argument {
        Argument::Null => encoder.extent(Extent::Null),
        Argument::Unknown | Argument::Number(_) => encoder.extent(Extent::Unreadable),
        Argument::Bytes(bytes) => encoder.bytes(bytes),
        Argument::Numbers(numbers) => {
            encoder.extent(Extent::Items(numbers.len()));
            for (position, &number) in numbers.iter().enumerate() {
                scalar(encoder, kind.item(position).unwrap_or(Scalar::Ulong), number);
            }
        }
    }
}
