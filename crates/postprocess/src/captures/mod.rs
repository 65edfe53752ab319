//! The captures in a trace: which are kept after the run, and how a kept one is found and trusted.

pub mod keep;
mod signature;
pub mod stored;
