//! Exact counts, estimated cycles and measured savings for a kernel's source, through standard OpenCL alone.
//!
//! The [`source`] is preprocessed as the device would, and its [`syntax`] read into a [`plan`]: what to count, and what
//! each line does. A [`rewrite`] of it counts every straight run of code, and another logs the addresses and branches
//! of a few work-groups, for their [`patterns`]. The [`estimate`] weighs all that by a benchmark of the device.
//!
//! Further copies have switches, and are timed with one part off at a time for the [`savings`]. The [`flow`] of values
//! says which parts can be switched safely.

#![forbid(unsafe_code)]

mod backend;
mod estimate;
mod exactness;
mod flow;
mod lines;
mod measure;
mod patterns;
mod plan;
mod rewrite;
mod rewriter;
mod savings;
mod source;
mod syntax;

pub use backend::Counts;
use clscope_backend::LineMethod;
use clscope_format::problem::Code;
use clscope_model::Problem;
pub use estimate::Weights;
pub use measure::measure;

pub const METHOD: &str = LineMethod::Counts.name();

fn cannot_count(cause: impl std::fmt::Display) -> Problem {
    Problem::warning(
        Code::CannotCount,
        format!("The kernel's lines cannot be counted: {cause}."),
        "If the source is plain OpenCL C, please report this. `clscope builds` shows it.",
    )
}
