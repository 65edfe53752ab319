//! Analyses of a trace. Each returns plain data, which text, JSON and the viewer only present.

#![forbid(unsafe_code)]

pub mod advice;
mod apportion;
mod by_kernel;
pub mod calls;
pub mod counters;
mod deprecated;
pub mod diff;
pub mod invariants;
pub mod iterations;
mod json;
mod lru_map;
pub mod memory;
mod min_heap;
pub mod occupancy;
pub mod path;
mod place;
mod problems;
pub mod profile;
mod report;
pub mod stack_times;
pub mod summary;

pub use min_heap::MinHeap;
pub use place::Place;
pub use problems::{exception_name, signal_name};
pub use report::{ProcessRow, Report, RunRow, SCHEMA, Totals, WallPart, figures};
