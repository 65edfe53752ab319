//! Takes the sampler's place on a system where there is none. No value of these types can exist.

use std::io;
use std::path::Path;
use std::time::Duration;

use clscope_format::control::Sampling;
use clscope_model::profile::Profile;
use clscope_model::{Progress, Trace};

const REFUSAL: &str = "clscope does not sample on this system";

pub enum Sampler {}

pub enum Samples {}

impl Sampler {
    pub fn start(_rate: Option<u32>, _spool_folder: &Path, _mappings: &Path) -> io::Result<Self> {
        Err(io::Error::other(REFUSAL))
    }

    pub fn check_perf() -> Result<(), String> {
        Err(REFUSAL.to_owned())
    }

    pub fn sampling(&self) -> Sampling {
        match *self {}
    }

    pub fn drain(&mut self, _paused: bool) -> Duration {
        match *self {}
    }

    pub fn finish(self, _paused: bool) -> Samples {
        match self {}
    }
}

pub fn profile(_trace: &Trace, samples: Samples, _progress: Progress<'_>) -> io::Result<Profile> {
    match samples {}
}
