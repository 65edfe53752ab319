//! Estimated costs, as they are before they become lines' shares.
//!
//! The counts back end estimates from the source. Where a GPU's machine code is read afterwards, that says better what
//! each line does, and the shares are worked out again.

mod fit;
mod instructions;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use fit::{Measured, factor_for_waits};
use serde::{Deserialize, Serialize};

use super::{Fault, Frame, KernelLines, SourceFile, Table};

pub const FAULTS: [Fault; 3] = [Fault::Uncoalesced, Fault::Divergence, Fault::Doubles];

/// The calls that lead to a function, innermost first, with the share of its runs that come that way.
pub type Stacks = Vec<(Vec<Frame>, f64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CostEstimate {
    /// The name and the text of each file that a frame can name.
    pub files: Vec<(String, Arc<str>)>,
    /// Every line with a statement, once for each function that it is in.
    pub lines: Vec<LineEstimate>,
    /// The stacks of each function.
    pub stacks: Vec<Stacks>,
    pub measured: Vec<Measured>,
    /// The whole device's time for one work-item's simple instruction.
    pub instruction_ns: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LineEstimate {
    pub function: usize,
    pub frame: Frame,
    pub work: Time,
    /// For memory, barriers and atomics.
    pub waits: Time,
    /// The lanes that are held up for each that works here.
    pub waste: f64,
    /// How many times as much the work costs for being on doubles.
    pub doubling: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Time {
    pub ns: f64,
    /// How much of it each of [`FAULTS`] accounts for.
    pub avoidable_ns: [f64; FAULTS.len()],
}

impl Time {
    fn scaled(self, factor: f64) -> Self {
        Self { ns: self.ns * factor, avoidable_ns: self.avoidable_ns.map(|ns| ns * factor) }
    }
}

impl std::ops::AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        self.ns += other.ns;
        self.avoidable_ns.iter_mut().zip(other.avoidable_ns).for_each(|(sum, ns)| *sum += ns);
    }
}

impl CostEstimate {
    /// Fills in the lines of `kernel`, as [`Table::fill`] does, and what they could do without.
    pub fn fill(&self, files: &[SourceFile], kernel: &mut KernelLines) -> BTreeMap<Frame, usize> {
        self.fill_keeping(fit::HIDDEN, files, kernel)
    }

    fn fill_keeping(&self, hidden: f64, files: &[SourceFile], kernel: &mut KernelLines) -> BTreeMap<Frame, usize> {
        let (mut stacked, mut by_frame) = (Vec::new(), BTreeMap::<Frame, Time>::new());
        for &LineEstimate { function, frame, mut work, waits, .. } in &self.lines {
            work += waits;
            *by_frame.entry(frame).or_default() += work;
            let ways = self.stacks[function].iter();
            stacked.extend(ways.map(|(callers, share)| ([&[frame], &callers[..]].concat(), work.ns * share)));
        }
        fit::fit(&mut stacked, &self.measured, hidden);

        let mut table = Table::new(files);
        stacked.iter().for_each(|(stack, ns)| table.add(stack, "", *ns, 0));
        let positions = table.fill(kernel);
        for (&at, time) in by_frame.iter().filter_map(|(frame, time)| positions.get(frame).zip(Some(time))) {
            let share = kernel.lines[at].own.share.unwrap_or(0.0);
            for (fault, ns) in FAULTS.into_iter().zip(time.avoidable_ns) {
                kernel.add_avoidable(fault, at, share * ns / time.ns);
            }
        }
        positions
    }
}
