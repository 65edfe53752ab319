pub mod files;
pub mod jit;
pub mod libraries;
pub mod sampling;
pub mod threads;
