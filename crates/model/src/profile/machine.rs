//! A kernel's machine code for a GPU, and its instructions by class for each line and loop.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use super::Instruction;
use crate::{Basis, Marked};

#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct MachineCode {
    /// The processor or architecture, as its vendor calls it: `gfx1100`, `Xe2`, `sm_90`.
    pub target: String,
    /// The work-items of the dispatch that `executions` are of. `None` if there are no executions.
    pub work_items: Option<u64>,
    /// Whether the GPU counted the executions. Otherwise they are estimated from the lines' exact counts.
    pub is_measured: bool,
    pub instructions: Vec<Instruction>,
    /// Each line that has code, in order, and last the code that has no line.
    pub lines: Vec<Mix>,
    /// The machine code's loops, in order, each with those inside it.
    pub loops: Vec<Mix>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, BorshSerialize, BorshDeserialize,
)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum InstructionClass {
    Vector,
    /// Arithmetic that is done once for a whole wave.
    Scalar,
    /// The special functions, such as square roots and exponentials.
    Special,
    /// Accesses to global memory and images.
    Global,
    /// Loads through the scalar or constant cache, mostly of arguments.
    Constant,
    Local,
    /// Spilled registers, and private arrays that are kept in memory.
    Scratch,
    /// Waits, barriers and fences.
    Wait,
    Branch,
}

impl InstructionClass {
    pub const ALL: [Self; 9] = [
        Self::Vector,
        Self::Scalar,
        Self::Special,
        Self::Global,
        Self::Constant,
        Self::Local,
        Self::Scratch,
        Self::Wait,
        Self::Branch,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Vector => "vector",
            Self::Scalar => "scalar",
            Self::Special => "special",
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Local => "local",
            Self::Scratch => "scratch",
            Self::Wait => "wait",
            Self::Branch => "branch",
        }
    }
}

/// The instructions of a line or a loop, by class.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "InstructionMix"))]
#[serde(default)]
pub struct Mix {
    /// `None` for code that has no line.
    pub file: Option<String>,
    pub first_line: u32,
    pub last_line: u32,
    /// The source of the first line.
    pub text: String,
    /// The address at which a loop is entered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// How many trips of the source's loop are one of this one, by an estimate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unrolled: Option<u64>,
    pub instructions: BTreeMap<InstructionClass, u64>,
    /// The sum of the instructions' executions, as far as those are known.
    pub executions: BTreeMap<InstructionClass, u64>,
    /// The number of instructions whose executions are not known.
    pub uncounted: u64,
}

impl Mix {
    pub fn add(&mut self, instruction: &Instruction) {
        let Some(class) = instruction.class else { return };
        *self.instructions.entry(class).or_default() += 1;
        match instruction.executions {
            Some(executions) => {
                let sum = self.executions.entry(class).or_default();
                *sum = sum.saturating_add(executions);
            }
            None => self.uncounted += 1,
        }
    }
}

impl MachineCode {
    /// Executions, as the mean for one work-item.
    pub fn per_work_item(&self, executions: Option<u64>) -> Marked<f64> {
        let basis = if self.is_measured { Basis::Measured } else { Basis::ESTIMATED };
        let mean = executions.zip(self.work_items).map(|(executions, items)| executions as f64 / items.max(1) as f64);
        basis.of_optional(mean, "The lines' counts do not say how often this code runs, as inside a built-in function.")
    }
}
