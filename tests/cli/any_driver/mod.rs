//! Tests that must pass on every real driver. Each program is also run alone, and must not differ.

pub mod advice;
pub mod binaries;
mod builds;
mod bursts;
pub mod captures;
mod commands;
pub mod counters;
pub mod counts;
mod endings;
mod events;
mod extensions;
mod generated;
mod gpu_lines;
mod launch_sampling;
mod lines;
mod markers;
mod memory;
mod mistakes;
mod paths;
mod process;
mod replays;
mod savings;
pub mod tuning;
