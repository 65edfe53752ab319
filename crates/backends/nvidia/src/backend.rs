//! The back end for NVIDIA's GPUs.

use clscope_backend::{
    Backend, Collect, Disassembler, FindResources, HardwareCounters, LineCosts, LineMethod, LiveCounters, Settings,
};
use clscope_format::problem::Code;
use clscope_model::capture::Replayable;
use clscope_model::counters::{Metric, Values};
use clscope_model::profile::KernelLines;
use clscope_model::{Device, Problem};
use clscope_replay::{Reference, with_reference};

use crate::counters::{self, LIVE_INTERVAL_NS};
use crate::{Cupti, Session};

pub struct Nvidia;

impl Backend for Nvidia {
    fn name(&self) -> &'static str {
        "nvidia"
    }

    fn devices(&self) -> &'static str {
        "NVIDIA's GPUs"
    }

    fn serves(&self, device: &Device) -> bool {
        device.is_nvidia()
    }

    fn line_costs(&self) -> Option<LineCosts> {
        cfg!(target_os = "linux").then_some(LineCosts::Replay(LineMethod::GpuSamples, sample_lines))
    }

    fn check_line_costs(&self, settings: &Settings) -> Result<(), Problem> {
        Cupti::load(settings.cupti.as_deref()).map(drop)
    }

    fn disassembler(&self) -> Option<Disassembler> {
        let reads = |platform: &str| platform == Device::NVIDIAS_PLATFORM;
        cfg!(target_os = "linux").then_some(Disassembler { reads, run: crate::sass::listings })
    }

    fn counters(&self) -> Option<HardwareCounters> {
        Some(HardwareCounters {
            metrics: &Metric::OF_GPUS,
            why_absent: "The GPU has no such counter, or had nothing to count.",
            live: Some(LiveCounters { interval_ns: LIVE_INTERVAL_NS, collect: Collect::InWorker(collect) }),
            of_replay: counters_of_replay,
        })
    }

    fn resources(&self) -> Option<FindResources> {
        Some(counters::of_compiler)
    }

    /// A context sets up eight channels to the GPU, one process at a time. A replay has one queue.
    fn replay_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("CUDA_DEVICE_MAX_CONNECTIONS", "1")]
    }

    fn is_exclusive(&self) -> bool {
        true
    }

    fn is_permanent(&self, failure: &Problem) -> bool {
        failure.is(Code::NoCupti) || failure.is(Code::CountersForbidden)
    }
}

fn sample_lines(
    reference: &mut Reference<'_>,
    totals: KernelLines,
    settings: &Settings,
    so_far: &mut dyn FnMut(&KernelLines),
) -> Result<KernelLines, Problem> {
    let cupti = Cupti::load(settings.cupti.as_deref())?;
    Session::prepare(reference)?.measure(&cupti, reference, totals, so_far)
}

/// Reads the GPU's counters for a session. Dispatches that fall in lost readings have no live counters, and are
/// replayed.
fn collect(settings: &Settings, session: clscope_backend::Session<'_>) -> Result<(), Problem> {
    let cupti = Cupti::load(settings.cupti.as_deref())?;
    counters::watch(&cupti, session.started, session.is_running, session.store).map(drop)
}

fn counters_of_replay(replayable: &Replayable, settings: &Settings) -> Result<Values, Problem> {
    let cupti = Cupti::load(settings.cupti.as_deref())?;
    with_reference(replayable, |reference| counters::of_replay(&cupti, reference))
}
