//! Who made a call. Stacks are logged raw, each once: return addresses, and Python's code objects and instructions.

mod choice;
mod native;
mod python;

use std::collections::BTreeMap;
use std::sync::Mutex;

pub use choice::{Draw, Pick, choose, choose_afterwards, concerns, draws_command, is_notable, note_kernel};
use clscope_format::clock::Clock;
use clscope_format::record::{MetadataRecord, Topic};
use clscope_format::stack::{self, PythonCode, RawStack, Reference};
pub use native::calling_module;

use crate::log::{Log, Writer};
use crate::os::{self, Module};
use crate::process::{Process, lock};

#[derive(Default)]
pub struct Stacks {
    choice: choice::Choice,
    python: python::Python,
    logged: Mutex<Logged>,
}

fn state() -> &'static Stacks {
    &Process::current().stacks
}

/// Takes this thread's stack.
#[cold]
pub fn take(log: &'static Log, pick: Pick) -> Reference {
    os::unnoticed(|| {
        let start_ns = Clock::System.ticks();
        let native = native::return_addresses(stack::MOST_FRAMES);
        // The lock is not held for these searches: the dynamic linker has one of its own.
        let is_known = |stack: &RawStack| lock(&state().logged).stacks.numbers.get(stack).copied();
        let is_first_look = !state().python.is_found();
        let mut stack = RawStack { native, python: python::own_frames(log) };
        let number = is_known(&stack).unwrap_or_else(|| {
            for module in native::modules_of(&stack.native) {
                if lock(&state().logged).module(log, &module) {
                    python::look_in(&module, log);
                }
            }
            if is_first_look {
                stack.python = python::own_frames(log);
            }
            lock(&state().logged).stack(log, stack)
        });
        let cost_ns = Clock::System.ticks() - start_ns;
        choice::charge(cost_ns);
        Reference { number, weight: pick.weight, pick: pick.number, cost_ns }
    })
}

/// Logs the calls that came after their class's last stack, which makes the classes' counts exact.
pub fn log_remainders(log: &Log) {
    for (pick, calls) in choice::take_remainders() {
        lock(&state().logged).note(log, Topic::Remainder, pick.into(), calls.into(), &[]);
    }
}

/// What the process's stream of stacks already holds.
struct Logged {
    writer: Writer,
    modules: Vec<Module>,
    stacks: Numbered<RawStack>,
    code: Numbered<PythonCode>,
}

// SAFETY: the writer's chunk belongs to no thread, and the mutex gives it to one at a time.
unsafe impl Send for Logged {}

impl Default for Logged {
    fn default() -> Self {
        let (modules, stacks, code) = Default::default();
        Self { writer: Writer::named(stack::STREAM_THREAD), modules, stacks, code }
    }
}

impl Logged {
    fn note(&mut self, log: &Log, topic: Topic, subject: u64, key: u64, value: &[u8]) {
        let ticks = log.ticks();
        self.writer.write(log, |encoder| encoder.metadata(ticks, MetadataRecord { topic, subject, key, value }));
    }

    /// Logs a library, and returns whether it is new. It may lie where one was that has been unloaded.
    fn module(&mut self, log: &Log, module: &Module) -> bool {
        let is_new = !self.modules.contains(module);
        if is_new {
            self.modules.retain(|known| known.span.end <= module.span.start || module.span.end <= known.span.start);
            self.modules.push(module.clone());
            let (bias, size) = (module.bias as u64, (module.span.end - module.bias) as u64);
            self.note(log, Topic::Module, bias, size, module.path().as_os_str().as_encoded_bytes());
        }
        is_new
    }

    fn stack(&mut self, log: &Log, stack: RawStack) -> u32 {
        self.stacks.numbers.get(&stack).copied().unwrap_or_else(|| {
            self.note(log, Topic::Stack, self.stacks.next.into(), 0, &stack.to_bytes());
            self.stacks.add(stack)
        })
    }

    fn code(&mut self, log: &Log, code: &PythonCode) -> u32 {
        self.code.numbers.get(code).copied().unwrap_or_else(|| {
            self.note(log, Topic::PythonCode, self.code.next.into(), code.first_line.into(), &code.to_bytes());
            self.code.add(code.clone())
        })
    }
}

#[derive(Default)]
struct Numbered<T> {
    /// Not a hash table, whose address lies inside its block, so that Valgrind takes it for a possible leak.
    numbers: BTreeMap<T, u32>,
    next: u32,
}

impl<T: Ord> Numbered<T> {
    /// Bounds the memory that is taken from the program. What has been forgotten is logged again, under a new number.
    const MOST_KEPT: usize = 1 << 14;

    fn add(&mut self, item: T) -> u32 {
        if self.numbers.len() == Self::MOST_KEPT {
            self.numbers.clear();
        }
        self.numbers.insert(item, self.next);
        self.next += 1;
        self.next - 1
    }
}
