//! Where perf events are forbidden, agents take samples by timers, and leave them in this ring for
//! the launcher. It is one file that every process maps.

use std::sync::atomic::{AtomicU64, Ordering::*};

pub const SLOTS: u64 = 4096;
/// The words of stack in a sample: enough to get from a maths library back to the kernel that called it.
pub const STACK_WORDS: usize = 128;
/// The timers' period. The system's tick is often longer, and a sample then stands for several.
pub const PERIOD_NS: u64 = 1_000_000;

const FIELDS: usize = 5;
const SLOT_WORDS: usize = FIELDS + STACK_WORDS;
pub const SLOT_SIZE: usize = SLOT_WORDS * 8;

#[derive(Clone, Copy)]
pub struct Sample {
    /// When the sample was taken, on the system's monotonic clock.
    pub ns: u64,
    pub process: u32,
    pub periods: u32,
    pub address: u64,
    pub stack: [u64; STACK_WORDS],
}

#[repr(C)]
pub struct Ring {
    /// How many samples have been begun.
    head: AtomicU64,
    /// The samples. A slot's first word is the sample's number plus one, and is written last.
    slots: [[AtomicU64; SLOT_WORDS]; SLOTS as usize],
}

impl Ring {
    /// Adds a sample. It is safe in a signal handler.
    pub fn push(&self, sample: &Sample) {
        let number = self.head.fetch_add(1, Relaxed);
        let [stamp, rest @ ..] = &self.slots[(number % SLOTS) as usize];
        let fields = [sample.ns, sample.process.into(), sample.periods.into(), sample.address];
        rest.iter().zip(fields.iter().chain(&sample.stack)).for_each(|(word, value)| word.store(*value, Relaxed));
        stamp.store(number + 1, Release);
    }

    pub fn slot_offset(number: u64) -> u64 {
        8 + number % SLOTS * SLOT_SIZE as u64
    }

    /// Sample `number`, from a copy of its slot, unless that is unfinished or has been reused.
    pub fn parse(slot: &[u8; SLOT_SIZE], number: u64) -> Option<Sample> {
        let word = |index: usize| u64::from_ne_bytes(slot.as_chunks().0[index]);
        (word(0) == number + 1).then(|| Sample {
            ns: word(1),
            process: word(2) as u32,
            periods: word(3) as u32,
            address: word(4),
            stack: std::array::from_fn(|index| word(FIELDS + index)),
        })
    }
}
