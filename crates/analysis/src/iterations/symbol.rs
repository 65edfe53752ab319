//! What makes two commands the same, for finding a loop.

use clscope_format::api::Work;
use clscope_model::{KernelId, Run};
use rustc_hash::FxHashMap;

use crate::path::StepCommand;

/// A kernel goes by its name, since some programs build it again in every iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    pub work: Work,
    /// The first kernel of its name, or 0 if the command is no launch.
    kernel: u32,
    /// Work-items or bytes, where sizes count.
    size: u64,
}

impl Symbol {
    pub fn is_kernel(self) -> bool {
        self.work == Work::Kernel
    }

    pub fn without_size(self) -> Self {
        Self { size: 0, ..self }
    }

    pub fn name(self, run: &Run) -> &str {
        if self.is_kernel() { &run.kernels[self.kernel as usize].name } else { self.work.name() }
    }
}

pub struct Symbols {
    /// For each kernel, the first of its name.
    namesakes: Vec<u32>,
    /// Whether commands of different sizes are different.
    pub has_sizes: bool,
}

impl Symbols {
    pub fn new(run: &Run) -> Self {
        let mut firsts = FxHashMap::default();
        let namesakes = run.kernels.iter().zip(0..).map(|(kernel, id)| *firsts.entry(&kernel.name).or_insert(id));
        Self { namesakes: namesakes.collect(), has_sizes: true }
    }

    #[inline(always)]
    pub fn of(&self, command: &StepCommand) -> Symbol {
        let kernel = command.kernel.map_or(0, |kernel: KernelId| self.namesakes[kernel]);
        Symbol {
            work: command.work,
            kernel,
            size: if self.has_sizes { command.bytes.unwrap_or(command.items) } else { 0 },
        }
    }
}
