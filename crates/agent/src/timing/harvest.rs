//! Reads the times of finished commands into the log.

use std::ops::Range;

use clscope_format::api::cl;
use clscope_format::record::{DeviceTimes, Untimed};

use super::Probe;
use super::backlog::Reader;
use super::queue::Queue;
use crate::driver::Live;
use crate::os;
use crate::process::Process;
use crate::thread::Thread;

const BATCH: usize = 32;
/// From this many commands on, bisecting a backlog takes fewer queries than asking each command for its status.
const LEAST_BISECTED: usize = 4;
/// How many unfinished commands to look past, at each end of an out-of-order backlog.
const PATIENCE: usize = 16;
/// How many queues with nothing finished to look past, at each end of their list.
const PATIENCE_WITH_QUEUES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// This thread has just finished the queue, and with it every command before this position.
    Finished(usize),
    /// The oldest commands and the newest, at a cost that does not depend on the backlog.
    Ends,
    /// Every command that may have finished.
    Everything,
}

pub struct Harvest {
    pub found: usize,
    /// Whether every finished command was found.
    pub is_thorough: bool,
}

/// Harvests the oldest queues and the newest, at a cost that does not depend on how many have commands pending.
pub fn queues_at_ends(thread: &Thread) {
    let queues = &Process::current().queues;
    let visit = |indices: &mut dyn Iterator<Item = usize>| {
        let listed = indices.filter_map(|index| queues.listed_at(index));
        listed.filter(|&listed| queue(thread, listed, Reach::Ends).found == 0).nth(PATIENCE_WITH_QUEUES);
    };
    // From the back first: the sweeper may prune the list meanwhile, which moves queues only towards the front.
    let mut unseen = 0..queues.listed_count();
    visit(&mut unseen.by_ref().rev());
    visit(&mut unseen);
}

/// Harvests the queues that are read late, a command at a time, for as long as `awaited` is incomplete.
#[inline(never)]
pub fn until_complete(thread: &Thread, awaited: Live<'_>) {
    let queues = &Process::current().queues;
    let listed = (0..queues.listed_count().min(PATIENCE_WITH_QUEUES)).filter_map(|index| queues.listed_at(index));
    for queue in listed.filter(|queue| queue.is_read_late()) {
        while !queue.backlog().is_empty() {
            if !matches!(os::unnoticed(|| awaited.status()), Ok(1..)) {
                return;
            }
            let oldest = |reader: &Reader| scan(thread, reader, &mut reader.positions.clone().take(1), 0, 1);
            if read_with(thread, queue, oldest).found == 0 {
                break;
            }
        }
    }
}

/// Whether the device has yet to finish the latest burst's commands on this queue.
#[cold]
pub fn is_burst_unfinished(thread: &Thread, queue: &'static Queue) -> bool {
    let is_held = || {
        let backlog = queue.backlog();
        backlog.positions().start < backlog.burst_end
    };
    is_held() && {
        self::queue(thread, queue, Reach::Ends);
        is_held()
    }
}

#[inline(always)]
fn read_with(thread: &Thread, queue: &'static Queue, read: impl FnOnce(&Reader) -> Harvest) -> Harvest {
    let Some(reader) = queue.reader() else { return Harvest { found: 0, is_thorough: true } };
    // A query may run the program's callbacks, which must not be cancelled in here.
    let harvest = os::unnoticed(|| read(&reader));
    reader.leave(thread);
    harvest
}

pub fn queue(thread: &Thread, queue: &'static Queue, reach: Reach) -> Harvest {
    read_with(thread, queue, |reader| {
        let mut unseen = reader.positions.clone();
        let over_before = match (reach, reader.probe) {
            (Reach::Finished(position), _) => position,
            (_, Probe::Callback) => queue.called_back(),
            _ if reader.unordered => 0,
            (_, Probe::Status) if unseen.len() >= LEAST_BISECTED => first_incomplete(reader).unwrap_or(0),
            // A failed command may never have an end, and would hold up all that follow it.
            (Reach::Everything, Probe::End) if is_complete(reader, unseen.end - 1) == Some(true) => unseen.end,
            _ => 0,
        };
        let patience = match reach {
            _ if !reader.unordered || reader.probe == Probe::Callback => 1,
            Reach::Ends | Reach::Finished(_) => PATIENCE,
            Reach::Everything => usize::MAX,
        };
        let oldest = scan(thread, reader, &mut unseen, over_before, patience);
        match reader.probe {
            // The wait that a command ends may return before its callback is made.
            Probe::Callback => oldest,
            _ if oldest.is_thorough || !reader.unordered => Harvest { is_thorough: true, ..oldest },
            _ => {
                let newest = scan(thread, reader, &mut unseen.rev(), over_before, patience);
                Harvest { found: oldest.found + newest.found, ..newest }
            }
        }
    })
}

/// Whether the command at this position is complete. `None` if it failed: that can happen while those before it are
/// still to run.
fn is_complete(reader: &Reader, position: usize) -> Option<bool> {
    let Some(event) = reader.get(position) else { return Some(true) };
    match reader.probe.may_ask(event).then(|| event.status()) {
        None | Some(Ok(1..)) => Some(false),
        Some(Ok(cl::COMPLETE)) => Some(true),
        Some(_) => None,
    }
}

/// Bisects an in-order backlog: asking for a status costs microseconds on some drivers.
fn first_incomplete(reader: &Reader) -> Option<usize> {
    let Range { mut start, mut end } = reader.positions;
    while start < end {
        let middle = start.midpoint(end);
        if is_complete(reader, middle)? { start = middle + 1 } else { end = middle }
    }
    Some(start)
}

/// Logs the times of finished commands, until it runs out of patience with unfinished commands. Those before
/// `over_before` are known to be over.
fn scan(
    thread: &Thread,
    reader: &Reader,
    positions: &mut impl Iterator<Item = usize>,
    over_before: usize,
    mut patience: usize,
) -> Harvest {
    let (mut batch, mut found) = ([None; BATCH], 0);
    let (mut finished, mut readings) = ([0; BATCH], [(0, Err(Untimed::SKIPPED)); BATCH]);
    loop {
        let (taken, mut done) = (reader.take(&mut *positions, &mut batch), 0);
        for &(position, event) in batch[..taken].iter().flatten() {
            match read(event, reader.probe, position < over_before) {
                Some(times) => {
                    (finished[done], readings[done]) = (position, (event.handle(), times));
                    done += 1;
                }
                None if patience == 1 => {
                    patience = 0;
                    break;
                }
                None => patience -= 1,
            }
        }
        if done > 0 {
            record(thread, &readings[..done]);
            if thread.log().is_some_and(|log| log.overhead_budget().is_some()) {
                let timed = readings[..done].iter().filter_map(|&(event, times)| Some((event, times.ok()?)));
                Process::current().bursts.learn(timed.map(|(event, it)| (event, it.end.saturating_sub(it.start))));
            }
            reader.finish(finished[..done].iter().copied());
            found += done;
        }
        if patience == 0 || taken < BATCH {
            return Harvest { found, is_thorough: patience > 0 };
        }
    }
}

/// Records the times of an event that the program has just been told about, and leaves it in its backlog.
pub fn event(thread: &Thread, event: Live<'_>) {
    if let Some(times @ Ok(_)) = os::unnoticed(|| read(event, Probe::End, false)) {
        record(thread, &[(event.handle(), times)]);
    }
}

/// A command's times, or why it has none. `None` while it is still to finish.
#[inline]
fn read(event: Live<'_>, probe: Probe, is_over: bool) -> Option<Result<DeviceTimes, Untimed>> {
    let times = || {
        Ok(DeviceTimes {
            end: event.time(cl::PROFILING_COMMAND_END)?,
            start: event.time(cl::PROFILING_COMMAND_START)?,
            submit: event.time(cl::PROFILING_COMMAND_SUBMIT)?,
            queued: event.time(cl::PROFILING_COMMAND_QUEUED)?,
        })
    };
    if !is_over && !probe.may_ask(event) {
        return None;
    }
    // Other drivers have times for a failed command too.
    if is_over
        && probe == Probe::Status
        && let Ok(times @ DeviceTimes { start: 1.., end: 1.., .. }) = times()
    {
        return Some(Ok(times));
    }
    match event.status() {
        Ok(1..) => None,
        Ok(cl::COMPLETE) => Some(times().map_err(|query_status| Untimed { execution_status: 0, query_status })),
        Ok(execution_status) => Some(Err(Untimed { execution_status, query_status: 0 })),
        Err(query_status) => Some(Err(Untimed { execution_status: 0, query_status })),
    }
}

/// Writes commands' times to the log. The clock is read last, since readers take every one of the commands to have
/// ended by then.
pub fn record(thread: &Thread, readings: &[(u64, Result<DeviceTimes, Untimed>)]) {
    let Some(log) = thread.log() else { return };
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
