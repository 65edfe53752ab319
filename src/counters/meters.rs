//! The meters that run beside the program.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use clscope_cpu::meter::LiveMeter;
use clscope_model::Launcher;
use clscope_model::counters::Reading;

use super::gpu_meter::GpuMeter;
use crate::launch::Environment;

/// An error is the reason that one is not running, as the end of a sentence.
pub struct Meters {
    gpu: Result<GpuMeter, String>,
    cpu: Result<LiveMeter, String>,
}

pub struct Spools {
    gpu: Result<BufReader<File>, String>,
    cpu: Result<BufReader<File>, String>,
}

impl Meters {
    /// It starts a process, which must not be sampled or counted as the program's. So it comes before any sampler.
    pub fn start(folder: &Path, environment: &Environment, cupti: Option<&Path>) -> Self {
        Self {
            gpu: GpuMeter::start(folder, environment, cupti),
            cpu: LiveMeter::start(folder).map_err(|cause| cause + "."),
        }
    }

    pub fn finish(self) -> Spools {
        Spools { cpu: self.cpu.and_then(LiveMeter::finish), gpu: self.gpu.and_then(GpuMeter::finish) }
    }
}

impl Spools {
    /// The CPU's and the GPU's, on the trace's clock.
    pub(super) fn into_readings(self, launcher: &Launcher) -> [Result<impl Iterator<Item = Reading>, String>; 2] {
        let all = |mut spool: BufReader<File>| {
            std::iter::from_fn(move || Reading::read(&mut spool)).map(|Reading { span, amounts }| Reading {
                span: launcher.ns_of_system(span.start)..launcher.ns_of_system(span.end),
                amounts,
            })
        };
        [self.cpu.map(all), self.gpu.map(all)]
    }
}
