//! Which calls get a stack, when not all do.
//!
//! Like calls form a class, which counts down to its next stack. The gap is drawn at random beforehand, so the choice
//! cannot favour one line of a loop, as taking a stack whenever there is time for one would. Gaps grow while stacks
//! have cost more than their allowance, and shrink while they have not.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, param};
use clscope_format::clock::Clock;

use super::state;
use crate::call::Call;
use crate::process::lock;
use crate::thread::Thread;

const SLOT_BITS: u32 = 12;
/// How many slots a class may lie beyond its own.
const PROBES: usize = 4;
/// Stacks may take one part in this many of the time.
const ALLOWANCE_ONE_IN: u64 = 400;
/// What they may take at the start, and the most that a quiet stretch saves up.
const SAVINGS_NS: u64 = 1_000_000;
/// How far they may overdraw it before new classes go without a stack of their own.
const MOST_OWED_NS: u64 = 16 * SAVINGS_NS;
/// 10 to 30 ms, by either clock. Beside that, a stack costs nothing.
const LONG_TICKS: u64 = 1 << 25;
const LOW_HALF: u64 = u32::MAX as u64;
const LONGEST_GAP: u32 = 1 << 24;
/// Between the bursts of `--overhead`, finding every command's class would take a fifth of the budget. One command in so
/// many is drawn, and is counted for all of them.
const DRAWN_ONE_IN: u32 = 64;

pub struct Choice {
    slots: Box<[Slot]>,
    /// For each function, the calls whose class got no slot.
    unclassed: Box<[Slot]>,
    /// The time at which the allowance will have paid for the stacks so far.
    paid_at_ns: AtomicU64,
    picks: AtomicU32,
    /// The kernels whose first launch is still to come.
    new_kernels: Mutex<BTreeSet<u64>>,
}

/// Threads may race on a slot. That only shifts a gap, and is cheaper than preventing it.
#[derive(Default)]
struct Slot {
    /// Tells the class from others that lead here; 0 while the slot is free.
    tag: AtomicU32,
    /// The calls still to pass over before the next stack, and how many that was at first.
    left: AtomicU32,
    gap: AtomicU32,
    /// The number of the class's latest [`Pick`].
    latest: AtomicU32,
    /// The mean of the present gap, less one.
    spacing: AtomicU32,
    /// How many of the new kernels' handles lead here.
    new_kernels: AtomicU32,
    /// The latest kernel whose handle leads here: the low half of that handle, above a hash of its program and name.
    kernel: AtomicU64,
}

impl Slot {
    /// Begins a gap, and returns how many calls were passed over in the last one.
    fn replace_gap(&self, gap: u32) -> u32 {
        self.gap.swap(gap, Relaxed).saturating_sub(self.left.swap(gap, Relaxed))
    }
}

/// A call that is to get a stack. The fields are those of a [`clscope_format::stack::Reference`].
#[derive(Clone, Copy)]
pub struct Pick {
    pub weight: u32,
    pub number: u32,
}

impl Pick {
    pub const SURE: Self = Self { weight: 1, number: 0 };
}

/// One thread's draw among its commands between bursts.
pub struct Draw {
    chance: Cell<u64>,
    /// Whether the command in progress was drawn.
    is_drawn: Cell<bool>,
}

impl Draw {
    pub const fn new() -> Self {
        Self { chance: Cell::new(0), is_drawn: Cell::new(false) }
    }
}

/// Whether a command between bursts is to go through [`choose`]. A fixed stride could keep step with the program's loop.
#[inline(always)]
pub fn draws_command(thread: &Thread) -> bool {
    let Draw { chance, is_drawn } = &thread.draw;
    // Knuth's linear congruential generator, whose high bits are the good ones.
    chance.set(chance.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    is_drawn.set(chance.get() < u64::MAX / u64::from(DRAWN_ONE_IN));
    is_drawn.get()
}

impl Default for Choice {
    fn default() -> Self {
        let (paid_at_ns, picks, new_kernels) = Default::default();
        let [slots, unclassed] =
            [(1 << SLOT_BITS) + PROBES, Function::COUNT].map(|count| (0..count).map(|_| Slot::default()).collect());
        Self { slots, unclassed, paid_at_ns, picks, new_kernels }
    }
}

#[inline(always)]
fn mix(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Choice {
    #[inline(always)]
    fn slot(&self, key: u64) -> &Slot {
        &self.slots_for(key)[0]
    }

    #[inline(always)]
    fn slots_for(&self, key: u64) -> &[Slot] {
        &self.slots[(mix(key) >> (64 - SLOT_BITS)) as usize..][..PROBES]
    }

    #[cold]
    fn claim(&self, function: Function, class: u64, tag: u32) -> &Slot {
        let is_affordable = self.owed_ns(Clock::System.ticks()) < MOST_OWED_NS;
        let mut slots = self.slots_for(class).iter().filter(|_| is_affordable);
        let claimed = slots.find(|slot| slot.tag.compare_exchange(0, tag, Relaxed, Relaxed).is_ok());
        claimed.unwrap_or(&self.unclassed[function as usize])
    }

    fn owed_ns(&self, now_ns: u64) -> u64 {
        self.paid_at_ns.load(Relaxed).saturating_sub(now_ns) / ALLOWANCE_ONE_IN
    }

    /// Counts a call as so many. `detail` is what its class has besides the function and the place.
    #[inline(always)]
    fn count(&self, function: Function, detail: u64, calls: u32) -> Option<Pick> {
        let class = class(function, detail);
        let tag = (class >> 8) as u32 | 1;
        let own = self.slots_for(class).iter().find(|slot| slot.tag.load(Relaxed) == tag);
        let slot = own.unwrap_or_else(|| self.claim(function, class, tag));
        match slot.left.load(Relaxed).checked_sub(calls) {
            None => Some(self.draw_gap(slot, calls)),
            Some(left) => {
                slot.left.store(left, Relaxed);
                None
            }
        }
    }

    #[cold]
    fn draw_gap(&self, slot: &Slot, calls: u32) -> Pick {
        let (now_ns, mean) = (Clock::System.ticks(), calls.max(slot.spacing.load(Relaxed) + 1));
        let next_mean = match self.owed_ns(now_ns) {
            ..SAVINGS_NS => mean.div_ceil(2),
            // Between bursts, the debt would come out of the budget.
            _ if calls > 1 => mean * 16,
            owed_ns if owed_ns < 2 * SAVINGS_NS => mean * 2,
            owed_ns if owed_ns < MOST_OWED_NS => mean * 4,
            _ => mean * 16,
        };
        let spacing = next_mean.min(LONGEST_GAP) - 1;
        let (gap, number) = ((mix(now_ns) >> 32) as u32 % (2 * spacing + 1), self.picks.fetch_add(1, Relaxed) + 1);
        slot.spacing.store(spacing, Relaxed);
        slot.latest.store(number, Relaxed);
        Pick { weight: slot.replace_gap(gap) + calls, number }
    }

    #[cold]
    fn is_first_launch(&self, kernel: u64) -> bool {
        let is_first = lock(&self.new_kernels).remove(&kernel);
        self.slot(kernel).new_kernels.fetch_sub(is_first.into(), Relaxed);
        is_first
    }
}

/// For each class, its latest pick and the calls since. They are counted afresh from here.
pub(super) fn take_remainders() -> impl Iterator<Item = (u32, u32)> {
    let take = |slot: &Slot| {
        slot.spacing.store(0, Relaxed);
        (slot.latest.load(Relaxed), slot.replace_gap(0))
    };
    state().choice.slots.iter().chain(&state().choice.unclassed).map(take).filter(|&(_, calls)| calls > 0)
}

pub(super) fn charge(cost_ns: u64) {
    let (now_ns, paid_at_ns) = (Clock::System.ticks(), &state().choice.paid_at_ns);
    paid_at_ns.store(paid_at_ns.load(Relaxed).max(now_ns) + cost_ns * ALLOWANCE_ONE_IN, Relaxed);
}

/// Makes the kernels of one program and name one class, since some libraries create one for every launch. The first
/// launch of the first of them gets a stack, whatever the allowance.
pub fn note_kernel(kernel: u64, program: u64, name: &[u8], is_first: bool) {
    let (choice, hash) = (&state().choice, mix(program ^ clscope_format::frame::checksum(name)) >> 32);
    choice.slot(kernel).kernel.store(kernel << 32 | hash, Relaxed);
    if is_first && lock(&choice.new_kernels).insert(kernel) {
        choice.slot(kernel).new_kernels.fetch_add(1, Relaxed);
    }
}

/// Whether calls of a function get stacks when they succeed: those that findings are about.
#[inline(always)]
pub fn concerns(function: Function) -> bool {
    let spec = function.spec();
    matches!(spec.role, Role::Build | Role::Wait | Role::Enqueue(_))
        || matches!(spec.returns, Returns::Handle(kind) if kind != Object::Event && spec.role == Role::Lifetime)
        || matches!(function, clGetEventInfo)
}

#[inline(always)]
pub fn choose(function: Function, call: &Call<'_>) -> Option<Pick> {
    let (choice, spec) = (&state().choice, function.spec());
    let is_drawn = matches!(spec.role, Role::Enqueue(_)) && call.thread.draw.is_drawn.take();
    let calls = if is_drawn { DRAWN_ONE_IN } else { 1 };
    let detail = match (spec.kernel, function) {
        _ if spec.role == Role::Build => return Some(Pick::SURE),
        (Some(kernel), _) => {
            let kernel = call.args[kernel];
            if choice.slot(kernel).new_kernels.load(Relaxed) > 0 && choice.is_first_launch(kernel) {
                return Some(Pick::SURE);
            }
            let known = choice.slot(kernel).kernel.load(Relaxed);
            if known >> 32 == kernel & LOW_HALF { known & LOW_HALF } else { kernel }
        }
        // A large size must not go unseen among many small ones.
        (_, clEnqueueReadBuffer | clEnqueueWriteBuffer) => magnitude(call.args[param::clEnqueueReadBuffer::size]),
        (_, clEnqueueCopyBuffer) => magnitude(call.args[param::clEnqueueCopyBuffer::size]),
        (_, clEnqueueMapBuffer) => magnitude(call.args[param::clEnqueueMapBuffer::size]),
        (_, clCreateBuffer) => magnitude(call.args[param::clCreateBuffer::size]),
        _ => 0,
    };
    choice.count(function, detail, calls)
}

#[inline(always)]
fn magnitude(bytes: u64) -> u64 {
    (bytes.leading_zeros() / 4).into()
}

/// The depth of the native stack, and where Python stands, are part of a class: they tell most ways to a call apart,
/// and cost next to nothing to find.
#[inline(always)]
fn class(function: Function, detail: u64) -> u64 {
    let on_stack = 0_u8;
    let key = mix(detail ^ (function as u64) << 48) ^ &raw const on_stack as u64 ^ super::python::fingerprint();
    mix(key).rotate_left(32)
}

/// Whether a call that has returned failed, or took long.
#[inline(always)]
pub fn is_notable(function: Function, status: i32, ticks: u64) -> bool {
    status != 0 || concerns(function) && function.spec().role != Role::Build && ticks > LONG_TICKS
}

/// As [`choose`], for a call that [`is_notable`]. This choice replaces the one that was made before it.
#[cold]
pub fn choose_afterwards(function: Function, status: i32) -> Option<Pick> {
    if status == 0 { Some(Pick::SURE) } else { state().choice.count(function, status as u64, 1) }
}
