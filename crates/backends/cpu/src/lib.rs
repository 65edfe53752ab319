//! Cost per source line for kernels on CPU runtimes, by sampling the live program.
//!
//! A [`Sampler`] runs in the launcher, and spools samples to a file. When the program has ended,
//! [`profile`] lays them over the trace: a sample belongs to a kernel if a dispatch of it was running
//! and the address is in code that the agent copied. That code's line table gives the line.

#[cfg(unix)]
mod attribute;
mod backend;
mod collector;
mod deprecated;
#[cfg(unix)]
mod hotspots;
#[cfg(unix)]
mod kernel;
mod os;
#[cfg(unix)]
mod problems;
#[cfg(unix)]
mod profile;
#[cfg(unix)]
mod sampler;
#[cfg(unix)]
mod sources;
#[cfg(windows)]
mod unsampled;

pub use backend::Cpu;
#[allow(deprecated)]
pub use deprecated::meter;
#[cfg(windows)]
pub use unsampled::{Sampler, Samples, profile};
#[cfg(unix)]
pub use {
    profile::profile,
    sampler::{Sampler, Samples},
};
