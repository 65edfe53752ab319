//! The files of AMD's discontinued OpenCL profilers. `docs/amd.md` is their manual.
//!
//! [`open`] turns them into a [`clscope_model::Trace`], so everything that reads a trace reads them too. [`mod@write`]
//! goes the other way, and [`pages`] makes the summary pages from an `.atp`.

#![forbid(unsafe_code)]

mod atp;
mod error;
mod functions;
mod header;
mod import;
mod lines;
pub mod pages;
mod symbols;
mod table;
pub mod write;

pub use error::ReadError;
pub use import::{ReadText, open};
