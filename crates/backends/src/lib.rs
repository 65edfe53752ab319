//! The interface to a back end: the code that measures kernels on one kind of device.
//!
//! A [`Backend`] says which devices it serves, and hands out a function for each thing that it can measure. It starts
//! no process and stores no file. `clscope-postprocess` lists the back ends, chooses among them, and calls whatever
//! replays a capture in a worker process, where a crash or a hang costs only that measurement.

#![forbid(unsafe_code)]

mod counters;
mod lines;

use std::path::PathBuf;

use clscope_model::capture::Replayable;
use clscope_model::counters::Compiled;
use clscope_model::{Device, Origin, Problem};
pub use counters::{Collect, Collector, HardwareCounters, LiveCounters, Session, no_live_counters};
pub use lines::{LineCosts, LineMethod, MeasureLines, Sampler, SamplerSetup, Samples};
use serde::{Deserialize, Serialize};

pub trait Backend: Sync {
    /// A unique name, by which a worker process finds the back end.
    fn name(&self) -> &'static str;

    /// The devices that it serves, as a plural for messages: `NVIDIA's GPUs`.
    fn devices(&self) -> &'static str;

    fn serves(&self, device: &Device) -> bool;

    /// Whether it can give line costs for a program that was made from source, from IL or from a binary.
    fn accepts(&self, origin: Origin) -> bool {
        origin == Origin::Source
    }

    fn line_costs(&self) -> Option<LineCosts> {
        None
    }

    /// Fails quickly if what its line costs need is missing, before any capture is replayed for them.
    fn check_line_costs(&self, _settings: &Settings) -> Result<(), Problem> {
        Ok(())
    }

    fn disassembler(&self) -> Option<Disassembler> {
        None
    }

    fn counters(&self) -> Option<HardwareCounters> {
        None
    }

    /// Finds the registers and memory that a compiled kernel uses.
    fn resources(&self) -> Option<FindResources> {
        None
    }

    /// Environment variables that a replay gets, unless the program had them.
    fn replay_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether the hardware behind its line costs and counters serves only one process at a time.
    fn is_exclusive(&self) -> bool {
        false
    }

    /// Whether this failure to measure lines or counters would recur for every kernel, so that no other is tried.
    fn is_permanent(&self, _failure: &Problem) -> bool {
        false
    }
}

pub type FindResources = fn(&Replayable) -> Result<Compiled, Problem>;

/// Lists a GPU's machine code. It needs only the driver's compiler, and no capture.
#[derive(Clone, Copy)]
pub struct Disassembler {
    /// Whether it reads what the platform of this name builds for a GPU.
    pub reads: fn(&str) -> bool,
    pub run: fn(&clscope_disassembly::Request<'_>, &Settings) -> Result<clscope_disassembly::Listings, Problem>,
}

/// The user's settings that back ends read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// NVIDIA's CUPTI library, or a folder that holds it.
    pub cupti: Option<PathBuf>,
    /// A folder in which to keep what is slow to find out about a device.
    pub cache: Option<PathBuf>,
    /// Whether counting goes on to measure savings.
    pub savings: bool,
}
