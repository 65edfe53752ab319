//! Reads single calls out of one frame, without walking the trace.

use clscope_format::api::Function;
use clscope_format::arguments::{Arguments, Outcome};
use clscope_format::record::Tag;
use clscope_format::wire::{Decoder, Malformed};

use super::Trace;
use crate::Finish;

/// One of a trace's frames, each of which holds some records of one thread. Ids hold until the trace's files change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub usize);

/// The part of a [`Call`](crate::Call) that its own records give. The rest depends on what came before it.
pub struct StoredCall {
    /// How many calls began in the frame before this one.
    pub ordinal: u32,
    pub process: usize,
    pub thread: u64,
    pub function: Function,
    pub start_ns: u64,
    pub finish: Option<Finish>,
    pub arguments: Arguments,
}

impl Trace {
    /// The calls that began in a frame at these ordinals, which are sorted. Any that damage hides are left out.
    pub fn stored_calls(&self, FrameId(first): FrameId, ordinals: &[u32]) -> Vec<StoredCall> {
        let Some(frame) = self.frames.get(first) else { return Vec::new() };
        let (log, header) = (&self.logs[frame.log], frame.header);
        let (process, thread, clock) = (frame.log, header.thread, self.launchers[log.launcher].clock);
        let mut reader = Reader { wanted: ordinals, process, thread, ..Reader::default() };

        // A call may return in one of its thread's later frames.
        let own =
            self.frames[first..].iter().filter(|later| (later.log, later.header.stream) == (process, header.stream));
        for (frame, _) in own.zip(header.sequence..=u32::MAX).take_while(|(frame, next)| frame.header.sequence == *next)
        {
            let Ok(records) = frame.read(log) else { break };
            let read = reader.read(Decoder::new(records, frame.header.start_ticks), |ticks| clock.ns(ticks));
            reader.wanted = &[];
            if read.is_err() || reader.open.is_empty() {
                break;
            }
        }
        reader.found
    }
}

#[derive(Default)]
struct Reader<'a> {
    wanted: &'a [u32],
    process: usize,
    thread: u64,
    begun: u32,
    found: Vec<StoredCall>,
    /// The calls in progress from the outermost wanted one inwards, each with its place in `found` if it is wanted.
    open: Vec<Option<usize>>,
    unwanted: Arguments,
}

impl Reader<'_> {
    fn read(&mut self, mut decoder: Decoder, ns: impl Fn(u64) -> u64) -> Result<(), Malformed> {
        while decoder.remaining() > 0 && !(self.wanted.is_empty() && self.open.is_empty()) {
            let (tag, ticks) = decoder.begin()?;
            match tag {
                Tag::Enter(function) => self.enter(function, || ns(ticks), &mut decoder)?,
                Tag::Succeed => {
                    if let Some(place) = self.open.pop().flatten() {
                        self.found[place].finish = Some(Finish { end_ns: ns(ticks), status: 0, returned: 0 });
                    }
                }
                Tag::Return => match self.open.pop().flatten().map(|place| &mut self.found[place]) {
                    Some(call) => {
                        let Outcome { function, status, returned } = call.arguments.read_outcome(&mut decoder)?;
                        call.finish =
                            (function == call.function).then(|| Finish { end_ns: ns(ticks), status, returned });
                    }
                    None => self.pass_return(&mut decoder)?,
                },
                Tag::Timed => _ = decoder.timed()?,
                Tag::Untimed => _ = decoder.untimed()?,
                Tag::Fact => _ = decoder.metadata()?,
                Tag::Callers => decoder.callers(&mut Vec::new())?,
                Tag::Hidden => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, function: Function, ns: impl Fn() -> u64, decoder: &mut Decoder) -> Result<(), Malformed> {
        let ordinal = self.begun;
        self.begun += 1;
        self.unwanted.read_inputs(function, decoder)?;
        if self.wanted.first() == Some(&ordinal) {
            self.wanted = &self.wanted[1..];
            self.open.push(Some(self.found.len()));
            let (process, thread, arguments) = (self.process, self.thread, std::mem::take(&mut self.unwanted));
            self.found.push(StoredCall { ordinal, process, thread, function, start_ns: ns(), finish: None, arguments });
        } else if !self.open.is_empty() {
            self.open.push(None);
        }
        Ok(())
    }

    /// Handles are stored as differences, so even an unwanted record must be decoded.
    fn pass_return(&mut self, decoder: &mut Decoder) -> Result<(), Malformed> {
        self.unwanted.read_outcome(decoder).map(drop)
    }
}
