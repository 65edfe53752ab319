//! `leak` and `allocation-churn`.

use clscope_format::api::Object;
use clscope_model::{Run, count_of};

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::Report;
use crate::memory::{LeakRow, Memory};
use crate::place::Tally;

pub fn leak(report: &Report) -> Option<Finding> {
    let leaks = report.memory.leaks.as_ref().filter(|leaks| !leaks.is_empty())?;
    // A program that fails leaves by a short way.
    if report.run.failed() || leaves_only_its_caches(leaks, report) {
        return None;
    }
    let kinds: Vec<_> = leaks.iter().map(|leak| count_of(leak.amount.count, &leak.kind.replace('_', " "))).collect();
    let count = leaks.iter().map(|leak| leak.amount.count).sum();
    let fix = "Release each object once for its creation and once for each retain. That includes the event that an \
               enqueue returns: pass NULL if it is not needed. `clscope memory` lists the memory objects.";
    let finding = Finding::new(Rule::Leak, count, format!("Never released: {}.", kinds.join(", ")), fix)
        .at(leaks.iter().flat_map(|leak| leak.amount.places.first().cloned()))
        .with("objects", Figure::Count(count));
    Some(finding.with("memory", report.memory.leaked_bytes.filter(|&bytes| bytes > 0).map(Figure::Bytes)))
}

/// Whether the leaks are only what libraries keep until the process ends: a context, one of each program and kernel,
/// and a few buffers.
fn leaves_only_its_caches(leaks: &[LeakRow], report: &Report) -> bool {
    let is = |leak: &LeakRow, object: Object| leak.kind == object.name();
    let kernels: usize = report.builds.iter().map(|build| build.kernels.len()).sum();
    let is_cached = |leak: &LeakRow| {
        let each_once = match () {
            _ if is(leak, Object::Context) || is(leak, Object::Queue) => report.devices.len(),
            _ if is(leak, Object::Program) => report.builds.len(),
            _ if is(leak, Object::Kernel) => kernels,
            _ if leak.amount.bytes.is_some() => return leak.amount.count <= report.memory.allocations / 10,
            _ => 0,
        };
        leak.amount.count <= (each_once * report.run.processes) as u64
    };
    leaks.len() > 1 && leaks.iter().any(|leak| is(leak, Object::Context)) && leaks.iter().all(is_cached)
}

pub fn churn(scale: Scale, memory: &Memory, time: &Tally, run: &Run) -> Option<Finding> {
    let churn = memory.churn.as_ref().filter(|churn| churn.count >= Scale::TIMES)?;
    scale.matters(time.amount, Confidence::Shown).then(|| {
        let message =
            format!("{} replaced a released one of about the same size.", count_of(churn.count, "allocation"));
        let fix = "Create the buffers once and reuse them, or take them from a pool (pyopencl: tools.MemoryPool).";
        Finding::of(Rule::AllocationChurn, time, run, message, fix)
            .with("allocated again", churn.bytes.map(Figure::Bytes))
            .with("held at the peak", memory.peak_bytes.map(Figure::Bytes))
    })
}
