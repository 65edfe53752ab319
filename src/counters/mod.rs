//! `--counters`: each kernel's counters from the live program where it can be told apart there, and else from a replay.

mod gpu_meter;
mod meters;

use clscope_analysis::counters::{Dispatches, Live, Meter};
use clscope_format::problem::Code;
use clscope_model::capture::{Launched, Replayable};
use clscope_model::counters::{
    Compiled, Counters, KernelCounters, OF_ANY_DEVICE, OF_CPUS, OF_GPUS, Source, Value, Values,
};
use clscope_model::profile::KernelLines;
use clscope_model::{Device, Problem, Progress, Trace, count_of};
pub use gpu_meter::serve;
pub use meters::{Meters, Spools};

use crate::replays::{Job, Replays};
use crate::text::units;

/// Keeps `counters.json` well inside the limit on what is read.
const DISPATCHES_KEPT: usize = 300_000;

/// What one meter saw, or why it saw nothing.
struct Watched {
    meter: Meter,
    live: Result<Live, String>,
}

/// `profile` is what `--lines` has found, which need not be counted again.
pub fn measure(
    trace: &Trace,
    spools: Spools,
    replays: &mut Replays<'_>,
    profile: &[KernelLines],
    progress: Progress<'_>,
) -> Counters {
    let gathered = replays.gathered;
    let [cpu, gpu] = spools.into_readings(replays.launcher);
    let on_cpu = Meter { interval_ns: clscope_cpu::meter::INTERVAL_NS, sees: Device::is_cpu };
    let on_gpu = Meter { interval_ns: clscope_nvidia::counters::LIVE_INTERVAL_NS, sees: Device::is_nvidia };
    let is_used =
        |meter: Meter| gathered.kernels.iter().any(|launched| (meter.sees)(&gathered.run.devices[launched.device]));
    let watched = [(on_cpu, cpu), (on_gpu, gpu)].into_iter().filter(|&(meter, _)| is_used(meter));
    let watched = Vec::from_iter(watched.map(|(meter, readings)| {
        let divide = |readings| {
            let mut dispatches = Dispatches::new(meter);
            trace.walk(&mut dispatches, &|_| ());
            dispatches.divide(readings)
        };
        Watched { meter, live: readings.map(divide) }
    }));

    let mut counters = Counters::default();
    for (done, launched) in gathered.kernels.iter().enumerate() {
        progress(done as f64 / gathered.kernels.len() as f64);
        let watched = watched.iter().find(|watched| (watched.meter.sees)(&gathered.run.devices[launched.device]));
        counters.kernels.push(of_kernel(launched, watched, replays, profile));
    }
    for Watched { live, .. } in watched {
        match live {
            Ok(live) => counters.dispatches.extend(live.dispatches),
            Err(cause) => {
                let message = format!("No dispatch has counters of its own: {cause}");
                let fix = "Kernels' counters come from replays, where those work. `clscope doctor` checks them.";
                counters.problems.push(Problem::note(Code::NoCounters, message, fix));
            }
        }
    }
    if counters.dispatches.len() > DISPATCHES_KEPT {
        counters.dispatches.truncate(DISPATCHES_KEPT);
        let message =
            format!("Only the first {} keep counters of their own.", count_of(DISPATCHES_KEPT as u64, "dispatch"));
        counters.problems.push(Problem::note(
            Code::NoCounters,
            message,
            "Kernels' means cover them all. --delay records a later part.",
        ));
    }
    counters
}

fn of_kernel(
    launched: &Launched,
    watched: Option<&Watched>,
    replays: &mut Replays<'_>,
    profile: &[KernelLines],
) -> KernelCounters {
    let (totals, device) = (replays.totals(launched), &replays.gathered.run.devices[launched.device]);
    let replayable = replays.replayable(launched);
    let mut kernel = KernelCounters {
        name: totals.name.clone(),
        build: totals.build.clone(),
        device: totals.device.clone(),
        ..KernelCounters::default()
    };

    let hardware = match watched {
        Some(watched) => hardware(launched, watched, replayable.as_ref(), replays),
        None => Err("clscope reads the counters only of CPUs and of NVIDIA's GPUs.".to_owned()),
    };
    let lack = if device.is_cpu() {
        "This machine has no such counter, or does not let it be read."
    } else {
        "The GPU has no such counter, or had nothing to count."
    };
    add(&mut kernel, if device.is_cpu() { &OF_CPUS } else { &OF_GPUS }, hardware, lack);

    let known = profile.iter().find(|lines| lines.work.is_some() && lines.is_same_kernel(&totals)).cloned();
    let counted = known.map_or_else(|| replays.count(launched, replayable.as_ref().map_err(Problem::clone)?), Ok);
    let counted = counted.map_err(|problem| problem.message).and_then(|lines| {
        (kernel.work, kernel.replay_ns, kernel.avoidable) =
            (lines.work, lines.replay.map(|replay| replay.replay_ns), lines.avoidable);
        let work = lines.work.ok_or("It was not counted.")?;
        let values = OF_ANY_DEVICE
            .into_iter()
            .map(str::to_owned)
            .zip([work.operations, work.float_operations, work.global_bytes].map(Value::Whole));
        Ok((values.collect(), Source::Counts))
    });
    add(&mut kernel, &OF_ANY_DEVICE, counted, "");

    if let Some(replayable) = replayable.ok().filter(|_| !device.is_cpu()) {
        let compiled = replays.run::<Compiled>(Job::Compiled(replayable.clone()), &replayable);
        kernel.compiled = compiled
            .inspect_err(|problem| log::warn!("no registers for {}: {problem}", kernel.name))
            .unwrap_or_default();
    }
    kernel
}

/// Each of the `names` gets a value or a reason. `lack` is that for one which is missing among others.
fn add(kernel: &mut KernelCounters, names: &[&str], found: Result<(Values, Source), String>, lack: &str) {
    for name in names.iter().map(|&name| name.to_owned()) {
        match found.as_ref().map(|(values, source)| values.get(&name).map(|&value| (value, *source))) {
            Ok(Some(value)) => _ = kernel.values.insert(name, value),
            Ok(None) => _ = kernel.reasons.insert(name, lack.to_owned()),
            Err(reason) => _ = kernel.reasons.insert(name, reason.clone()),
        }
    }
}

fn hardware(
    launched: &Launched,
    watched: &Watched,
    replayable: Result<&Replayable, &Problem>,
    replays: &mut Replays<'_>,
) -> Result<(Values, Source), String> {
    let live = watched.live.as_ref().ok().and_then(|live| live.kernels.get(&(launched.kernel, launched.device)));
    let live = live.map(|(amounts, dispatches, ns)| (amounts.values(*dispatches, *ns), *ns));
    if let Some((values, _)) = live.clone().filter(|&(_, ns)| ns >= launched.total_ns / 4) {
        return Ok((values, Source::Live));
    }
    let is_cpu = replays.gathered.run.devices[launched.device].is_cpu();
    let replayed = replayable.map_err(Problem::clone).and_then(|replayable| match is_cpu {
        true => replays.run(Job::CpuCounters(replayable.clone()), replayable),
        false => replays.with_cupti(replayable, |cupti| Job::GpuCounters { replayable: replayable.clone(), cupti }),
    });
    replayed.map(|values| (values, Source::Replay)).or_else(|problem| {
        let why_not_live = watched.live.is_ok().then(|| {
            format!(
                "In the program, it never ran alone for {} without being captured. ",
                units::time(watched.meter.shortest_ns())
            )
        });
        live.map(|(values, _)| (values, Source::Live))
            .ok_or_else(|| format!("{}{problem} {}", why_not_live.unwrap_or_default(), problem.fix))
    })
}
