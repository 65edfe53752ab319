//! How a back end measures the cost of each source line.

use std::io;
use std::path::Path;
use std::time::Duration;

use clscope_format::control::Sampling;
use clscope_model::host_samples::NativeSamples;
use clscope_model::profile::{KernelLines, Profile};
use clscope_model::{Problem, Progress, Trace};
use clscope_replay::Reference;

use crate::Settings;

/// A way to measure line costs, as `--lines` names it. Back ends for different devices may share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineMethod {
    CpuSamples,
    GpuSamples,
    Counts,
}

impl LineMethod {
    pub const fn name(self) -> &'static str {
        match self {
            Self::CpuSamples => "cpu-samples",
            Self::GpuSamples => "gpu-samples",
            Self::Counts => "counts",
        }
    }
}

#[derive(Clone, Copy)]
pub enum LineCosts {
    /// Samples the programs that this process starts after the call.
    Live(LineMethod, fn(&SamplerSetup<'_>) -> io::Result<Box<dyn Sampler>>),
    /// Measures a replay of a capture.
    Replay(LineMethod, MeasureLines),
}

impl LineCosts {
    pub fn method(self) -> LineMethod {
        let (Self::Live(method, _) | Self::Replay(method, _)) = self;
        method
    }
}

/// Is given the unedited replay and the kernel's totals, and returns them with the lines filled in. Before a step that may crash or hang, it
/// passes what it has so far to the callback.
pub type MeasureLines =
    fn(&mut Reference<'_>, KernelLines, &Settings, &mut dyn FnMut(&KernelLines)) -> Result<KernelLines, Problem>;

pub struct SamplerSetup<'a> {
    /// Samples a second on each core; `None` for the back end's default.
    pub rate: Option<u32>,
    /// Where samples can wait until the program has ended.
    pub spool_folder: &'a Path,
    /// The folder of files that agents map.
    pub mappings: &'a Path,
}

/// Takes samples while the program runs.
pub trait Sampler {
    /// The agents' part in the sampling.
    fn sampling(&self) -> Sampling;

    /// Takes in pending samples, or drops them if `paused`. Returns how soon it must be called again.
    fn drain(&mut self, paused: bool) -> Duration;

    /// Is called once the program has been waited for.
    fn finish(self: Box<Self>, paused: bool) -> Box<dyn Samples>;
}

/// The samples of a run that has ended.
pub trait Samples {
    /// Places the samples on the kernels and lines of the run's trace.
    fn profile(self: Box<Self>, trace: &Trace, progress: Progress<'_>) -> io::Result<Profile>;

    /// As [`Samples::profile`], with the stacks of the host's own samples, if they have any.
    fn profile_with_stacks(
        self: Box<Self>,
        trace: &Trace,
        progress: Progress<'_>,
    ) -> io::Result<(Profile, NativeSamples)> {
        Ok((self.profile(trace, progress)?, NativeSamples::default()))
    }
}
