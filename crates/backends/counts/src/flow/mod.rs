//! How values flow through a kernel: into variables, memory, addresses and conditions.
//!
//! The parser writes each function down as [`Step`]s, and [`taint`] follows a changed value through them. Both may see a
//! flow that is not there, but must never miss one.

mod cells;
pub mod taint;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

pub use cells::{Cell, Cells};
use clscope_model::profile::Frame;
use rustc_hash::FxHashMap;

use crate::plan::PartId;

/// What an expression is worked out from, as a range of [`Flow::sources`].
pub type Inputs = Range<usize>;

#[derive(Default)]
pub struct Flow {
    pub cells: Cells,
    /// Whatever is read, in the order of the source.
    pub sources: Vec<Source>,
    /// The definitions of each name. Overloads have several.
    pub bodies: FxHashMap<Arc<str>, Vec<Body>>,
    /// The kernel's parameters that point to global memory.
    pub buffers: Vec<BufferParameter>,
    /// The variables that outlive a dispatch and are not constant.
    pub program_variables: Vec<ProgramVariable>,
    /// The first place at which a pointer comes from nowhere that can be followed.
    pub untraceable: Option<Frame>,
}

pub struct Body {
    pub frame: Frame,
    pub parameters: Vec<Cell>,
    pub result: Cell,
    pub steps: Vec<Step>,
    pub has_goto: bool,
}

pub struct BufferParameter {
    /// The parameter's place among the kernel's.
    pub argument: usize,
    pub name: Arc<str>,
    /// The memory that it points to.
    pub memory: Cell,
}

pub struct ProgramVariable {
    pub name: Arc<str>,
    pub variable: Cell,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub cell: Cell,
    /// A number for the structure's member, if only that is meant.
    pub member: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Source {
    Read(Location),
    /// The value that a part yields, which is another one when it is switched off.
    Part(PartId),
}

pub enum Step {
    Store {
        to: Location,
        /// Whether nothing is left of the earlier value.
        replaces: bool,
        inputs: Inputs,
    },
    /// Switching the part off changes what this memory holds.
    Alter(PartId, Cell),
    /// An access at an address that is worked out from the inputs.
    Reach {
        frame: Frame,
        inputs: Inputs,
        element: Option<Element>,
        /// Its memory, if its offset is a constant. In private memory, any work-item may then make it.
        fixed_in: Option<Cell>,
    },
    /// A division of integers by the inputs.
    Divide(Frame, Inputs),
    /// A barrier, or anything else that work-items must reach together.
    Barrier(Frame),
    Choice(Choice),
    Switch(Inputs, Vec<Step>),
    /// `continue` leads to the tail.
    Loop {
        frame: Frame,
        repeats: bool,
        body: Vec<Step>,
        tail: Vec<Step>,
    },
    /// A loop's condition.
    Test(Frame, Inputs),
    Jump(Jump),
    Call {
        callee: Arc<str>,
        arguments: Vec<Inputs>,
        result: Cell,
    },
    /// Steps that do not run while the part is switched off.
    Part(PartId, Vec<Step>),
}

/// An `if`, or an operator that evaluates an operand only sometimes.
pub struct Choice {
    /// The number of its first token.
    pub at: usize,
    pub condition: Inputs,
    /// For an `if`, its place in [`crate::plan::Plan::branches`].
    pub branch: Option<usize>,
    /// What runs if the condition is true, and if it is false.
    pub arms: [Vec<Step>; 2],
}

/// Names an address. Two accesses with equal elements, with no loop or call between them, reach the same one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    /// A hash of the tokens, and of each variable's latest assignment.
    pub spelling: u64,
    /// The number of the token at which the last of its variables was assigned.
    pub assigned_at: usize,
}

#[derive(Clone, Copy)]
pub enum Jump {
    Break,
    Continue,
    /// A `return` or a `goto`.
    Far,
}

impl From<Cell> for Location {
    fn from(cell: Cell) -> Self {
        Self { cell, member: None }
    }
}
