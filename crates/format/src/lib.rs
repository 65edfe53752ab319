//! What the agent writes and everything else reads. `docs/format.md` describes the bytes.
//!
//! A process's log is a run of [`frame`]s, each a run of one thread's [`record`]s. The frames
//! that are still being filled lie in the process's [`tail`] file.

pub mod api;
pub mod arguments;
pub mod capture;
pub mod clock;
pub mod control;
mod copy;
mod deprecated;
pub mod frame;
pub mod layout;
mod os;
pub mod pattern;
pub mod problem;
pub mod provenance;
pub mod record;
pub mod routine;
pub mod samples;
pub mod sha256;
pub mod stack;
pub mod tail;
pub mod wire;

/// The version of the trace format that this build writes, and the newest that it reads.
pub const VERSION: u32 = 3;

/// Lets the root build script find this source, however cargo came by it.
#[cfg(not(embedded))]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
