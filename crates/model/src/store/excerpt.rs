//! Cuts the logs of a running process down to those of a run that began later, as a notebook's cell does.
//!
//! Of what came before, only that is kept which gives objects their names and sources. It is hidden, as it would be in
//! a pause, and all lies at the very start.

use clscope_format::clock::SyncPoint;
use clscope_format::frame::Header;
use clscope_format::record::{Tag, Topic};
use clscope_format::tail::CHUNK_SIZE;
use clscope_format::wire::{Decoder, Encoder, History, Malformed};

use super::{Frame, Trace};

/// No record grows by more than this when it is copied: a handle of one byte may take ten.
const GROWTH: usize = 10;
/// The number of the stream of what came before. It must sort first, so the others move up by one.
const EARLIER_STREAM: u32 = 0;

/// The records of one frame, as they are being written.
struct Records {
    bytes: Vec<u8>,
    used: usize,
    history: History,
}

impl Records {
    fn starting_at(ticks: u64) -> Self {
        Self { bytes: Vec::new(), used: 0, history: History::starting_at(ticks) }
    }

    fn copy(&mut self, tag: Tag, ticks: u64, from: &mut Decoder) -> Result<(), Malformed> {
        let (bookmark, history) =
            (from.remaining() > CHUNK_SIZE).then(|| (from.bookmark(), self.history.clone())).unzip();
        let room = GROWTH * (from.remaining().min(CHUNK_SIZE) + 8);
        self.bytes.resize(self.bytes.len().max(self.used + room), 0);
        let mut encoder = Encoder::new(&mut self.bytes[self.used..], &mut self.history);
        encoder.copy(tag, ticks, from)?;
        match (encoder.finish(), bookmark.zip(history)) {
            (Ok(length), _) => self.used += length,
            (Err(needed), Some((bookmark, history))) => {
                from.go_to(&bookmark);
                self.history = history;
                self.bytes.resize(self.used + needed, 0);
                return self.copy(tag, ticks, from);
            }
            (Err(_), None) => return Err(Malformed),
        }
        Ok(())
    }

    /// Takes the records out, and starts again.
    fn take(&mut self, ticks: u64) -> Vec<u8> {
        self.history = History::starting_at(ticks);
        self.bytes[..std::mem::take(&mut self.used)].to_vec()
    }
}

/// Sorts the records of one process.
struct Cutter {
    start: SyncPoint,
    /// What is kept from before the start: each call's or fact's ticks, and its records, each encoded alone.
    earlier: Vec<(u64, Vec<Vec<u8>>)>,
    /// The present thread's calls that began before the start and are in progress, with the places of the kept ones.
    open: Vec<Option<usize>>,
    /// How many of its calls that began after the start are in progress.
    depth: usize,
    has_later_call: bool,
    alone: Records,
    later: Records,
}

impl Cutter {
    fn sort(&mut self, tag: Tag, ticks: u64, from: &mut Decoder) -> Result<(), Malformed> {
        let ends_call = matches!(tag, Tag::Return | Tag::Succeed);
        if ticks >= self.start.ticks && (self.depth > 0 || !ends_call) {
            self.depth = self.depth + usize::from(matches!(tag, Tag::Enter(_))) - usize::from(ends_call);
            self.has_later_call |= self.depth > 0;
            return self.later.copy(tag, ticks, from);
        }
        self.alone.copy(tag, 0, from)?;
        let record = self.alone.take(0);
        match tag {
            Tag::Enter(function) if function.names_objects() => {
                self.open.push(Some(self.earlier.len()));
                self.earlier.push((ticks, vec![record]));
            }
            Tag::Enter(_) => self.open.push(None),
            Tag::Return | Tag::Succeed => {
                self.open.pop().flatten().into_iter().for_each(|call| self.earlier[call].1.push(record.clone()))
            }
            Tag::Fact if describes_objects(&record) => self.earlier.push((ticks, vec![record])),
            _ => {}
        }
        Ok(())
    }

    /// The frames of what came before. A call that has not returned is left out.
    fn earlier_frames(mut self) -> Vec<Vec<u8>> {
        let (mut frames, ticks) = (Vec::new(), self.start.ticks);
        self.earlier.sort_by_key(|&(ticks, _)| ticks);
        for (_, records) in self.earlier {
            let has_returned = records.len() > 1;
            for mut from in records.into_iter().map(|record| Decoder::new(record, 0)) {
                let Ok((tag, _)) = from.begin() else { continue };
                let tags: &[Tag] = match tag {
                    Tag::Enter(_) if has_returned => &[tag, Tag::Hidden],
                    Tag::Enter(_) => &[],
                    _ => &[tag],
                };
                let _ = tags.iter().try_for_each(|&tag| self.later.copy(tag, ticks, &mut from));
            }
            frames.extend((self.later.used > CHUNK_SIZE).then(|| self.later.take(ticks)));
        }
        frames.extend((self.later.used > 0).then(|| self.later.take(ticks)));
        frames
    }
}

fn describes_objects(record: &[u8]) -> bool {
    use Topic::*;
    let mut decoder = Decoder::new(record.to_vec(), 0);
    let topic = decoder.begin().and_then(|_| decoder.metadata()).map(|record| record.topic);
    matches!(
        topic,
        Ok(Process | Attached | Device | Kernel | BuildLog | BuildStatus | PixelSize | WorkGroup | NotHooked | Stopped)
            | Ok(BinaryFetched | BinarySource)
    )
}

impl Trace {
    /// The name and the bytes of the log of each process that has made a call since `start`.
    pub fn excerpt(&self, start: SyncPoint) -> impl Iterator<Item = (String, Vec<u8>)> {
        (0..self.logs.len()).filter_map(move |log| Some((self.logs[log].name(), self.excerpt_of(log, start)?)))
    }

    fn excerpt_of(&self, log: usize, start: SyncPoint) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut add = |header: Header, records: &[u8]| {
            let header =
                Header { start_ticks: header.start_ticks.max(start.ticks), sync: header.sync.max(start), ..header };
            bytes.extend(header.finalize(records).iter().chain(records));
        };
        let (alone, later) = (Records::starting_at(0), Records::starting_at(start.ticks));
        let mut cutter =
            Cutter { start, earlier: Vec::new(), open: Vec::new(), depth: 0, has_later_call: false, alone, later };
        let mut frames = Vec::from_iter(self.frames.iter().filter(|frame| frame.log == log));
        frames.sort_by_key(|frame| (frame.header.stream, frame.header.sequence));
        for stream in frames.chunk_by(|one, next| one.header.stream == next.header.stream) {
            (cutter.open, cutter.depth) = (Vec::new(), 0);
            let mut sequence = 0;
            for frame in stream {
                let mut from = Decoder::new(frame.read(&self.logs[log]).unwrap_or_default(), frame.header.start_ticks);
                let first_ticks = frame.header.start_ticks.max(start.ticks);
                cutter.later.take(first_ticks);
                while from.begin().and_then(|(tag, ticks)| cutter.sort(tag, ticks, &mut from)).is_ok() {}
                if cutter.later.used > 0 {
                    add(
                        Header { sequence, stream: frame.header.stream.saturating_add(1), ..frame.header },
                        &cutter.later.take(start.ticks),
                    );
                    sequence += 1;
                }
            }
        }
        cutter.has_later_call.then_some(())?;
        cutter.later.take(start.ticks);
        for (records, sequence) in cutter.earlier_frames().iter().zip(0..) {
            add(Header { stream: EARLIER_STREAM, sequence, ..Header::default() }, records);
        }
        for frame @ &Frame { header, .. } in self.stack_frames.iter().filter(|frame| frame.log == log) {
            add(
                Header { stream: header.stream.saturating_add(1), ..header },
                &frame.read(&self.logs[log]).unwrap_or_default(),
            );
        }
        Some(bytes)
    }
}
