//! The back end for CPU runtimes.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::Duration;

use clscope_backend::{
    Backend, Collect, Collector, HardwareCounters, LineCosts, LineMethod, LiveCounters, SamplerSetup, Settings,
};
use clscope_format::control::Sampling;
use clscope_format::problem::Code;
use clscope_model::capture::Replayable;
use clscope_model::counters::{Metric, RawCounters, Values};
use clscope_model::profile::Profile;
use clscope_model::{Device, Problem, Progress, Trace};
use clscope_replay::with_reference;

use crate::collector::{INTERVAL_NS, LiveCollector, OwnCollector};
use crate::{Sampler, Samples};

pub struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn devices(&self) -> &'static str {
        "CPUs"
    }

    fn serves(&self, device: &Device) -> bool {
        device.is_cpu()
    }

    fn line_costs(&self) -> Option<LineCosts> {
        cfg!(target_os = "linux").then_some(LineCosts::Live(LineMethod::CpuSamples, start_sampler))
    }

    fn counters(&self) -> Option<HardwareCounters> {
        Some(HardwareCounters {
            metrics: &Metric::OF_CPUS,
            why_absent: "This machine has no such counter, or does not let it be read.",
            live: Some(LiveCounters { interval_ns: INTERVAL_NS, collect: Collect::InLauncher(start_collector) }),
            of_replay: counters_of_replay,
        })
    }
}

fn start_sampler(setup: &SamplerSetup<'_>) -> io::Result<Box<dyn clscope_backend::Sampler>> {
    Ok(Box::new(Sampler::start(setup.rate, setup.spool_folder, setup.mappings)?))
}

impl clscope_backend::Sampler for Sampler {
    fn sampling(&self) -> Sampling {
        Sampler::sampling(self)
    }

    fn drain(&mut self, paused: bool) -> Duration {
        Sampler::drain(self, paused)
    }

    // On Windows there is no sampler, and no value of these types.
    #[cfg_attr(windows, allow(unreachable_code))]
    fn finish(self: Box<Self>, paused: bool) -> Box<dyn clscope_backend::Samples> {
        Box::new(Sampler::finish(*self, paused))
    }
}

impl clscope_backend::Samples for Samples {
    fn profile(self: Box<Self>, trace: &Trace, progress: Progress<'_>) -> io::Result<Profile> {
        crate::profile(trace, *self, progress)
    }

    #[cfg(unix)]
    fn profile_with_stacks(
        self: Box<Self>,
        trace: &Trace,
        progress: Progress<'_>,
    ) -> io::Result<(Profile, clscope_model::host_samples::NativeSamples)> {
        crate::profile::with_stacks(trace, *self, progress)
    }
}

fn no_live_counters(cause: String) -> Problem {
    clscope_backend::no_live_counters(&(cause + "."))
}

fn start_collector(spool_folder: &Path) -> Result<Box<dyn Collector>, Problem> {
    Ok(Box::new(LiveCollector::start(spool_folder).map_err(no_live_counters)?))
}

impl Collector for LiveCollector {
    fn finish(self: Box<Self>) -> Result<BufReader<File>, Problem> {
        LiveCollector::finish(*self).map_err(no_live_counters)
    }
}

fn counters_of_replay(replayable: &Replayable, _: &Settings) -> Result<Values, Problem> {
    const LONG_ENOUGH_NS: u64 = 50_000_000;
    const MOST_RUNS: u64 = 200;
    /// The counters include the launch, which takes about a fifth of this.
    const BRIEFEST_NS: u64 = 100_000;
    // Only threads that start later inherit its counters.
    let collector = OwnCollector::start();
    with_reference(replayable, |reference| {
        let (mut runner, mut sum, mut runs, mut ns) = (reference.runner(), RawCounters::ZERO, 0, 0);
        // Other work on the machine can only lengthen a run.
        let mut fastest_ns = u64::MAX;
        runner.output()?;
        while ns < LONG_ENOUGH_NS && runs < MOST_RUNS {
            runner.prepare()?;
            let (span, counters) = collector.measure(|| runner.fire());
            sum.add(&counters, 1.0);
            let took_ns = span.map(|span| span.end - span.start)?;
            (runs, ns, fastest_ns) = (runs + 1, ns + took_ns, fastest_ns.min(took_ns));
        }
        if fastest_ns < BRIEFEST_NS {
            let message = format!(
                "It takes {}, which is too brief to tell its use of the CPU from the runtime's in launching it.",
                clscope_model::units::time(fastest_ns)
            );
            return Err(Problem::note(Code::NoCounters, message, "Give it more work in each dispatch."));
        }
        Ok(sum.values(runs, ns))
    })
}
