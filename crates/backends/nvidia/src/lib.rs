//! Cycles per source line on NVIDIA's GPUs, whose tools see no OpenCL kernel.
//!
//! A captured dispatch is built with line information, and its [`ptx`] is adapted to run under [`cuda`]. There
//! [`cupti`] samples the program counter. The machine code's line table leads from a sample to a PTX instruction,
//! and that instruction's `.loc` to the source, where [`attribute`] puts its cost.
//!
//! Both libraries are loaded at run time. Nothing is freed: a process measures one kernel, and ends.

pub mod attribute;
mod backend;
pub mod counters;
mod cuda;
mod cupti;
mod ffi;
mod line_info;
pub mod machine_lines;
mod measure;
pub mod ptx;
pub mod sass;
mod search;
mod stalls;

pub use backend::Nvidia;
use clscope_backend::LineMethod;
use clscope_format::problem::Code;
use clscope_model::Problem;
pub use cupti::Cupti;
pub use measure::{Evidence, Session};

pub const METHOD: &str = LineMethod::GpuSamples.name();

fn cannot_sample(cause: impl std::fmt::Display) -> Problem {
    Problem::warning(
        Code::CannotSample,
        format!("The kernel cannot be sampled on the GPU: {cause}."),
        "--lines=counts gives exact counts and estimated cycles. To have it sampled, please report this.",
    )
}
