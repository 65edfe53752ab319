//! A block of commands, which can be decoded alone. A row names its template, which follows it at its first use.

use std::ops::RangeInclusive;

use clscope_format::api::{Function, Role};
use clscope_format::record::DeviceTimes;
use clscope_model::{Bracket, Outcome, RawCommand, RawOutcome, Reading, Shape, Template, TemplateId, Times};
use rustc_hash::FxHashMap;

use crate::codec::{Decoder, Encoder};

pub const ROWS: usize = 4096;

/// A row's first number holds the template's place, these two flags, and one of the forms below.
const HAS_BYTES: u64 = 1 << 4;
const HAS_CAPTURE: u64 = 1 << 5;
const TEMPLATE_SHIFT: u32 = 6;

mod form {
    pub const MASK: u64 = 15;
    pub const OWN: u64 = 0;
    pub const MOMENT: u64 = 1;
    pub const TIMED: u64 = 2;
    pub const ADJUSTED: u64 = 3;
    pub const FAILED: u64 = 4;
    pub const REFUSED: u64 = 5;
    pub const IMPLAUSIBLE: u64 = 6;
    pub const NO_EVENT: u64 = 7;
    pub const SKIPPED: u64 = 8;
    pub const ESTIMATED: u64 = 9;
    pub const UNFINISHED: u64 = 10;
}

/// The values that the next row's are stored relative to.
#[derive(Default)]
struct Last {
    call: u64,
    enqueued_ns: u64,
    seen_complete_ns: u64,
    queued: u64,
}

#[derive(Default)]
pub struct BlockWriter {
    encoder: Encoder,
    places: FxHashMap<TemplateId, u64>,
    /// The latest row's entry in `places`.
    latest: Option<(TemplateId, u64)>,
    last: Last,
    rows: usize,
    calls: Option<(u64, u64)>,
}

impl BlockWriter {
    /// Returns whether the block is now full.
    #[inline(always)]
    pub fn push(&mut self, id: TemplateId, template: &Template, command: &RawCommand) -> bool {
        let (out, last, known) = (&mut self.encoder, &mut self.last, self.places.len() as u64);
        let place = match self.latest {
            Some((latest, place)) if latest == id => place,
            _ => self.latest.insert((id, *self.places.entry(id).or_insert(known))).1,
        };
        let flags = command.bytes.map_or(0, |_| HAS_BYTES) | command.capture.map_or(0, |_| HAS_CAPTURE);
        out.number(place << TEMPLATE_SHIFT | flags | form_of(&command.outcome));
        if place == known {
            write_template(out, template);
        }
        out.next(&mut last.call, command.call);
        out.next(&mut last.enqueued_ns, command.enqueued_ns);
        command.bytes.into_iter().for_each(|bytes| out.number(bytes));
        command.capture.into_iter().for_each(|capture| out.number(capture.into()));
        match command.outcome {
            RawOutcome::Stamped { raw, host, .. } => {
                write_times(out, &mut last.queued, raw);
                out.near(host.enqueue_start, host.enqueue_end);
                out.next(&mut last.seen_complete_ns, host.seen_complete);
            }
            RawOutcome::Settled(Outcome::Timed(times)) => {
                write_times(out, &mut last.queued, times.raw);
                write_times(out, &mut { command.enqueued_ns }, times.host);
            }
            RawOutcome::Settled(Outcome::Failed(error) | Outcome::Refused(error)) => out.near(0, error as u64),
            RawOutcome::Settled(Outcome::Implausible(raw)) => write_times(out, &mut 0, raw),
            RawOutcome::Settled(Outcome::Skipped(Some(ns))) => out.number(ns),
            RawOutcome::Settled(Outcome::Skipped(None) | Outcome::NoEvent | Outcome::Unfinished) => {}
        }
        let (lowest, highest) = self.calls.get_or_insert((command.call, command.call));
        (*lowest, *highest) = (command.call.min(*lowest), command.call.max(*highest));
        self.rows += 1;
        self.rows == ROWS
    }

    /// Returns the block, with the calls that its commands lie between, and starts another. `None` if it is empty.
    pub fn take(&mut self) -> Option<(Vec<u8>, RangeInclusive<u64>)> {
        let (lowest, highest) = self.calls.take()?;
        self.places.clear();
        (self.last, self.rows, self.latest) = Default::default();
        Some((self.encoder.take(), lowest..=highest))
    }
}

#[inline(always)]
fn form_of(outcome: &RawOutcome) -> u64 {
    match outcome {
        RawOutcome::Stamped { reading: Reading::Own, .. } => form::OWN,
        RawOutcome::Stamped { .. } => form::MOMENT,
        RawOutcome::Settled(Outcome::Timed(Times { adjusted: false, .. })) => form::TIMED,
        RawOutcome::Settled(Outcome::Timed(_)) => form::ADJUSTED,
        RawOutcome::Settled(Outcome::Failed(_)) => form::FAILED,
        RawOutcome::Settled(Outcome::Refused(_)) => form::REFUSED,
        RawOutcome::Settled(Outcome::Implausible(_)) => form::IMPLAUSIBLE,
        RawOutcome::Settled(Outcome::NoEvent) => form::NO_EVENT,
        RawOutcome::Settled(Outcome::Skipped(None)) => form::SKIPPED,
        RawOutcome::Settled(Outcome::Skipped(Some(_))) => form::ESTIMATED,
        RawOutcome::Settled(Outcome::Unfinished) => form::UNFINISHED,
    }
}

#[inline(always)]
fn write_times(out: &mut Encoder, last_queued: &mut u64, times: DeviceTimes) {
    out.next(last_queued, times.queued);
    out.near(times.queued, times.submit);
    out.near(times.submit, times.start);
    out.near(times.start, times.end);
}

#[inline(always)]
fn read_times(input: &mut Decoder, last_queued: &mut u64) -> DeviceTimes {
    let queued = input.next(last_queued);
    let submit = input.near(queued);
    let start = input.near(submit);
    DeviceTimes { queued, submit, start, end: input.near(start) }
}

#[cold]
fn write_template(out: &mut Encoder, template: &Template) {
    let Template { function, process, queue, device, clock, kernel, site, range, .. } = *template;
    [function as usize, process, queue, device, clock].into_iter().for_each(|index| out.index(index));
    [kernel, site, range].into_iter().for_each(|index| out.optional_index(index));
    out.number(template.local_argument_bytes);
    out.number(template.shape.is_some().into());
    template.shape.into_iter().flat_map(Shape::to_words).for_each(|word| out.number(word));
}

#[cold]
fn read_template(input: &mut Decoder) -> Option<Template> {
    let function = Function::from_id(input.number())?;
    let Role::Enqueue(work) = function.spec().role else { return None };
    let [process, queue, device, clock] = [(); 4].map(|()| input.index());
    let [kernel, site, range] = [(); 3].map(|()| input.optional_index());
    let local_argument_bytes = input.number();
    let shape = (input.number() != 0).then(|| Shape::from_words([(); 7].map(|()| input.number())));
    Some(Template { kernel, queue, function, work, process, device, clock, shape, local_argument_bytes, site, range })
}

#[derive(Default)]
pub struct BlockReader {
    decoder: Decoder,
    templates: Vec<Template>,
    last: Last,
}

impl BlockReader {
    /// Starts on the block that `fill` puts in the old one's storage.
    pub fn refill(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        self.decoder.refill(fill);
        self.templates.clear();
        self.last = Last::default();
    }

    /// The templates of the rows that have been read.
    #[inline(always)]
    pub fn templates(&self) -> &[Template] {
        &self.templates
    }

    /// The next row, and its template's place among the block's. `None` at the end, or at damage.
    #[inline(always)]
    pub fn row(&mut self) -> Option<(usize, &Template, RawCommand)> {
        let (input, last) = (&mut self.decoder, &mut self.last);
        if input.is_at_end() {
            return None;
        }
        let head = input.number();
        let place = (head >> TEMPLATE_SHIFT) as usize;
        if place == self.templates.len() {
            self.templates.push(read_template(input)?);
        }
        let (call, enqueued_ns) = (input.next(&mut last.call), input.next(&mut last.enqueued_ns));
        let bytes = (head & HAS_BYTES != 0).then(|| input.number());
        let capture = (head & HAS_CAPTURE != 0).then(|| input.number() as u32);
        let outcome = match head & form::MASK {
            form @ (form::OWN | form::MOMENT) => {
                let raw = read_times(input, &mut last.queued);
                let (enqueue_end, seen_complete) = (input.near(enqueued_ns), input.next(&mut last.seen_complete_ns));
                let reading = if form == form::OWN { Reading::Own } else { Reading::Moment };
                RawOutcome::Stamped {
                    raw,
                    host: Bracket { enqueue_start: enqueued_ns, enqueue_end, seen_complete },
                    reading,
                }
            }
            form => RawOutcome::Settled(read_settled(input, form, &mut last.queued, enqueued_ns)),
        };
        Some((place, self.templates.get(place)?, RawCommand { call, bytes, capture, enqueued_ns, outcome }))
    }
}

fn read_settled(input: &mut Decoder, form: u64, last_queued: &mut u64, mut enqueued_ns: u64) -> Outcome {
    match form {
        form::TIMED | form::ADJUSTED => {
            let (raw, host) = (read_times(input, last_queued), read_times(input, &mut enqueued_ns));
            Outcome::Timed(Times { host, raw, adjusted: form == form::ADJUSTED })
        }
        form::FAILED => Outcome::Failed(input.near(0) as i32),
        form::REFUSED => Outcome::Refused(input.near(0) as i32),
        form::IMPLAUSIBLE => Outcome::Implausible(read_times(input, &mut 0)),
        form::NO_EVENT => Outcome::NoEvent,
        form::SKIPPED => Outcome::Skipped(None),
        form::ESTIMATED => Outcome::Skipped(Some(input.number())),
        _ => Outcome::Unfinished,
    }
}
