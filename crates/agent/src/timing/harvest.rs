//! Reads the times of finished commands, and lets their events go.
//!
//! No lock is held while the driver is asked, and no harvest waits for another. Instead an event
//! stays in the backlog until its times are in the log, so two threads may both read it, and it is
//! released only by the last of them to leave.

use std::ops::Range;

use clscope_format::api::Function::{clGetEventInfo, clGetEventProfilingInfo};
use clscope_format::api::cl;
use clscope_format::record::{DeviceTimes, Untimed};

use super::queue::{Backlog, Held, Queue};
use crate::driver::Driver;
use crate::process::Process;
use crate::thread::Thread;

const BATCH: usize = 32;
/// How many unfinished commands to look past, at each end of an out-of-order backlog.
const PATIENCE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// This thread has just finished the queue.
    Finished,
    /// The oldest commands and the newest, at a cost that does not depend on the backlog.
    Ends,
    /// Every command that may have finished.
    Everything,
}

pub fn all(thread: &Thread, reach: Reach) {
    let queues = &Process::current().queues;
    if queues.any_listed() {
        queues.listed().into_iter().for_each(|queue| _ = self::queue(thread, queue, reach));
    }
}

/// Returns whether every finished command was found.
pub fn queue(thread: &Thread, queue: &Queue, reach: Reach) -> bool {
    let (positions, unordered, is_own) = {
        let mut backlog = queue.backlog();
        if backlog.held.is_empty() {
            return true;
        }
        backlog.readers += 1;
        backlog.unharvested = 0;
        (backlog.base..backlog.base + backlog.held.len(), backlog.unordered, backlog.is_fed_only_by(thread))
    };
    let patience = match reach {
        _ if !unordered => 1,
        Reach::Ends => PATIENCE,
        Reach::Finished | Reach::Everything => usize::MAX,
    };
    let mut unseen = positions;
    // NVIDIA's driver answers with nonsense, and success, for the times of an incomplete command.
    // Even after a finish there can be some, from other threads.
    let mut ask_status = reach != Reach::Finished || !is_own;
    if ask_status
        && !unordered
        && unseen.len() > BATCH
        && let Some(end) = first_incomplete(queue, unseen.clone())
    {
        (unseen.end, ask_status) = (end, false);
    }
    let thorough = scan(thread, queue, &mut unseen, patience, ask_status)
        || !unordered
        || scan(thread, queue, unseen.rev(), patience, ask_status);
    leave(thread, queue);
    thorough
}

/// Bisects an in-order backlog: asking for a status costs microseconds on some drivers.
fn first_incomplete(queue: &Queue, mut positions: Range<usize>) -> Option<usize> {
    while !positions.is_empty() {
        let middle = positions.start.midpoint(positions.end);
        let held = queue.backlog().get(middle);
        match held.map(|held| status(held.driver, held.event)) {
            Some(Ok(1..)) => positions.end = middle,
            Some(Ok(cl::COMPLETE)) | None => positions.start = middle + 1,
            // A command can fail while those before it are still to run.
            Some(_) => return None,
        }
    }
    Some(positions.start)
}

#[inline]
fn status(driver: Driver, event: u64) -> Result<i32, i32> {
    driver.query(clGetEventInfo, event, cl::EVENT_COMMAND_EXECUTION_STATUS)
}

/// Returns false if it ran out of patience with unfinished commands.
fn scan(
    thread: &Thread,
    queue: &Queue,
    mut positions: impl Iterator<Item = usize>,
    mut patience: usize,
    ask_status: bool,
) -> bool {
    let mut batch: [Option<(usize, Held)>; BATCH] = [None; BATCH];
    let mut readings = [(0, Err(Untimed::SKIPPED)); BATCH];
    let mut done = 0;
    loop {
        let mut backlog = queue.backlog();
        batch[..done].iter().flatten().for_each(|&(position, _)| backlog.finish(position));
        if patience == 0 {
            return false;
        }
        let mut taken = 0;
        for entry in (&mut positions).filter_map(|position| Some((position, backlog.get(position)?))).take(BATCH) {
            batch[taken] = Some(entry);
            taken += 1;
        }
        drop(backlog);
        if taken == 0 {
            return true;
        }

        done = 0;
        for index in 0..taken {
            let Some((_, held)) = batch[index] else { break };
            match read(held.driver, held.event, ask_status) {
                Some(times) => {
                    (batch[done], readings[done]) = (batch[index], (held.event, times));
                    done += 1;
                }
                None => patience -= 1,
            }
            if patience == 0 {
                break;
            }
        }
        record(thread, &readings[..done]);
    }
}

fn leave(thread: &Thread, queue: &Queue) {
    let mut backlog = queue.backlog();
    if backlog.readers > 1 {
        backlog.readers -= 1;
        return;
    }
    // The last reader counts as one until all is released, so that `quiesce` can wait for that.
    while backlog.readers == 1 && !backlog.finished.is_empty() {
        let mut finished = std::mem::take(&mut backlog.finished);
        drop(backlog);
        let was_releasing = thread.releasing.replace(true);
        finished.drain(..).for_each(|held| held.driver.release_event(held.event));
        thread.releasing.set(was_releasing);
        backlog = queue.backlog();
        if backlog.finished.is_empty() {
            backlog.finished = finished;
        }
    }
    backlog.readers -= 1;
    if backlog.readers == 0 {
        backlog.close_holes();
    }
}

/// Lets go of every finished event, so that the program finds reference counts, and sees objects
/// destroyed, as it would alone. Gives another thread's harvest a moment to end.
pub fn quiesce(thread: &Thread) {
    all(thread, Reach::Ends);
    let queues = &Process::current().queues;
    if queues.any_listed() && !thread.releasing.get() {
        let queues = queues.listed();
        super::sweeper::wait_briefly(|| queues.iter().all(|queue| queue.backlog().readers == 0));
    }
}

/// Records the times of one event, if it is complete, and leaves it in its backlog.
pub fn event(thread: &Thread, driver: Driver, event: u64) {
    if let Some(times @ Ok(_)) = read(driver, event, true) {
        record(thread, &[(event, times)]);
    }
}

/// `None` while the command is still to finish.
#[inline]
fn read(driver: Driver, event: u64, ask_status: bool) -> Option<Result<DeviceTimes, Untimed>> {
    let time = |name| driver.query::<u64>(clGetEventProfilingInfo, event, name);
    let times = || {
        Ok(DeviceTimes {
            end: time(cl::PROFILING_COMMAND_END)?,
            start: time(cl::PROFILING_COMMAND_START)?,
            submit: time(cl::PROFILING_COMMAND_SUBMIT)?,
            queued: time(cl::PROFILING_COMMAND_QUEUED)?,
        })
    };
    if !ask_status && let Ok(times @ DeviceTimes { start: 1.., end: 1.., .. }) = times() {
        return Some(Ok(times));
    }
    match status(driver, event) {
        Ok(1..) => None,
        Ok(cl::COMPLETE) => Some(times().map_err(|query_status| Untimed { execution_status: 0, query_status })),
        Ok(execution_status) => Some(Err(Untimed { execution_status, query_status: 0 })),
        Err(query_status) => Some(Err(Untimed { execution_status: 0, query_status })),
    }
}

/// The clock is read last, since readers take every one of the commands to have ended by then.
pub fn record(thread: &Thread, readings: &[(u64, Result<DeviceTimes, Untimed>)]) {
    let Some(log) = thread.log().filter(|_| !readings.is_empty()) else { return };
    let ticks = log.ticks();
    thread.write(log, |encoder| {
        for &(event, times) in readings {
            match times {
                Ok(times) => encoder.timed(ticks, event, times),
                Err(untimed) => encoder.untimed(ticks, event, untimed),
            }
        }
    });
}

impl Backlog {
    fn get(&self, position: usize) -> Option<Held> {
        self.held.get(position.checked_sub(self.base)?).copied().filter(|held| held.event != 0)
    }

    fn finish(&mut self, position: usize) {
        let Some(held) = self.get(position) else { return };
        self.finished.push(held);
        if position == self.base {
            self.held.pop_front();
            self.base += 1;
        } else {
            self.held[position - self.base].event = 0;
            self.holes += 1;
        }
        while self.holes > 0 && self.held.front().is_some_and(|held| held.event == 0) {
            self.held.pop_front();
            self.base += 1;
            self.holes -= 1;
        }
    }

    /// Holes gather behind a command that is stuck on an out-of-order queue.
    fn close_holes(&mut self) {
        if self.holes > self.held.len() / 4 {
            self.held.retain(|held| held.event != 0);
            self.base += std::mem::take(&mut self.holes);
        }
    }
}
