//! Questions for loaders and drivers. Each is asked in a worker process, so a crash or a hang is an answer too.

mod jobs;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clscope_os::{self as os, Environment};
use clscope_worker::{Failure, Job, Worker};
use jobs::{CountPlatforms, DescribeLoader, LoadLibrary, RunKernel};
pub use jobs::{JOBS, devices};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct FoundLoader {
    pub path: PathBuf,
    pub platforms: usize,
    pub devices: Vec<FoundDevice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundDevice {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
}

#[derive(Clone)]
pub struct Prober(pub Worker);

impl Prober {
    pub fn new(environment: Environment, folder: Option<PathBuf>) -> Self {
        Self(Worker::new(environment, folder))
    }

    /// Loads a library. For a loader, returns where it was found.
    pub fn library(&self, library: &Path) -> Result<PathBuf, Failure> {
        self.ask(&LoadLibrary(library.into()))
    }

    /// How many platforms a driver offers.
    pub fn driver(&self, library: &Path) -> Result<u32, Failure> {
        self.ask(&CountPlatforms(library.into()))
    }

    pub fn loader(&self, library: &Path) -> Result<FoundLoader, Failure> {
        self.ask(&DescribeLoader(library.into()))
    }

    /// Where this loader looks for drivers.
    pub fn vendors(&self, loader: &Path) -> PathBuf {
        os::vendors(&self.0.environment, || self.library(loader).ok())
    }

    /// Runs a test kernel on the device with this place in the loader's list.
    pub fn kernel(&self, device: usize) -> Result<(), Failure> {
        self.ask(&RunKernel { device })
    }

    /// Like [`Prober::kernel`], under `clscope record` with these options.
    pub fn recorded_kernel(&self, device: usize, trace: &Path, options: &[&str]) -> Result<(), Failure> {
        let mut command = Vec::from_iter(["record"].iter().chain(options).map(OsString::from));
        command.extend(["-o".into(), trace.into(), "--".into()]);
        self.0.run_under(&command, &RunKernel { device })?.map_err(Failure::Failed)
    }

    fn ask<T>(&self, job: &impl Job<Answer = Result<T, String>>) -> Result<T, Failure> {
        self.0.run(job, &|| false)?.map_err(Failure::Failed)
    }
}
