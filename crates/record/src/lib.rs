//! Starts a program under the agent, keeps the trace's folder, and says why nothing was recorded.
//!
//! [`record`] carries out a [`Plan`]. It prints nothing: what the user should hear of at once is an [`Event`]. A
//! [`Session`] records cells of a notebook instead. The executable that calls it must run [`keeper::serve`] as `internal keep`, and serve [`probe::JOBS`] as a worker.

pub mod diagnose;
mod launch;
pub mod probe;
pub mod saved_text;

pub use launch::{
    Event, Outcome, Plan, RecordedCell, Request, Scope, Session, env_file, keeper, record, visual_studio,
};

/// The exit statuses of a program that was not started, as `env` and shells give them.
pub mod status {
    pub const RECORD_FAILED: u8 = 125;
    pub const CANNOT_RUN: u8 = 126;
    pub const NOT_FOUND: u8 = 127;
}
