//! Takes samples while the program runs, from perf events or from the agents' timers.

mod address_space;
mod spool;
mod stacks;
mod timers;

use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use address_space::AddressSpaces;
pub use address_space::{Location, Module, ModuleKind};
use clscope_format::control::Sampling;
use clscope_format::samples::{self, Sample};
pub use spool::Located;
use spool::Spool;
pub use stacks::Snapshot;
use stacks::Stacks;
use timers::Timers;

use crate::os::{self, Perf};

/// Samples a second, on each core. In a virtual machine a sample can cost 20 µs, which makes this 2%.
const DEFAULT_RATE: u32 = 1_000;
/// The clock rate that is assumed where the system does not say.
const USUAL_MHZ: u64 = 3_000;

pub struct Mapping {
    pub span: Range<u64>,
    pub offset: u64,
    /// The mapped file; empty for anonymous memory.
    pub path: String,
}

pub enum Event<'a> {
    Sample(&'a Sample, Option<Snapshot<'a>>),
    Mapped(u32, Mapping),
    Forked { child: u32, parent: u32 },
    Lost(u64),
}

enum Source {
    Perf(Perf),
    Timers(Timers),
}

pub struct Sampler {
    source: Source,
    samples: Samples,
}

/// What was sampled, and how.
pub struct Samples {
    spool: Spool,
    spaces: AddressSpaces,
    stacks: Stacks,
    pub(crate) period_ns: u64,
    /// Cycles for each period, if a hardware counter drove the sampling.
    pub(crate) period_cycles: Option<u64>,
    /// Why perf events were refused, if timers had to serve.
    pub(crate) perf_refusal: Option<String>,
    pub(crate) lost: u64,
    /// The CPU time of the whole run, sampled or not; unknown if the recording was paused.
    pub(crate) cpu_ns: Option<u64>,
}

impl Sampler {
    /// Samples the programs that this process starts from now on, `rate` times a second on each core.
    /// The samples wait in `spool_folder`, and agents are to find the timers' ring in `mappings`.
    pub fn start(rate: Option<u32>, spool_folder: &Path, mappings: &Path) -> io::Result<Self> {
        let rate = u64::from(rate.unwrap_or(DEFAULT_RATE));
        let (period_ns, cycles) = (1_000_000_000 / rate, os::clock_mhz().unwrap_or(USUAL_MHZ) * 1_000_000 / rate);
        let (spool, (spaces, stacks)) = (Spool::create(spool_folder)?, Default::default());
        let mut samples = Samples {
            spool,
            spaces,
            stacks,
            period_ns,
            period_cycles: None,
            perf_refusal: None,
            lost: 0,
            cpu_ns: Some(0),
        };

        let perf = Perf::on_cycles(cycles, rate)
            .inspect(|_| samples.period_cycles = Some(cycles))
            .or_else(|_| Perf::on_time(period_ns));
        let source = match perf {
            Ok(perf) => Source::Perf(perf),
            Err(error) => {
                samples.perf_refusal = Some(format!("perf_event_open: {error}; {}", os::perf_setting()));
                samples.period_ns = samples::PERIOD_NS;
                Source::Timers(Timers::create(mappings)?)
            }
        };
        Ok(Self { source, samples })
    }

    /// Whether perf events may be used here, or why not.
    pub fn check_perf() -> Result<(), String> {
        Perf::on_time(samples::PERIOD_NS).map(drop).map_err(|error| format!("{error}; {}", os::perf_setting()))
    }

    /// The agents' part in the sampling.
    pub fn sampling(&self) -> Sampling {
        if matches!(self.source, Source::Perf(_)) { Sampling::Launcher } else { Sampling::Timers }
    }

    /// Takes in pending samples, or drops them if `paused`. Returns how soon it must be called again.
    pub fn drain(&mut self, paused: bool) -> Duration {
        let Samples { spool, spaces, stacks, lost, cpu_ns, period_ns, .. } = &mut self.samples;
        cpu_ns.take_if(|_| paused);
        let each = |event: Event<'_>| match event {
            Event::Sample(..) | Event::Lost(_) if paused => {}
            Event::Sample(sample, snapshot) => {
                *lost += u64::from(spool.push(&stacks.complete(spaces.locate(sample), snapshot, spaces)).is_err());
            }
            Event::Mapped(process, mapping) => spaces.map(process, mapping),
            Event::Forked { child, parent } => spaces.fork(child, parent),
            Event::Lost(count) => *lost += count,
        };
        let room = match &mut self.source {
            Source::Perf(perf) => {
                perf.drain(each);
                perf.samples_in_ring()
            }
            Source::Timers(timers) => {
                timers.drain(each);
                samples::SLOTS
            }
        };
        Duration::from_nanos(*period_ns * room / 5).min(Duration::from_millis(25))
    }

    /// Ends the sampling, once the program has been waited for.
    pub fn finish(mut self, paused: bool) -> Samples {
        self.drain(paused);
        Samples { cpu_ns: self.samples.cpu_ns.map(|_| os::descendants_cpu_ns()), ..self.samples }
    }
}

impl Samples {
    pub(crate) fn module(&self, location: Location) -> &Module {
        self.spaces.module(location)
    }

    pub(crate) fn module_paths(&self) -> Vec<String> {
        self.spaces.paths()
    }

    pub(crate) fn take_stacks(&mut self) -> Vec<(Location, Option<usize>)> {
        std::mem::take(&mut self.stacks).nodes
    }

    pub(crate) fn for_each(&mut self, mut each: impl FnMut(&Located, &Module)) -> io::Result<()> {
        self.spool.for_each(|sample| each(sample, self.spaces.module(sample.at)))
    }
}
