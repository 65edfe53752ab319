pub mod files;
mod heap;
pub mod jit;
pub mod libraries;
pub mod sampling;
pub mod sanitizers;
pub mod threads;
