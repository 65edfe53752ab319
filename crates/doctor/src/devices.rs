//! Runs a real kernel on a device, under the agent, and says what will work there.

use std::path::Path;

use clscope_analysis::{Report, counters, profile};
use clscope_cpu::Sampler;
use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::counters::{KernelCounters, Source};
use clscope_model::profile::KernelLines;
use clscope_model::{Problem, Severity, Trace, units};
use clscope_postprocess::LineChoice;
use clscope_record::probe::{FoundDevice, Prober};
use serde::Serialize;

#[derive(Serialize)]
pub struct DeviceCheck {
    #[serde(flatten)]
    pub device: FoundDevice,
    pub features: Vec<Feature>,
}

#[derive(Serialize)]
pub struct Feature {
    /// `timeline`, a method for line costs, `counters`, or what a known answer is about.
    pub name: &'static str,
    pub works: bool,
    /// What was seen to work, or what it would take.
    pub detail: String,
}

pub fn check(prober: &Prober, index: usize, device: FoundDevice, trace: &Path) -> (DeviceCheck, Option<Problem>) {
    let timeline = timeline(prober, index, &device, trace);
    let detail = timeline.clone().unwrap_or_else(|problem| format!("see {} below", problem.code));
    let mut features = vec![Feature { name: "timeline", works: timeline.is_ok(), detail }];
    // The recording must have time to give up on a worker of its own, and to say why.
    let mut patient = prober.clone();
    patient.0.time_limit *= 5;
    let tried = |name, options: &str, judge: fn(&Trace) -> Result<String, String>| {
        let outcome = timeline.as_ref().map_err(|_| "it needs the timeline".to_owned()).and_then(|_| {
            // Savings take many builds, and only `--known-answers` judges them.
            let all =
                Vec::from_iter([options].into_iter().chain(options.starts_with("--lines").then_some("--no-savings")));
            let recorded = patient.recorded_kernel(index, trace, &all);
            recorded.map_err(|failure| format!("with {options}, the test kernel {failure}"))?;
            judge(&Trace::open(trace).map_err(|error| error.to_string())?)
        });
        Feature { name, works: outcome.is_ok(), detail: outcome.unwrap_or_else(|why| why) }
    };
    features.push(match &*device.kind {
        kind if !LineChoice::can_sample() => Feature {
            name: if kind == "cpu" { "cpu-samples" } else { "gpu-samples" },
            works: false,
            detail: "clscope samples only on Linux; --lines uses counts".to_owned(),
        },
        "cpu" => tried("cpu-samples", "--lines=cpu-samples", cpu_samples),
        _ => tried("gpu-samples", "--lines=gpu-samples", |trace| {
            lines(trace).map(|_| "its lines were sampled on a replay".to_owned())
        }),
    });
    features.push(tried("counts", "--lines=counts", |trace| {
        lines(trace).map(|_| "its lines were counted on a replay".to_owned())
    }));
    features.push(tried("counters", "--counters", counters));
    (DeviceCheck { device, features }, timeline.err())
}

fn timeline(prober: &Prober, index: usize, device: &FoundDevice, trace: &Path) -> Result<String, Problem> {
    let name = &device.name;
    if let Err(failure) = prober.recorded_kernel(index, trace, &[]) {
        // Once more without the agent, to learn whose fault it is.
        let (message, fix) = match prober.kernel(index) {
            Err(alone) => (
                format!("{name} cannot run a simple kernel, even without clscope: {alone}."),
                "Reinstall or upgrade its driver.",
            ),
            Ok(()) => (
                format!("{name} runs a simple kernel, but not under clscope: {failure}."),
                "Please report this, with `clscope doctor --bundle FILE`.",
            ),
        };
        return Err(Problem::error(Code::DriverFailed, message, fix));
    }
    let report = Trace::open(trace).map(|trace| Report::of(&trace, &|_| ()));
    let report = report.map_err(|error| {
        Problem::error(Code::OutputNotWritable, error.to_string(), format!("Set {TEMPORARY} to a folder with room."))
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

fn lines(trace: &Trace) -> Result<KernelLines, String> {
    let kernel = profile::of(trace).kernels.pop().ok_or("no kernel was measured")?;
    match kernel.lines.iter().any(|line| line.own.share > Some(0.0)) {
        true => Ok(kernel),
        false => Err(kernel
            .problems
            .first()
            .map_or("no line had a cost".to_owned(), |problem| format!("{problem} {}", problem.fix))),
    }
}

fn cpu_samples(trace: &Trace) -> Result<String, String> {
    let cycles = if lines(trace)?.estimated { "estimated" } else { "counted" };
    Ok(match Sampler::check_perf() {
        Ok(()) => format!("its lines were sampled by perf events; cycles are {cycles}"),
        Err(why) => format!("its lines were sampled by timers. For more samples, allow perf events ({why})"),
    })
}

/// Lists the hardware counters that were read. The counted metrics, which any device has, are not enough.
fn counters(trace: &Trace) -> Result<String, String> {
    let KernelCounters { values, reasons, .. } = counters::of(trace).kernels.pop().ok_or("no kernel was measured")?;
    let read: Vec<_> =
        values.iter().filter(|(_, (_, source))| *source != Source::Counts).map(|(name, _)| &**name).collect();
    match read[..] {
        [] => Err(reasons.into_values().next().unwrap_or_default()),
        _ => Ok(format!("it has {}", read.join(", "))),
    }
}
