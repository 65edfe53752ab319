//! Tests that must pass on every real driver. Each program is also run alone, and must not differ.

mod builds;
mod commands;
mod endings;
mod events;
mod extensions;
mod lines;
mod mistakes;
mod process;
