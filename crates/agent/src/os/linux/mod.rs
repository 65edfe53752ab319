pub mod files;
pub mod libraries;
pub mod threads;
