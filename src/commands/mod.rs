//! A file for each command: its arguments, and what it does with them.

pub mod builds;
pub mod calls;
pub mod completions;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod header;
pub mod hotspots;
pub mod internal;
pub mod lines;
mod live_view;
pub mod man;
pub mod memory;
mod options;
pub mod pause;
pub mod record;
pub mod replay;
pub mod report;
mod selection;
mod session;
pub mod sprofile;
pub mod tune;
pub mod view;
mod viewing;
