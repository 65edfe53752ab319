//! Keeps what has been computed from a trace, so that later questions need not read it again.

pub mod cache;
