//! Costs below the level of a command: each line of a kernel, and each function of the host.
//! The field names are both `profile.json` and the JSON of `clscope lines` and `clscope hotspots`.

mod details;
pub mod estimate;
mod figures;
mod machine;
mod obstacles;
mod outline;
mod savings;
mod table;

use borsh::{BorshDeserialize, BorshSerialize};
pub use details::*;
pub use figures::{CostBases, CostFigures};
pub use machine::{InstructionClass, MachineCode, Mix};
pub use obstacles::{doubts_about_samples, lack_of_source, no_lines};
pub use outline::{Outline, Span, read_only_parameters};
pub use savings::{Experimented, Overlap, Saving, SavingKind};
use serde::{Deserialize, Serialize};
pub use table::{Frame, SourceFile, Table, read_header, source_name};

use crate::Problem;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Profile {
    /// The kernels, the one with most time first.
    #[cfg_attr(feature = "ts", ts(as = "Vec<figures::KernelJson<'static>>"))]
    pub kernels: Vec<KernelLines>,
    pub hotspots: Vec<Hotspot>,
    /// The problems that are not about one kernel.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "KernelLinesFields"))]
// The traits are implemented in `figures`, which adds `bases` to the JSON.
#[serde(default, remote = "Self")]
pub struct KernelLines {
    pub name: String,
    /// The readable name, and if several builds have it, what sets this one apart. Traces up to format 2 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    pub build: Option<String>,
    pub device: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// How the lines were measured: `cpu-samples`, `gpu-samples` or `counts`; `None` if no method applied.
    pub method: Option<String>,
    /// Whether the cycles are estimates. It is false only if they were measured.
    pub estimated: bool,
    /// The dispatch that was measured, where not all were.
    pub dispatch: Option<u64>,
    pub replay: Option<Replay>,
    pub dispatches: u64,
    pub total_ns: Option<u64>,
    /// The cycles of each dispatch: summed over all cores by `cpu-samples`, and otherwise as they elapse.
    pub cycles: Option<u64>,
    pub samples: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub avoidable: Vec<Avoidable>,
    /// What the kernel's hottest parts would save, the hottest by estimate first.
    pub savings: Vec<Saving>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experimented: Option<Experimented>,
    /// Every line of the functions that cost anything.
    pub lines: Vec<Line>,
    pub loops: Vec<Region>,
    pub functions: Vec<Region>,
    /// The costs that have no line. With the lines' shares, these add up to 1.
    pub unplaced: Vec<Unplaced>,
    /// The straight runs of machine code that have samples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Instruction>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine_code: Option<MachineCode>,
    /// What estimated shares were worked out from, until [`Self::settle_estimate`]. It is never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[borsh(skip)]
    #[cfg_attr(feature = "ts", ts(skip))]
    pub estimate: Option<estimate::CostEstimate>,
    pub problems: Vec<Problem>,
}

impl KernelLines {
    pub fn shown_name(&self) -> &str {
        self.display_name.as_ref().unwrap_or(&self.name)
    }

    pub fn is_same_kernel(&self, other: &Self) -> bool {
        (&self.name, &self.build, &self.device) == (&other.name, &other.build, &other.device)
    }

    /// Notes an avoidable share of the time, unless it is a trifle. `line` is the line's place in the list.
    pub fn add_avoidable(&mut self, fault: Fault, line: usize, share: f64) {
        let Line { file, line, .. } = &self.lines[line];
        let avoidable = || Avoidable { fault, file: file.clone(), line: *line, share, is_measured: false };
        self.avoidable.extend((share >= 0.002).then(avoidable));
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "LineCost"))]
#[serde(default)]
pub struct Cost {
    /// The share of the kernel's cost.
    #[cfg_attr(feature = "ts", ts(type = "BareCost"))]
    pub share: Option<f64>,
    /// That share of a mean dispatch's duration, or of the one that was replayed.
    #[cfg_attr(feature = "ts", ts(type = "BareCost"))]
    pub time_ns: Option<u64>,
    /// The cycles in each dispatch.
    #[cfg_attr(feature = "ts", ts(type = "BareCost"))]
    pub cycles: Option<u64>,
    pub samples: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Line {
    pub file: String,
    pub line: u32,
    /// If the line is named by the file that it was read from, its number in the source that the driver was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_line: Option<u32>,
    pub text: String,
    /// The line's cost without the functions that it calls, other than built-in ones.
    #[serde(flatten)]
    pub own: Cost,
    #[cfg_attr(feature = "ts", ts(type = "BareCost"))]
    pub inclusive_share: Option<f64>,
    pub executions: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardware: Option<Hardware>,
    #[serde(flatten)]
    pub counted: Counted,
}

/// A loop or a function.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Region {
    /// The function, or the one that the loop is in.
    pub function: String,
    pub file: String,
    pub first_line: u32,
    pub last_line: u32,
    /// The region's cost, with what it calls.
    #[serde(flatten)]
    pub inclusive: Cost,
    #[cfg_attr(feature = "ts", ts(type = "BareCost"))]
    pub self_share: Option<f64>,
    /// The width of its vector instructions; 0 if its hot code is scalar.
    pub vector_bits: Option<u16>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Unplaced {
    pub symbol: String,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Instruction {
    /// On a function's first instruction, its symbol.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The instruction's address; for PTX, its line there.
    pub address: u64,
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub samples: u64,
    /// The instruction's share of the kernel, where that is not the share of its samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
    /// Only a GPU's machine code has this and what follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<InstructionClass>,
    /// How often work-items ran it in the dispatch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executions: Option<u64>,
    /// The addresses of the loads that it may wait for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<u64>,
}

/// Whose CPU time it is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, BorshSerialize, BorshDeserialize,
)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "CpuPart"))]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Program,
    Runtime,
    Compiler,
    Kernels,
    Clscope,
    /// Time in the operating system, or out of the sampler's reach.
    #[serde(other)]
    Unsampled,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Runtime => "runtime",
            Self::Compiler => "compiler",
            Self::Kernels => "kernels",
            Self::Clscope => "clscope",
            Self::Unsampled => "unsampled",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Hotspot {
    pub part: Part,
    /// The call stack, outermost first: a library and a function, or a kernel, its functions and a line.
    pub stack: Vec<String>,
    pub cpu_ns: u64,
}
