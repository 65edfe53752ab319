//! A program that does things at random: on several threads, with calls that nest, fail and span frames, with handles
//! that are reused at once, and with commands that retire out of order.

use std::fs;
use std::path::Path;

use clscope_format::api::Function::{self, *};
use clscope_format::record::{DeviceTimes, Topic};
use fastrand::Rng;

use crate::log::Argument::{Bytes, List, Number};
use crate::log::{Log, START_NS};

const THREADS: usize = 3;
const QUEUES: u64 = 3;
pub const KERNELS: u64 = 300;
const DEVICE_CLOCK_AHEAD_NS: u64 = 77_000_000_000;

/// A call in progress, with the handle that it will return.
type Open = (Function, u64);

struct Process {
    rng: Rng,
    threads: [(Log, Vec<Open>); THREADS],
    thread: usize,
    /// The event and the enqueue's end of each command that has not retired.
    pending: Vec<(u64, u64)>,
    free_events: Vec<u64>,
    made_events: u64,
    /// Events that the program was given, which it may wait for.
    known_events: Vec<u64>,
    /// Events in the wait lists of calls that may still be in progress. A driver does not reuse their handles.
    awaited_events: Vec<u64>,
}

/// Stores a trace of two processes. The first command of each retires last. With an odd seed, every call returns.
pub fn store(trace: &Path, seed: u64, steps: usize) {
    let mut rng = Rng::with_seed(seed);
    let mut processes = [(); 2].map(|()| Process::new(rng.fork()));
    let (mut ns, mut current) = (START_NS + 10_000, 0);
    for _ in 0..steps {
        current ^= usize::from(rng.u8(..50) == 0);
        ns += rng.u64(100..2000);
        processes[current].step(ns);
    }
    for process in &mut processes {
        for thread in (0..THREADS).filter(|_| seed % 2 == 1) {
            process.thread = thread;
            while !process.threads[thread].1.is_empty() {
                ns += 100;
                process.leave(ns);
            }
        }
        ns += 10;
        process.retire(0, ns);
    }
    let folder = Log::new().store(trace, ns + 1000, false);
    for (process, pid) in processes.iter().zip(1..) {
        let bytes = process.threads.iter().zip(0..).flat_map(|((log, _), stream)| log.bytes(stream));
        fs::write(folder.join(format!("{pid}-0.log")), Vec::from_iter(bytes)).unwrap();
    }
}

impl Process {
    fn new(rng: Rng) -> Self {
        let mut threads = [(); THREADS].map(|()| (Log::new(), Vec::new()));
        let (log, mut times) = (&mut threads[0].0, START_NS..);
        let mut now = || times.next().unwrap();
        for queue in 1..=QUEUES {
            log.enter(now(), clCreateCommandQueue, &[("device", Number(9))]);
            log.leave(now(), clCreateCommandQueue, &[], Ok(queue));
        }
        for kernel in 1..=KERNELS {
            log.enter(now(), clCreateKernel, &[("kernel_name", Bytes(format!("k{kernel}").as_bytes()))]);
            log.leave(now(), clCreateKernel, &[], Ok(kernel));
        }
        Self {
            rng,
            threads,
            thread: 0,
            pending: Vec::new(),
            free_events: Vec::new(),
            made_events: 0,
            known_events: Vec::new(),
            awaited_events: Vec::new(),
        }
    }

    fn step(&mut self, ns: u64) {
        if self.rng.u8(..10) == 0 {
            self.thread = self.rng.usize(..THREADS);
        }
        if self.rng.u16(..500) == 0 {
            self.threads[self.thread].0.start_frame(ns);
        }
        if self.threads.iter().all(|(_, open)| open.is_empty()) {
            self.awaited_events.clear();
        }
        match (self.threads[self.thread].1.len(), self.rng.u8(..100)) {
            (_, ..20) if self.pending.len() > 1 => {
                let oldest_few = 1..self.pending.len().min(4);
                let which = self.rng.usize(oldest_few);
                self.retire(which, ns);
            }
            (0, _) | (1, 99) => self.enter(ns),
            _ => self.leave(ns),
        }
    }

    fn enter(&mut self, ns: u64) {
        let (rng, (log, open)) = (&mut self.rng, &mut self.threads[self.thread]);
        // A few kernels are launched again and again, as in a loop.
        let most_kernels = if rng.bool() { 2 } else { KERNELS };
        let (queue, kernel, buffer) =
            (Number(rng.u64(1..=QUEUES)), Number(rng.u64(1..=most_kernels)), 0x1000 * rng.u64(1..200));
        let mut enter = |function, arguments: &[_], returns| {
            log.enter(ns, function, arguments);
            open.push((function, returns));
        };
        match rng.u8(..100) {
            ..40 => {
                let (value, size) = ([buffer, 7][rng.usize(..2)].to_le_bytes(), 4 << rng.u8(..2));
                let arguments = [
                    ("kernel", kernel),
                    ("arg_index", Number(rng.u64(..3))),
                    ("arg_size", Number(size)),
                    ("arg_value", Bytes(&value[..size as usize])),
                ];
                enter(clSetKernelArg, &arguments[..if rng.u8(..10) == 0 { 3 } else { 4 }], 0);
            }
            74..80 if !self.known_events.is_empty() => {
                let event =
                    self.known_events[self.known_events.len() - 1 - rng.usize(..self.known_events.len().min(2))];
                enter([clRetainEvent, clReleaseEvent][rng.usize(..2)], &[("event", Number(event))], 0);
            }
            40..80 => {
                let awaited = Vec::from_iter(rng.choice(&self.known_events).copied().filter(|_| rng.bool()));
                let arguments = [
                    ("command_queue", queue),
                    ("kernel", kernel),
                    ("work_dim", Number(1)),
                    ("global_work_size", List(&[64 << rng.u8(..3)])),
                    ("event_wait_list", List(&awaited)),
                    ("event", List(&[])),
                ];
                self.awaited_events.extend(&awaited);
                let is_given_event = rng.bool();
                enter(clEnqueueNDRangeKernel, &arguments[..5 + usize::from(is_given_event)], is_given_event.into());
            }
            80..88 => enter(clCreateBuffer, &[("size", Number(16 << rng.u8(..12)))], buffer),
            88..96 => enter(clReleaseMemObject, &[("memobj", Number(buffer))], 0),
            96 => enter(clCreateKernel, &[("kernel_name", Bytes(b"again"))], rng.u64(1..=2)),
            _ => enter(clFlush, &[("command_queue", queue)], 0),
        }
    }

    fn leave(&mut self, ns: u64) {
        let (log, open) = &mut self.threads[self.thread];
        match open.pop().unwrap() {
            (function, _) if self.rng.u8(..100) == 0 => log.leave(ns, function, &[], Err(-5)),
            (clEnqueueNDRangeKernel, is_given_event) => {
                self.made_events += 1;
                let event =
                    self.free_events.pop_if(|event| !self.awaited_events.contains(event)).unwrap_or(self.made_events);
                log.leave(ns, clEnqueueNDRangeKernel, &[("event", List(&[event]))], Ok(0));
                self.pending.push((event, ns));
                self.known_events.retain(|&known| known != event);
                self.known_events.extend((is_given_event == 1).then_some(event));
            }
            (clCreateKernel, kernel) => {
                log.leave(ns, clCreateKernel, &[], Ok(kernel));
                log.metadata(ns + 1, Topic::Kernel, kernel, 3, b"renamed");
            }
            (clCreateBuffer, buffer) => log.leave(ns, clCreateBuffer, &[], Ok(buffer)),
            _ => log.succeed(ns),
        }
    }

    fn retire(&mut self, which: usize, ns: u64) {
        let (event, enqueued_ns) = self.pending.remove(which);
        let [queued, start, end] = [enqueued_ns - 20, enqueued_ns + 2, ns - 2].map(|ns| ns + DEVICE_CLOCK_AHEAD_NS);
        self.threads[self.thread].0.timed(ns, event, DeviceTimes { queued, submit: queued, start, end });
        self.free_events.push(event);
    }
}
