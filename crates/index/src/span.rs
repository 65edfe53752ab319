//! The records on disk: a span, and the sum of a run of them.

use serde::Serialize;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const STATE_BITS: u32 = 2;
const LABEL_BITS: u32 = 22;
/// The value that a marked range has in place of a call's index.
pub const NO_CALL: u64 = u64::MAX >> (LABEL_BITS + STATE_BITS);

/// How a call or a command ended. Later states hide earlier ones when spans are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Done,
    /// A command that has no times, though nothing went wrong.
    Untimed,
    Unfinished,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    /// A call's index, a label and a [`State`]; or the bits of a counter's value.
    payload: u64,
}

impl Span {
    #[inline]
    pub fn event(start: u64, end: u64, call: u64, label: usize, state: State) -> Self {
        let label = (label as u64).min((1 << LABEL_BITS) - 1);
        Self { start, end: end.max(start), payload: (call << LABEL_BITS | label) << STATE_BITS | state as u64 }
    }

    /// The bits of numbers that are not negative are in the numbers' own order, which [`Ranking::Value`] relies on.
    pub fn level(start: u64, end: u64, value: f64) -> Self {
        Self { start, end: end.max(start), payload: if value > 0.0 { value.to_bits() } else { 0 } }
    }

    #[inline]
    pub fn duration(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub fn call(self) -> u64 {
        self.payload >> (LABEL_BITS + STATE_BITS)
    }

    #[inline]
    pub fn label(self) -> usize {
        (self.payload >> STATE_BITS & ((1 << LABEL_BITS) - 1)) as usize
    }

    #[inline]
    pub fn state(self) -> State {
        [State::Done, State::Untimed, State::Unfinished, State::Failed][(self.payload & 3) as usize]
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.payload)
    }

    #[inline]
    pub fn marks(self) -> u64 {
        label_mark(self.label()) | state_mark(self.state())
    }
}

/// A set of marks says which states a run of spans has, and which labels it may have.
#[inline]
pub fn label_mark(label: usize) -> u64 {
    1 << (4 + label % 60)
}

#[inline]
pub fn state_mark(state: State) -> u64 {
    1 << state as u32
}

/// Which of the spans in a pixel stands for them all.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub enum Ranking {
    #[default]
    Duration,
    Value,
}

#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sum {
    pub busy_ns: u64,
    pub marks: u64,
    best_rank: u64,
    /// The position of the last span that has that rank.
    pub best: u64,
}

impl Sum {
    #[inline]
    pub fn of(span: Span, position: usize, ranking: Ranking) -> Self {
        let best_rank = if ranking == Ranking::Value { span.payload } else { span.duration() };
        Self { busy_ns: span.duration(), marks: span.marks(), best_rank, best: position as u64 }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.marks |= other.marks;
        (self.best_rank, self.best) = (self.best_rank, self.best).max((other.best_rank, other.best));
    }

    pub fn worst_state(&self) -> State {
        let mut states = [State::Failed, State::Unfinished, State::Untimed].into_iter();
        states.find(|&state| self.marks & state_mark(state) != 0).unwrap_or(State::Done)
    }
}

/// The spans of one label among a run of them.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LabelSum {
    pub label: u32,
    pub count: u32,
    pub total_ns: u64,
}

impl LabelSum {
    /// A label may have several sums, if there are many.
    pub fn of_each<'a>(spans: impl Iterator<Item = &'a Span>) -> Vec<Self> {
        const SLOTS: usize = 256;
        let (mut sums, mut slots) = (Vec::new(), [Self { label: 0, count: 0, total_ns: 0 }; SLOTS]);
        for span in spans {
            let (slot, label) = (&mut slots[span.label() % SLOTS], span.label() as u32);
            if slot.label != label {
                sums.extend(
                    Some(std::mem::replace(slot, Self { label, count: 0, total_ns: 0 })).filter(|sum| sum.count > 0),
                );
            }
            (slot.count, slot.total_ns) = (slot.count + 1, slot.total_ns + span.duration());
        }
        sums.extend(slots.into_iter().filter(|sum| sum.count > 0));
        sums
    }
}

/// One span, or all those that begin in one pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "ts",
    derive(ts_rs::TS),
    ts(
        type = "[start: number, end: number, count: number, busy: number, state: number, label: number, call: number] \
    | [start: number, end: number, value: number]"
    )
)]
pub struct Slice {
    pub start_ns: u64,
    pub end_ns: u64,
    pub count: usize,
    pub busy_ns: u64,
    /// The worst among them.
    pub state: State,
    /// The longest, or a counter's highest.
    pub(crate) best: Span,
    pub(crate) is_level: bool,
}

/// An array, as there are thousands in an answer: `[start, end, count, busy, state, label, call]`, or for a counter
/// `[start, end, value]`.
impl Serialize for Slice {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { start_ns, end_ns, count, busy_ns, state, best, is_level } = *self;
        if is_level {
            (start_ns, end_ns, best.value()).serialize(serializer)
        } else {
            (start_ns, end_ns, count, busy_ns, state as u8, best.label(), best.call()).serialize(serializer)
        }
    }
}
