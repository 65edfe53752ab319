//! Between the bursts of `--overhead`, calls that change nothing are counted and not logged.
//!
//! Those are a `clSetKernelArg` with the value that the log has already, and a retain of a queue with the release that
//! undoes it. C++ bindings make several for each launch, and logging them would use up the budget.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Returns, param};
use clscope_format::control::Mode;
use clscope_format::record::Topic;

use crate::process::contain;
use crate::thread::Thread;
use crate::{memory, os};

const COUNTED: [Function; 3] = [clSetKernelArg, clRetainCommandQueue, clReleaseCommandQueue];
/// A thread that is killed loses its counts, so it logs them this often.
const MOST_PENDING: u32 = 256;
const LONGEST_VALUE: u64 = 64;
const ARGUMENT_BITS: u32 = 15;
const QUEUE_BITS: u32 = 4;

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
/// Part of every fingerprint, so that raising it makes all arguments new.
static GENERATION: AtomicU64 = AtomicU64::new(0);
/// By kernel and index, a fingerprint of the value that was logged last. Arguments that collide are always logged.
static ARGUMENTS: [AtomicU64; 1 << ARGUMENT_BITS] = [const { AtomicU64::new(0) }; _];
/// The queues that have a retain which the log lacks. Whichever thread releases one next must leave that out too.
static RETAINED: [AtomicU64; 1 << QUEUE_BITS] = [const { AtomicU64::new(0) }; _];

/// One thread's counts that are not in the log yet.
pub struct Pending([Cell<u32>; COUNTED.len()]);

impl Pending {
    pub const fn new() -> Self {
        Self([const { Cell::new(0) }; _])
    }

    pub fn forget(&self) {
        self.0.iter().for_each(|count| count.set(0));
    }
}

pub fn set_counting(is_counting: bool) {
    GENERATION.fetch_add(1, Relaxed);
    IS_COUNTING.store(is_counting, Relaxed);
}

/// Whether this is a stretch between bursts.
#[inline(always)]
pub fn is_counting() -> bool {
    IS_COUNTING.load(Relaxed)
}

pub const fn concerns(function: Function) -> bool {
    matches!(function, clSetKernelArg | clRetainCommandQueue | clReleaseCommandQueue)
}

/// Whether equal bytes may be another argument after this function: a new object can have an old one's handle.
pub const fn outdates_arguments(function: Function) -> bool {
    matches!(function.spec().returns, Returns::Handle(_))
        || matches!(function, clCreateKernelsInProgram | clSetKernelArgSVMPointer | clSetKernelArgSVMPointerARM)
        || matches!(function, clSetKernelArgMemPointerINTEL | clSetKernelArgDevicePointerEXT)
}

#[inline(always)]
pub fn forget_arguments() {
    if IS_COUNTING.load(Relaxed) {
        GENERATION.fetch_add(1, Relaxed);
    }
}

/// Passes on a call that changes nothing, and returns its result. It is counted if it succeeds, and is otherwise left
/// for the caller to log. `None`, with no call made, if it has to be logged.
///
/// # Safety
/// `args` are a program's arguments for that function.
#[inline(always)]
pub unsafe fn pass_on(function: Function, args: &[u64], next: impl Fn(&[u64]) -> u64) -> Option<u64> {
    let queue = args[param::clRetainCommandQueue::command_queue];
    let retained = &RETAINED[place(queue, QUEUE_BITS)];
    let may_be_repeat = match function {
        clReleaseCommandQueue => retained.load(Relaxed) == queue,
        _ => IS_COUNTING.load(Relaxed),
    };
    let thread = may_be_repeat.then(Thread::current).filter(|thread| !thread.inside.get())?;
    let log = thread.log().filter(|_| queue != 0 && !os::Unwatched::is_needed())?;
    let is_recorded = log.mode(function) == Mode::Record;
    let is_repeat = match function {
        clReleaseCommandQueue => retained.compare_exchange(queue, 0, Relaxed, Relaxed).is_ok(),
        _ if !is_recorded => false,
        clRetainCommandQueue => retained.compare_exchange(0, queue, Relaxed, Relaxed).is_ok(),
        // SAFETY: passed on to the caller.
        _ => unsafe { is_same_argument(args) },
    };
    is_repeat.then(|| thread.inside.set(true))?;
    let returned = next(args);
    if returned != 0 && function == clRetainCommandQueue {
        let _ = retained.compare_exchange(queue, 0, Relaxed, Relaxed);
    } else if returned == 0 && is_recorded {
        let count = &thread.repeats.0[COUNTED.iter().position(|&it| it == function).unwrap_or(0)];
        if count.replace(count.get() + 1) >= MOST_PENDING {
            write_counts(thread);
        }
    }
    thread.inside.set(false);
    Some(returned)
}

/// # Safety
/// `args` are a program's arguments for `clSetKernelArg`.
#[inline(always)]
unsafe fn is_same_argument(args: &[u64]) -> bool {
    use param::clSetKernelArg::*;
    let size = args[arg_size];
    let sized = mix(mix(mix(args[kernel], args[arg_index]), GENERATION.load(Relaxed)), size);
    let fingerprint = match args[arg_value] {
        0 => Some(sized),
        _ if size > LONGEST_VALUE => None,
        // SAFETY: the pointer is the call's.
        address => unsafe { memory::bytes(address, size as usize) }.map(|value| mix_bytes(!sized, value)),
    };
    // A kernel's arguments lie together, since the driver's work leaves little of the table in the cache.
    let latest =
        &ARGUMENTS[place(args[kernel], ARGUMENT_BITS).wrapping_add(args[arg_index] as usize) % ARGUMENTS.len()];
    let is_same = fingerprint == Some(latest.load(Relaxed));
    if !is_same {
        latest.store(fingerprint.unwrap_or(0), Relaxed);
    }
    is_same
}

#[inline(always)]
fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(32) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[inline(always)]
fn mix_bytes(hash: u64, bytes: &[u8]) -> u64 {
    #[inline(never)]
    fn of_any_length(hash: u64, bytes: &[u8]) -> u64 {
        let (words, rest) = bytes.as_chunks();
        let hash = words.iter().fold(hash, |hash, word| mix(hash, u32::from_ne_bytes(*word).into()));
        rest.iter().fold(hash, |hash, &byte| mix(hash, byte.into()))
    }
    match *bytes {
        [a, b, c, d] => mix(hash, u32::from_ne_bytes([a, b, c, d]).into()),
        [a, b, c, d, e, f, g, h] => mix(hash, u64::from_ne_bytes([a, b, c, d, e, f, g, h])),
        _ => of_any_length(hash, bytes),
    }
}

#[inline(always)]
fn place(key: u64, bits: u32) -> usize {
    (mix(0, key) >> (u64::BITS - bits)) as usize
}

/// Logs the thread's counts, if it has any.
#[inline(always)]
pub fn flush(thread: &Thread) {
    if thread.repeats.0.iter().any(|count| count.get() > 0) {
        write_counts(thread);
    }
}

#[inline(never)]
fn write_counts(thread: &Thread) {
    contain(|| {
        let counts = thread.repeats.0.each_ref().map(Cell::take);
        for (function, count) in COUNTED.into_iter().zip(counts).filter(|&(_, count)| count > 0) {
            thread.note(Topic::Repeats, function as u64, count.into(), &[]);
        }
    });
}
