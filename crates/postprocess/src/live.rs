//! The measurements that back ends take while the program runs.

use std::io;
use std::path::Path;
use std::time::Duration;

use clscope_backend::{LineCosts, Sampler, SamplerSetup, Samples};
use clscope_format::control::Sampling;
use clscope_os::Environment;

use crate::counters::{Collectors, Spool};
use crate::{Request, backends};

pub struct Live {
    collectors: Option<Collectors>,
    sampler: Option<Box<dyn Sampler>>,
}

/// The samples and counter readings of a run that has ended.
#[derive(Default)]
pub struct Collected {
    pub(crate) samples: Option<Box<dyn Samples>>,
    pub(crate) spools: Option<Vec<Spool>>,
}

impl Live {
    /// Starts to read counters, if they were requested. This can take seconds. Readings wait in the `launcher`'s folder.
    pub fn start(request: &Request, launcher: &Path, environment: &Environment) -> Self {
        let collectors = request.counters.then(|| Collectors::start(launcher, environment, &request.settings()));
        Self { collectors, sampler: None }
    }

    /// Starts to sample the program, if that was requested, and returns the agents' part in it. Any process that starts
    /// after this is sampled.
    pub fn start_sampler(
        &mut self,
        request: &Request,
        launcher: &Path,
        mappings: &Path,
    ) -> io::Result<Option<Sampling>> {
        let start = backends::all().find_map(|backend| match backend.line_costs()? {
            LineCosts::Live(method, start) if request.line_choice()?.allows(method) => Some(start),
            _ => None,
        });
        let setup = SamplerSetup { rate: request.sample_rate, spool_folder: launcher, mappings };
        self.sampler = start.map(|start| start(&setup)).transpose()?;
        Ok(self.sampler.as_ref().map(|sampler| sampler.sampling()))
    }

    /// Takes in pending samples, or drops them if `paused`. Returns how soon it must be called again, if ever.
    pub fn drain(&mut self, paused: bool) -> Option<Duration> {
        self.sampler.as_mut().map(|sampler| sampler.drain(paused))
    }

    /// Is called once the program has been waited for.
    pub fn finish(self, paused: bool) -> Collected {
        let samples = self.sampler.map(|sampler| sampler.finish(paused));
        Collected { samples, spools: self.collectors.map(Collectors::finish) }
    }
}
