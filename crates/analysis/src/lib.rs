//! Analyses of a trace. Each returns plain data, which text, JSON and the viewer only present.

#![forbid(unsafe_code)]

pub mod advice;
pub mod calls;
pub mod counters;
mod deprecated;
pub mod diff;
pub mod invariants;
mod json;
pub mod memory;
pub mod occupancy;
pub mod path;
mod place;
mod problems;
pub mod profile;
mod recent;
mod report;
mod soonest;
pub mod summary;

pub use place::Place;
pub use problems::{exception_name, signal_name};
pub use report::{ProcessRow, Report, RunRow, SCHEMA, Totals, figures};
pub use soonest::Soonest;
