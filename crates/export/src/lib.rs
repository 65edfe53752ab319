//! A trace in other tools' formats: as [`tables`], or as a [`timeline`].
//!
//! Each is written during one walk, so memory does not grow with the trace, and into a [`Draft`], so that a failure
//! leaves nothing behind.

#![forbid(unsafe_code)]

mod dispatch_counters;
mod draft;
pub mod tables;
pub mod timeline;

pub use draft::Draft;
