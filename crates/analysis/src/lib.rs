//! Analyses of a trace. Each returns plain data, which text, JSON and the viewer only present.

#![forbid(unsafe_code)]

pub mod calls;
pub mod occupancy;
mod problems;
pub mod profile;
mod report;
pub mod summary;

pub use problems::signal_name;
pub use report::{ProcessRow, Report, RunRow, SCHEMA, Totals};
