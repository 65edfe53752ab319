//! Saves chosen dispatches so that they can be run again: their arguments, and what their memory held
//! just before. The copies are non-blocking commands ahead of the launch, which the log does not show.

mod allocations;
mod choice;
mod copies;
mod objects;
mod snapshot;
mod store;

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use allocations::Allocations;
use choice::{Choice, Chosen, Counted};
use clscope_format::api::Function::{self, *};
use clscope_format::api::{Role, param};
use clscope_format::capture::{Dispatch, Ending, Refusal, Request, StrayPointer, Wire};
use clscope_format::record::Topic;
use copies::{Copied, Copies};
use objects::Objects;
use snapshot::Snapshot;
use store::Store;

use crate::call::Call;
use crate::driver::Live;
use crate::os;
use crate::process::{Process, lock};
use crate::thread::Thread;

type Refused = (Refusal, u64);

#[derive(Default)]
pub struct Captures {
    /// The request, and its number.
    request: Mutex<(Arc<Request>, u8)>,
    objects: Mutex<Objects>,
    choice: Mutex<Choice>,
    begun: AtomicU32,
    /// The captures whose copies are under way, oldest first.
    pending: Mutex<VecDeque<Pending>>,
    pending_count: AtomicUsize,
    pending_bytes: AtomicU64,
    store: Mutex<Store>,
}

/// A capture whose copies are under way.
struct Pending {
    serial: u32,
    chosen: Chosen,
    copies: Copies,
    dispatch: Dispatch,
    /// The program's allocations at the time.
    allocations: Allocations,
    enqueuing: Duration,
    /// Whether to store the capture. If not, the copies are only waited for, since the driver is writing to them.
    is_wanted: bool,
}

/// A launch that has been counted, between [`before`] and [`after`].
pub struct Launch {
    counted: Counted,
    attempt: Option<Attempt>,
}

struct Attempt {
    pending: Pending,
    refused: Option<Refused>,
    /// What the launch is given to wait for, on an out-of-order queue.
    wait_list: Vec<usize>,
}

fn state() -> &'static Captures {
    &Process::current().captures
}

/// A new request starts the choice of launches afresh. The launcher has taken the earlier one's files.
fn request(thread: &Thread) -> Arc<Request> {
    let mut known = lock(&state().request);
    if let Some(log) = thread.log().filter(|log| log.capture_request_number() != known.1) {
        *known = (log.capture_request().unwrap_or_default().into(), log.capture_request_number());
        *lock(&state().choice) = Choice::default();
        lock(&state().store).forget_files();
        lock(&state().pending).iter_mut().for_each(|pending| pending.is_wanted = false);
    }
    known.0.clone()
}

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    function.spec().role != Role::Other || objects::sets_argument(function) || function == clGetEventInfo
}

/// Counts a launch, and starts its capture if it is chosen. The result is never dropped unless it reaches [`after`], so
/// that `longjmp` can pass.
#[cold]
pub fn before(call: &mut Call<'_>) -> Option<ManuallyDrop<Box<Launch>>> {
    os::unnoticed(|| match call.function {
        clEnqueueNDRangeKernel | clEnqueueTask | clEnqueueNDCountKernelINTEL => {
            settle(call.thread, Patience::Oldest);
            let (counted, chosen) = choice::count(call, &request(call.thread))?;
            let attempt = chosen.map(|chosen| attempt(call, counted.number, chosen));
            Some(ManuallyDrop::new(Box::new(Launch { counted, attempt })))
        }
        // The copies' events would keep these alive.
        clReleaseCommandQueue | clReleaseContext => {
            settle(call.thread, Patience::All);
            None
        }
        _ => None,
    })
}

fn attempt(call: &mut Call<'_>, number: u64, chosen: Chosen) -> Attempt {
    let (started, budget) = (Instant::now(), request(call.thread).budget);
    let (mut copies, allocations) = (Copies::new(call), lock(&state().objects).allocations.clone());
    let taken = Snapshot::describe(call, &allocations).and_then(|snapshot| {
        let bytes = snapshot.bytes();
        if bytes > budget {
            return Err((Refusal::OverBudget, bytes));
        }
        if state().pending_bytes.load(Relaxed) > budget - bytes {
            return Err((Refusal::HostMemory, bytes));
        }
        // SAFETY: the snapshot has just been taken.
        unsafe { copies.enqueue(call, &snapshot) }?;
        lock(&state().choice).note_size(chosen, bytes);
        Ok(snapshot.dispatch)
    });
    state().pending_bytes.fetch_add(copies.bytes(), Relaxed);

    let (refused, dispatch) = (taken.as_ref().err().copied(), Dispatch { number, ..taken.unwrap_or_default() });
    // SAFETY: both are kept in the attempt, until the call has returned.
    let wait_list = if refused.is_none() { unsafe { copies.order_before(call) } } else { Vec::new() };
    let (serial, enqueuing) = (state().begun.fetch_add(1, Relaxed), started.elapsed());
    call.thread.note(Topic::HeldUp, 0, enqueuing.as_nanos() as u64, b"");
    let pending = Pending { serial, chosen, copies, dispatch, allocations, enqueuing, is_wanted: refused.is_none() };
    Attempt { pending, refused, wait_list }
}

/// Logs a launch's capture. This must come before the launch's times can reach the log.
#[cold]
pub fn after(call: &Call<'_>, launch: Option<ManuallyDrop<Box<Launch>>>) {
    os::unnoticed(|| {
        if let Some(launch) = launch {
            launched(call, *ManuallyDrop::into_inner(launch));
        }
        objects::follow(call);
        let spec = call.function.spec();
        if spec.role == Role::Wait || spec.blocking.is_some_and(|blocking| call.args[blocking] != 0) {
            settle(call.thread, Patience::All);
        } else if call.function == clGetEventInfo {
            settle(call.thread, Patience::Oldest);
        }
    });
}

fn launched(call: &Call<'_>, Launch { counted, attempt }: Launch) {
    if !call.succeeded() {
        lock(&state().choice).take_back(&counted);
    }
    let Some(Attempt { mut pending, refused, wait_list }) = attempt else { return };
    drop(wait_list);
    match call.new_event() {
        Some(event) => {
            call.thread.note(Topic::Capture, event.handle(), pending.serial.into(), &pending.dispatch.to_bytes());
            refused
                .into_iter()
                .for_each(|(why, detail)| end(call.thread, pending.serial, &Ending::Refused(why, detail)));
        }
        None => pending.is_wanted = false,
    }
    lock(&state().pending).push_back(pending);
    state().pending_count.fetch_add(1, Release);
}

fn end(thread: &Thread, serial: u32, ending: &Ending) {
    thread.note(Topic::CaptureEnded, serial.into(), 0, &ending.to_bytes());
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Stop at the first capture that is unfinished, so that the cost does not depend on how many there are.
    Oldest,
    All,
}

/// Stores the captures whose copies have finished. Only the program's threads do, so none is cut off by its exit.
pub fn settle(thread: &Thread, patience: Patience) {
    let mut unfinished = Vec::new();
    for _ in 0..state().pending_count.load(Acquire) {
        let Some(mut pending) = lock(&state().pending).pop_front() else { break };
        let bytes = pending.copies.bytes();
        match pending.copies.finish(thread) {
            Some(copied) => {
                state().pending_count.fetch_sub(1, Release);
                finish(thread, pending, copied);
                state().pending_bytes.fetch_sub(bytes, Relaxed);
            }
            None => {
                unfinished.push(pending);
                if patience == Patience::Oldest {
                    break;
                }
            }
        }
    }
    unfinished.into_iter().rev().for_each(|pending| lock(&state().pending).push_front(pending));
}

fn finish(thread: &Thread, pending: Pending, Copied { contents, duration: copying, ran }: Copied) {
    let (started, Pending { serial, chosen, dispatch, allocations, enqueuing, is_wanted, .. }) =
        (Instant::now(), pending);
    ran.into_iter().for_each(|ran| thread.note(Topic::Copied, serial.into(), ran.start, &ran.end.to_le_bytes()));
    let Some(log) = thread.log().filter(|_| is_wanted) else { return };
    let stored = contents.and_then(|contents| {
        // A replay would follow such a pointer into nothing.
        for (object, bytes) in contents.iter().enumerate() {
            if let Some((byte, ..)) = allocations.pointers_in(bytes).next() {
                let place = |argument| StrayPointer { argument: argument as u64, byte: byte as u64 }.detail();
                return Err((Refusal::SvmGraph, dispatch.argument_leading_to(object).map_or(0, place)));
            }
        }
        let superseded = |earlier| end(thread, earlier, &Ending::Superseded);
        let budget = request(thread).budget;
        let files = lock(&state().store).keep(log, budget, serial, chosen, &contents, superseded)?;
        // Some drivers make the copy before its enqueue returns.
        Ok((files, enqueuing.max(copying) + started.elapsed()))
    });
    let ending = match stored {
        Ok((Some(files), cost)) => Ending::Stored { cost_ns: cost.as_nanos() as u64, files },
        Ok((None, _)) => Ending::Superseded,
        Err((why, detail)) => Ending::Refused(why, detail),
    };
    end(thread, serial, &ending);
    thread.note(Topic::HeldUp, 0, started.elapsed().as_nanos() as u64, b"");
}

fn queue_of<'a>(call: &'a Call<'_>) -> Live<'a> {
    call.object(param::clEnqueueNDRangeKernel::command_queue)
}

fn kernel_of<'a>(call: &'a Call<'_>) -> Live<'a> {
    call.object(param::clEnqueueNDRangeKernel::kernel)
}
