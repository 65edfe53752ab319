//! Cost per source line for kernels on CPU runtimes, by sampling the live program.
//!
//! A [`Sampler`] runs in the launcher, and spools samples to a file. When the program has ended,
//! [`profile`] lays them over the trace: a sample belongs to a kernel if a dispatch of it was running
//! and the address is in code that the agent copied. That code's line table gives the line.

mod attribute;
mod code;
mod hotspots;
mod kernel;
pub mod meter;
mod os;
mod problems;
mod sampler;
mod sources;

use std::io;

use attribute::{Recorded, Tally};
use clscope_model::profile::Profile;
use clscope_model::{Progress, Trace};
pub use sampler::{Sampler, Samples};

/// The trace must be the one that the samples were taken for, with a single launcher.
pub fn profile(trace: &Trace, mut samples: Samples, progress: Progress<'_>) -> io::Result<Profile> {
    let mut recorded = Recorded::default();
    let run = trace.walk(&mut recorded, progress);
    let launcher = &trace.launchers[0];
    let Tally { kernels, host } = recorded.attribute(&run, &mut samples, |ns| launcher.ns_of_system(ns))?;

    let mut profile = Profile { hotspots: hotspots::of_host(host, &samples), ..Profile::default() };
    let context = kernel::Context { run: &run, recorded: &recorded, samples: &samples, manifest: &launcher.manifest };
    for (row, hits) in recorded.rows.iter().zip(kernels) {
        profile.kernels.push(kernel::lines(row, &hits, &context, &mut profile.hotspots));
    }
    profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
    hotspots::finish(&mut profile.hotspots, samples.cpu_ns);
    profile.problems = problems::of_sampling(&samples, &run);
    Ok(profile)
}
