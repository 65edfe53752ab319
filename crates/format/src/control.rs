//! The page that a launcher shares with every agent under it.

use std::fs::File;
use std::io::{self, Write};
use std::mem::offset_of;
use std::path::Path;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicU64, Ordering::*};

use crate::api::Function;
use crate::clock::Clock;
#[allow(deprecated)]
pub use crate::deprecated::Turn;

pub const SIZE: usize = 4096;

/// What the agent does about calls of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    Record = 0,
    /// Record, with the stack of every call.
    RecordCallers = 1,
    /// Record only so that objects keep their names; readers leave the call out.
    Hide = 2,
    Skip = 3,
}

/// Who samples CPU kernels for `--lines`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Sampling {
    Off = 0,
    Launcher = 1,
    Timers = 2,
}

/// A moment at which the recording was paused or resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PauseEvent {
    pub ticks: u64,
    pub paused: bool,
}

impl PauseEvent {
    pub const SIZE: usize = 9;

    /// Appends the event to a file, in one write, since the launcher and every process share the file.
    pub fn append_to(self, path: &Path) -> io::Result<()> {
        let mut bytes = [self.paused.into(); Self::SIZE];
        bytes[..8].copy_from_slice(&self.ticks.to_le_bytes());
        File::options().append(true).create(true).open(path)?.write_all(&bytes)
    }

    pub fn from_bytes([ticks @ .., paused]: [u8; Self::SIZE]) -> Self {
        Self { ticks: u64::from_le_bytes(ticks), paused: paused != 0 }
    }
}

#[repr(C)]
pub struct Control {
    /// How many processes could not create their log, and the last one's `errno`.
    pub failed_starts: AtomicU32,
    pub start_error: AtomicI32,
    /// What all captures take up on disk.
    pub captured_bytes: AtomicU64,
    time_every: AtomicU32,
    /// The bits of an `f32`.
    overhead_budget: AtomicU32,
    clock: AtomicU8,
    capturing: AtomicU8,
    sampling: AtomicU8,
    samples_stacks: AtomicU8,
    hashes_uploads: AtomicU8,
    paused: AtomicU8,
    modes: [AtomicU8; Function::COUNT],
    /// What `modes` is to be while recording, and while paused.
    plans: [[AtomicU8; Function::COUNT]; 2],
}

const _: () = assert!(size_of::<Control>() <= SIZE);

impl Control {
    pub const CAPTURED_BYTES_OFFSET: u64 = offset_of!(Self, captured_bytes) as u64;
    pub const CLOCK_OFFSET: u64 = offset_of!(Self, clock) as u64;
    pub const TIME_EVERY_OFFSET: u64 = offset_of!(Self, time_every) as u64;
    pub const OVERHEAD_BUDGET_OFFSET: u64 = offset_of!(Self, overhead_budget) as u64;
    pub const SAMPLING_OFFSET: u64 = offset_of!(Self, sampling) as u64;
    pub const SAMPLES_STACKS_OFFSET: u64 = offset_of!(Self, samples_stacks) as u64;
    pub const HASHES_UPLOADS_OFFSET: u64 = offset_of!(Self, hashes_uploads) as u64;
    pub const CAPTURING_OFFSET: u64 = offset_of!(Self, capturing) as u64;
    /// The offset of the paused flag. The modes and their two plans follow it.
    pub const PAUSED_OFFSET: u64 = offset_of!(Self, paused) as u64;

    /// Pauses or resumes the recording, and returns whether that changed anything.
    pub fn set_paused(&self, paused: bool) -> bool {
        if self.paused.swap(paused.into(), SeqCst) == u8::from(paused) {
            return false;
        }
        // Another thread may turn it back meanwhile.
        let mut copied = None;
        while let Some(plan) = Some(self.paused.load(SeqCst) & 1).filter(|&plan| Some(plan) != copied) {
            let planned = self.plans[usize::from(plan)].iter().map(|mode| mode.load(Relaxed));
            self.modes.iter().zip(planned).for_each(|(mode, planned)| mode.store(planned, SeqCst));
            copied = Some(plan);
        }
        true
    }

    pub fn clock(&self) -> Clock {
        if self.clock.load(Relaxed) == Clock::Cycles as u8 { Clock::Cycles } else { Clock::System }
    }

    #[inline(always)]
    pub fn sampling(&self) -> Sampling {
        match self.sampling.load(Relaxed) {
            1 => Sampling::Launcher,
            2 => Sampling::Timers,
            _ => Sampling::Off,
        }
    }

    /// Whether some of the calls that are in [`Mode::Record`] get their stacks.
    #[inline(always)]
    pub fn samples_stacks(&self) -> bool {
        self.samples_stacks.load(Relaxed) != 0
    }

    #[inline(always)]
    pub fn hashes_uploads(&self) -> bool {
        self.hashes_uploads.load(Relaxed) != 0
    }

    /// The N of `--time-every`: one launch in N is timed. Below 2, all are.
    #[inline(always)]
    pub fn time_every(&self) -> u32 {
        self.time_every.load(Relaxed)
    }

    /// The slowdown that `--overhead` allows, as a share.
    #[inline(always)]
    pub fn overhead_budget(&self) -> Option<f32> {
        Some(self.overhead_budget.load(Relaxed)).filter(|&bits| bits != 0).map(f32::from_bits)
    }

    /// Whether the launcher has left a [`crate::capture::Request`].
    #[inline(always)]
    pub fn is_capturing(&self) -> bool {
        self.capture_request() != 0
    }

    /// The number of that request. A launcher that outlasts several recordings gives each another.
    #[inline(always)]
    pub fn capture_request(&self) -> u8 {
        self.capturing.load(Relaxed)
    }

    #[inline(always)]
    pub fn mode(&self, function: Function) -> Mode {
        match self.modes[function as usize].load(Relaxed) {
            0 => Mode::Record,
            1 => Mode::RecordCallers,
            2 => Mode::Hide,
            _ => Mode::Skip,
        }
    }

    /// `failed_starts` and `start_error`, from the start of a copy of the page.
    pub fn start_failures([a, b, c, d, e, f, g, h]: [u8; 8]) -> (u32, i32) {
        (u32::from_ne_bytes([a, b, c, d]), i32::from_ne_bytes([e, f, g, h]))
    }
}
