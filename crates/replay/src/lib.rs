//! Runs a captured dispatch on OpenCL. This builds and runs a trace's code, which may crash or hang, so it
//! belongs in a process of its own.
//!
//! [`ReplayBuffers`] are a capture's memory on a [`ReplayDevice`], and a [`Runner`] is one version of the kernel on them.
//! The [`Reference`] is the unedited version. [`Reference::evaluate`] holds a [`Variant`] against it, and gives a
//! [`Trial`].

mod arguments;
mod buffers;
mod cache_control;
mod calibration;
mod compare;
mod deprecated;
mod device;
mod edit;
pub mod experiment;
mod launch;
mod macros;
mod pointers;
mod program;
mod reference;
mod runner;
mod sources;
mod stale;
mod trial;
mod tuning;
pub mod turns;

pub use arguments::{Parameter, Setting};
pub use buffers::{Allocation, ReplayBuffers, allocations};
pub use cache_control::EVICTING_BYTES;
pub use compare::Difference;
#[allow(deprecated)]
pub use deprecated::{Bench, Stage};
pub use device::{Buffer, DeviceChoice, OrProblem, ReplayDevice};
pub use edit::{Edit, UnknownPart, kernel_source, kernels_part};
pub use launch::{Launch, keeps_groups, legal_sizes};
pub use macros::preprocess_for;
pub use program::{Kernel, Program};
pub use reference::{Deviations, Reference, Verdict, build_program, with_reference};
pub use runner::{Effort, Runner, Timing};
pub use sources::{Marked, include_option, included_headers, lacks_header};
pub use stale::StaleOutputs;
pub use trial::{Rigour, Trial, TrialError, Variant};
