//! Lays the samples over the trace.

use std::io;

use clscope_model::host_samples::NativeSamples;
use clscope_model::profile::Profile;
use clscope_model::{Progress, Trace};

use crate::attribute::{Recorded, Tally};
use crate::{Samples, hotspots, kernel, problems};

/// Line costs and hotspots from samples. The trace must be the one that they were taken for, with a single launcher.
pub fn profile(trace: &Trace, samples: Samples, progress: Progress<'_>) -> io::Result<Profile> {
    with_stacks(trace, samples, progress).map(|(profile, _)| profile)
}

pub fn with_stacks(
    trace: &Trace,
    mut samples: Samples,
    progress: Progress<'_>,
) -> io::Result<(Profile, NativeSamples)> {
    let mut recorded = Recorded::default();
    let run = trace.walk(&mut recorded, progress);
    let launcher = &trace.launchers[0];
    let Tally { kernels, host } = recorded.attribute(&run, &mut samples, |ns| launcher.ns_of_system(ns))?;

    let (hotspots, stacks) = hotspots::of_host(host, &mut samples);
    let mut profile = Profile { hotspots, ..Profile::default() };
    let context = kernel::Context { run: &run, recorded: &recorded, samples: &samples, manifest: &launcher.manifest };
    for (row, hits) in recorded.rows.iter().zip(kernels) {
        profile.kernels.push(kernel::lines(row, &hits, &context, &mut profile.hotspots));
    }
    profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
    hotspots::finish(&mut profile.hotspots, samples.cpu_ns);
    profile.problems = problems::of_sampling(&samples, &run);
    Ok((profile, stacks))
}
