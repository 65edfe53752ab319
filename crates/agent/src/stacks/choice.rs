//! Which calls get a stack, when not all do.
//!
//! Like calls form a class, which counts down to its next stack. The gap is drawn at random beforehand, so the choice
//! cannot favour one line of a loop, as taking a stack whenever there is time for one would. Gaps double while stacks
//! have cost more than their allowance, and halve while they have not.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, param};
use clscope_format::clock::Clock;

use super::state;
use crate::call::Call;
use crate::process::lock;

/// Classes that share a slot count down together.
const SLOT_BITS: u32 = 10;
/// Stacks may take one part in this many of the time.
const ALLOWANCE_ONE_IN: u64 = 400;
/// What they may take at the start, and the most that a quiet stretch saves up.
const SAVINGS_NS: u64 = 2_000_000;
/// 10 to 30 ms, by either clock. Beside that, a stack costs nothing.
const LONG_TICKS: u64 = 1 << 25;
const LONGEST_GAP: u32 = 1 << 24;

pub struct Choice {
    slots: Box<[Slot]>,
    /// The time at which the allowance will have paid for the stacks so far.
    paid_at_ns: AtomicU64,
    /// The kernels whose first launch is still to come.
    new_kernels: Mutex<BTreeSet<u64>>,
}

/// Threads may race on a slot. That only shifts a gap, and is cheaper than preventing it.
#[derive(Default)]
struct Slot {
    /// The calls to pass over before the next stack.
    left: AtomicU32,
    /// The mean of the present gap, less one.
    spacing: AtomicU32,
    /// How many of the new kernels' handles lead here.
    new_kernels: AtomicU32,
}

impl Default for Choice {
    fn default() -> Self {
        let (paid_at_ns, new_kernels) = Default::default();
        Self { slots: (0..1 << SLOT_BITS).map(|_| Slot::default()).collect(), paid_at_ns, new_kernels }
    }
}

#[inline(always)]
fn mix(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Choice {
    #[inline(always)]
    fn slot(&self, key: u64) -> &Slot {
        &self.slots[(mix(key) >> (64 - SLOT_BITS)) as usize]
    }

    /// Counts a call of a class. If it is to get a stack, returns how many calls it stands for.
    #[inline(always)]
    fn count(&self, class: u64) -> Option<u32> {
        let slot = self.slot(class);
        match slot.left.load(Relaxed) {
            0 => Some(self.draw_gap(slot)),
            left => {
                slot.left.store(left - 1, Relaxed);
                None
            }
        }
    }

    #[cold]
    fn draw_gap(&self, slot: &Slot) -> u32 {
        let (now_ns, mean) = (Clock::System.ticks(), slot.spacing.load(Relaxed) + 1);
        let next_mean = match self.paid_at_ns.load(Relaxed).saturating_sub(now_ns) / ALLOWANCE_ONE_IN {
            ..SAVINGS_NS => mean.div_ceil(2),
            owed_ns if owed_ns < 4 * SAVINGS_NS => mean * 2,
            _ => mean * 8,
        };
        let spacing = next_mean.min(LONGEST_GAP) - 1;
        slot.spacing.store(spacing, Relaxed);
        slot.left.store((mix(now_ns) >> 32) as u32 % (2 * spacing + 1), Relaxed);
        mean
    }

    #[cold]
    fn is_first_launch(&self, kernel: u64) -> bool {
        let is_first = lock(&self.new_kernels).remove(&kernel);
        self.slot(kernel).new_kernels.fetch_sub(is_first.into(), Relaxed);
        is_first
    }
}

pub(super) fn charge(cost_ns: u64) {
    let (now_ns, paid_at_ns) = (Clock::System.ticks(), &state().choice.paid_at_ns);
    paid_at_ns.store(paid_at_ns.load(Relaxed).max(now_ns) + cost_ns * ALLOWANCE_ONE_IN, Relaxed);
}

/// Has the first launch of a program's first kernel of some name get a stack, whatever the allowance.
pub fn note_new_kernel(kernel: u64) {
    let choice = &state().choice;
    if lock(&choice.new_kernels).insert(kernel) {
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

/// If the call is to get a stack, how many calls it stands for.
#[inline(always)]
pub fn choose(call: &Call<'_>) -> Option<u32> {
    let (choice, spec) = (&state().choice, call.function.spec());
    let detail = match (spec.kernel, call.function) {
        _ if spec.role == Role::Build => return Some(1),
        (Some(kernel), _) => {
            let kernel = call.args[kernel];
            if choice.slot(kernel).new_kernels.load(Relaxed) > 0 && choice.is_first_launch(kernel) {
                return Some(1);
            }
            kernel
        }
        // A large size must not go unseen among many small ones.
        (_, clEnqueueReadBuffer | clEnqueueWriteBuffer) => magnitude(call.args[param::clEnqueueReadBuffer::size]),
        (_, clEnqueueCopyBuffer) => magnitude(call.args[param::clEnqueueCopyBuffer::size]),
        (_, clEnqueueMapBuffer) => magnitude(call.args[param::clEnqueueMapBuffer::size]),
        (_, clCreateBuffer) => magnitude(call.args[param::clCreateBuffer::size]),
        _ => 0,
    };
    choice.count(class(call.function, detail))
}

#[inline(always)]
fn magnitude(bytes: u64) -> u64 {
    (bytes.leading_zeros() / 4).into()
}

/// The depth of the stack is part of a class: it tells most ways to a call apart, and costs nothing to find.
#[inline(always)]
fn class(function: Function, detail: u64) -> u64 {
    let on_stack = 0_u8;
    mix(mix(detail) ^ &raw const on_stack as u64).rotate_left(32) ^ function as u64
}

/// Whether a call that has returned failed, or took long.
#[inline(always)]
pub fn is_notable(function: Function, status: i32, ticks: u64) -> bool {
    status != 0 || concerns(function) && function.spec().role != Role::Build && ticks > LONG_TICKS
}

/// As [`choose`], for a call that [`is_notable`]. This choice replaces the one that was made before it.
#[cold]
pub fn choose_afterwards(function: Function, status: i32) -> Option<u32> {
    if status == 0 { Some(1) } else { state().choice.count(class(function, status as u64)) }
}
