//! Runs a captured dispatch on OpenCL. This builds and runs a trace's code, which may crash or hang, so it
//! belongs in a process of its own.
//!
//! A [`Bench`] is a device, a [`Stage`] is a capture's memory on it, and a [`Runner`] is one version of the kernel on
//! a stage. [`Reference`] is the unedited version, which every measurement is held against.

mod bench;
mod compare;
pub mod experiment;
mod program;
mod reference;
mod runner;
mod sources;
mod stage;
mod tuning;
mod warmth;

pub use bench::{Bench, Buffer, DeviceChoice, OrProblem};
pub use compare::Difference;
pub use program::{Kernel, Program};
pub use reference::{Reference, with_reference};
pub use runner::{Effort, Runner, Timing};
pub use sources::{Marked, include_option, included_headers};
pub use stage::{Allocation, Stage, allocations};
pub use warmth::EVICTING_BYTES;
