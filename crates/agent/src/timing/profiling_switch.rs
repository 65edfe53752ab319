//! Turns a queue's forced profiling off between the bursts of `--overhead`.
//!
//! On NVIDIA's driver, profiling adds microseconds to each copy and to each of the program's own events. That driver
//! still has OpenCL 1.0's `clSetCommandQueueProperty`, and a command keeps the setting that it was enqueued under. The
//! function is not thread-safe, so it is called only while no other thread enqueues on the queue.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};

use clscope_format::api::Function::clSetCommandQueueProperty;
use clscope_format::api::{Object, cl};
use clscope_format::record::Topic;

use super::sweeper::wait_briefly;
use super::{Plan, Queue};
use crate::call::Call;
use crate::driver::{Live, check};
use crate::os;
use crate::thread::Thread;

/// The bit of [`Switch::others`] that is set while profiling is being turned on or off.
const SWITCHING: u32 = 1 << 31;

#[derive(Default)]
pub struct Switch {
    may_turn_off: AtomicBool,
    is_off: AtomicBool,
    /// Whether an enqueue is under way that may turn profiling, and how many others are. That one ends by a plain store:
    /// right after a launch, a locked instruction takes a tenth of what logging does.
    has_first: AtomicBool,
    others: AtomicU32,
}

/// An enqueue that is under way. It ends by a call and not on drop, since `longjmp` may pass over it.
#[derive(Clone, Copy, Default)]
pub enum Enqueuing {
    #[default]
    Uncounted,
    First(&'static Switch),
    Other(&'static Switch),
}

impl Enqueuing {
    #[inline(always)]
    pub fn end(self) {
        match self {
            Self::Uncounted => {}
            Self::First(switch) => switch.has_first.store(false, Release),
            Self::Other(switch) => _ = switch.others.fetch_sub(1, Release),
        }
    }
}

impl Switch {
    /// Resets the state, as the handle now means a new queue.
    pub fn renew(&self, thread: &Thread, queue: Live<'_>, is_forced: bool) {
        let is_wanted = is_forced && thread.log().is_some_and(|log| log.overhead_budget().is_some());
        let is_nvidia = || queue.its(Object::Device).is_ok_and(|it| it.platform_name().starts_with(b"NVIDIA CUDA"));
        self.is_off.store(false, Relaxed);
        self.may_turn_off.store(is_wanted, Relaxed);
        if is_wanted && !is_nvidia() {
            self.keep_on(thread);
        }
    }

    /// The program has turned profiling on for itself.
    pub fn hand_over(&self) {
        self.may_turn_off.store(false, Relaxed);
        self.is_off.store(false, Relaxed);
    }

    pub fn may_turn_off(&self) -> bool {
        self.may_turn_off.load(Relaxed)
    }

    fn keep_on(&self, thread: &Thread) {
        if self.may_turn_off.swap(false, Relaxed) {
            thread.note(Topic::AlwaysProfiled, 0, 0, &[]);
        }
    }

    /// Readies an enqueue's queue for its plan. Returns the plan that can be kept.
    #[inline(always)]
    pub fn enter(call: &Call<'_>, plan: Plan) -> (Plan, Enqueuing) {
        let Some(queue) = call.function.spec().queue else { return (plan, Enqueuing::Uncounted) };
        let switch = &Queue::of(call.thread, call.args[queue]).switch;
        let (enqueuing, is_switching) = switch.count_in();
        if is_switching {
            wait_briefly(|| switch.others.load(Acquire) & SWITCHING == 0);
        }
        let wants_off = plan != Plan::Time && switch.may_turn_off.load(Relaxed);
        let is_ready = matches!(enqueuing, Enqueuing::Uncounted)
            || switch.is_off.load(Relaxed) == wants_off
            || switch.turn(enqueuing, call.thread, call.object(queue), wants_off);
        (if plan == Plan::Time && !is_ready { Plan::Skip } else { plan }, enqueuing)
    }

    /// Enters with an untimed command. `None`, with nothing done, if profiling would have to be turned.
    #[inline(always)]
    pub fn enter_unchanged(&'static self) -> Option<Enqueuing> {
        let (enqueuing, is_switching) = self.count_in();
        if is_switching || self.is_off.load(Relaxed) != self.may_turn_off.load(Relaxed) {
            enqueuing.end();
            return None;
        }
        Some(enqueuing)
    }

    /// Counts an enqueue, unless profiling stays on for good. Also returns whether it is being turned just now.
    #[inline(always)]
    fn count_in(&'static self) -> (Enqueuing, bool) {
        if !self.may_turn_off.load(Acquire) && !self.is_off.load(Acquire) {
            return (Enqueuing::Uncounted, false);
        }
        match self.has_first.swap(true, Acquire) {
            false => (Enqueuing::First(self), false),
            true => (Enqueuing::Other(self), self.others.fetch_add(1, Acquire) & SWITCHING != 0),
        }
    }

    /// Returns false if another thread is enqueuing. The queue is then kept on from the next chance, or bursts would
    /// have holes.
    #[cold]
    fn turn(&self, enqueuing: Enqueuing, thread: &Thread, queue: Live<'_>, off: bool) -> bool {
        type Set = unsafe extern "system-unwind" fn(usize, u64, u32, *mut u64) -> i32;
        let is_first = matches!(enqueuing, Enqueuing::First(_));
        if !is_first || self.others.compare_exchange(0, SWITCHING, Acquire, Relaxed).is_err() {
            self.keep_on(thread);
            return false;
        }
        // SAFETY: the function has this type, and the program is about to enqueue on the queue.
        let turned = os::unnoticed(|| unsafe {
            let set = queue.driver().function::<Set>(clSetCommandQueueProperty)?;
            check(set(queue.handle() as usize, cl::QUEUE_PROFILING_ENABLE, (!off).into(), &mut 0))
        });
        // If it could not be turned on, the driver will refuse the times, and the report says that.
        self.is_off.store(off && turned.is_ok(), Release);
        self.others.fetch_and(!SWITCHING, Release);
        if turned.is_err() {
            self.keep_on(thread);
        }
        true
    }
}
