//! For `--lines`, samples the Python frames of the threads that have called OpenCL, from a thread of its own. The
//! launcher's samples have only their native frames.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use clscope_format::api::Function;
use clscope_format::clock::Clock;
use clscope_format::control::{Mode, Sampling};
use clscope_format::record::Topic;
use clscope_format::stack::RawStack;

use super::Interpreter;
use super::reader::Memory;
use crate::log::Log;
use crate::os::{self, sampling};
use crate::process::lock;
use crate::stacks::state;
use crate::thread::Thread;

/// Not a round number, which a program's own loop might keep step with.
const PERIOD: Duration = Duration::from_micros(2_300);

#[derive(Default)]
pub struct Sampler {
    started: OnceLock<()>,
    /// By thread, its state in the interpreter.
    threads: Mutex<BTreeMap<u64, usize>>,
}

/// A running thread may free what is being read, so the system does the reading.
struct ChangingMemory {
    process: u32,
}

impl Memory for ChangingMemory {
    const CHECKS_EVERY_ADDRESS: bool = true;

    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()> {
        sampling::copy_own_memory(self.process, address, into).then_some(())
    }
}

impl Sampler {
    pub fn follow_this_thread(
        &'static self,
        thread_state: usize,
        interpreter: &'static Interpreter,
        log: &'static Log,
    ) {
        // Timers sample the program's threads only inside OpenCL, so there would be nothing to join these to.
        if log.sampling() != Sampling::Launcher {
            return;
        }
        lock(&self.threads).insert(os::thread_id(), thread_state);
        self.started.get_or_init(|| {
            let keep_sampling = move || {
                let mut clocks = BTreeMap::new();
                while !log.is_stopped() && Thread::enter(|_| self.sample_all(&mut clocks, interpreter, log)).is_some() {
                    std::thread::sleep(PERIOD);
                }
            };
            if !sampling::may_copy_own_memory() || os::spawn_without_signals(keep_sampling).is_none() {
                interpreter
                    .note_failure("the system does not let a running thread's frames be read, for hotspots", log);
            }
        });
    }

    fn sample_all(&self, clocks: &mut BTreeMap<u64, Clocks>, interpreter: &Interpreter, log: &Log) {
        if log.mode(Function::clFinish) == Mode::Skip {
            return;
        }
        let threads = lock(&self.threads).clone();
        for (thread, thread_state) in threads {
            let Some(now) = Clocks::of(thread) else {
                lock(&self.threads).remove(&thread);
                clocks.remove(&thread);
                continue;
            };
            if clocks.insert(thread, now).is_some_and(|earlier| is_running(thread, earlier, now)) {
                sample(thread, thread_state, interpreter, log);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Clocks {
    wall_ns: u64,
    cpu_ns: u64,
}

impl Clocks {
    /// `None` once the thread has ended.
    fn of(thread: u64) -> Option<Self> {
        Some(Self { cpu_ns: sampling::thread_cpu_ns(thread)?, wall_ns: Clock::System.ticks() })
    }
}

/// Whether a thread is on a processor, or was until the sampler took that. One that waits for a processor does not count:
/// it mostly stands at a system call, which would get the blame.
fn is_running(thread: u64, earlier: Clocks, now: Clocks) -> bool {
    let has_run_throughout = now.cpu_ns.saturating_sub(earlier.cpu_ns) >= (now.wall_ns - earlier.wall_ns) / 10 * 9;
    has_run_throughout || sampling::thread_cpu_ns(thread) > Some(now.cpu_ns)
}

fn sample(thread: u64, thread_state: usize, interpreter: &Interpreter, log: &Log) {
    let start_ns = Clock::System.ticks();
    // Frames that changed while they were read make no sense, and are passed over.
    if let Some(python) = interpreter.frames(thread_state, ChangingMemory { process: std::process::id() }, log) {
        let mut logged = lock(&state().logged);
        let number = logged.stack(log, RawStack { native: Vec::new(), python });
        let age_ns = Clock::System.ticks() - start_ns;
        logged.note(log, Topic::PythonSample, thread, number.into(), &age_ns.to_le_bytes());
    }
}
