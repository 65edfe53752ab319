//! Runs a real kernel on a device, under the agent, and says what will work there.

use std::path::Path;

use clscope_analysis::{Report, profile};
use clscope_cpu::Sampler;
use clscope_format::problem::Code;
use clscope_model::{Problem, Severity, Trace};
use serde::Serialize;

use crate::probe::{FoundDevice, Prober};
use crate::text::units;

#[derive(Serialize)]
pub struct DeviceCheck {
    #[serde(flatten)]
    pub device: FoundDevice,
    pub features: Vec<Feature>,
}

#[derive(Serialize)]
pub struct Feature {
    /// `timeline`, a method for line costs, or `counters`.
    pub name: &'static str,
    pub works: bool,
    /// What was seen to work, or what it would take.
    pub detail: String,
}

pub fn check(prober: &Prober, index: usize, device: FoundDevice, trace: &Path) -> (DeviceCheck, Option<Problem>) {
    let timeline = timeline(prober, index, &device, trace);
    let detail = timeline.clone().unwrap_or_else(|problem| format!("see {} below", problem.code));
    let mut features = vec![Feature { name: "timeline", works: timeline.is_ok(), detail }];
    let absent = |name| Feature { name, works: false, detail: "not in this version of clscope".to_owned() };
    features.push(if device.kind == "cpu" {
        cpu_samples(prober, index, trace, timeline.is_ok())
    } else {
        absent("gpu-samples")
    });
    features.extend(["counts", "counters"].map(absent));
    (DeviceCheck { device, features }, timeline.err())
}

fn timeline(prober: &Prober, index: usize, device: &FoundDevice, trace: &Path) -> Result<String, Problem> {
    let name = &device.name;
    if let Err(trouble) = prober.kernel(index, Some((trace, &[]))) {
        // Once more without the agent, to learn whose fault it is.
        let (message, fix) = match prober.kernel(index, None) {
            Err(alone) => (
                format!("{name} cannot run a simple kernel, even without clscope: {alone}."),
                "Reinstall or upgrade its driver.",
            ),
            Ok(()) => (
                format!("{name} runs a simple kernel, but not under clscope: {trouble}."),
                "Please report this, with `clscope doctor --bundle FILE`.",
            ),
        };
        return Err(Problem::error(Code::DriverFailed, message, fix));
    }
    let report = Trace::open(trace).map(|trace| Report::of(&trace, &|_| ()));
    let report = report.map_err(|error| {
        Problem::error(Code::OutputNotWritable, error.to_string(), "Set TMPDIR to a folder with room.")
    })?;
    match (report.problems.into_iter().find(|problem| problem.severity != Severity::Note), report.totals.dispatches) {
        (Some(problem), _) => {
            Err(Problem { severity: Severity::Error, message: format!("{name}: {}", problem.message), ..problem })
        }
        (None, 1) => Ok(format!("a test kernel was recorded, and took {}", units::time(report.totals.kernel_ns))),
        (None, _) => Err(Problem::error(
            Code::NotHooked,
            format!("A kernel ran on {name}, and was not recorded."),
            "Please report this.",
        )),
    }
}

fn cpu_samples(prober: &Prober, index: usize, trace: &Path, has_timeline: bool) -> Feature {
    let sample = || {
        has_timeline.then_some(()).ok_or("it needs the timeline")?;
        prober
            .kernel(index, Some((trace, &["--lines"])))
            .map_err(|trouble| format!("with --lines, the test kernel {trouble}"))?;
        let kernel = profile::of(&Trace::open(trace).map_err(|error| error.to_string())?)
            .kernels
            .pop()
            .ok_or("no kernel was sampled")?;
        if !kernel.lines.iter().any(|line| line.own.samples > 0) {
            return Err(kernel
                .problems
                .first()
                .map_or("no sample had a line".to_owned(), |problem| format!("{problem} {}", problem.fix)));
        }
        Ok(match Sampler::check_perf() {
            Ok(()) => format!(
                "its lines were sampled by perf events; cycles are {}",
                if kernel.estimated { "estimated" } else { "counted" }
            ),
            Err(why) => format!("its lines were sampled by timers. For more samples, allow perf events ({why})"),
        })
    };
    let sampled: Result<String, String> = sample();
    Feature { name: "cpu-samples", works: sampled.is_ok(), detail: sampled.unwrap_or_else(|why| why) }
}
