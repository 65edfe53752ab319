//! A machine that kept the program from running.

use clscope_format::problem::Code;
use clscope_model::units::time;
use clscope_model::{Problem, Trace};

use crate::Report;

/// Over a shorter time, an ordinary scheduler's delays can be as large.
const LEAST_BUSY_NS: u64 = 1_000_000_000;

/// A kernel on a CPU uses at least one core for as long as it runs, unless something else has taken the core.
pub fn problem(trace: &Trace, report: &Report) -> Option<Problem> {
    let manifests = trace.launchers.iter().map(|launcher| &launcher.manifest);
    let cpu_ns = manifests.map(|manifest| manifest.cpu_ns).try_fold(0_u64, |sum, ns| Some(sum.saturating_add(ns?)))?;
    let kernels_ns = Some(report.wall.kernels_ns).filter(|_| report.is_on_cpus())?;
    was_starved(kernels_ns, cpu_ns).then(|| {
        let (kernels, cpu) = (time(kernels_ns), time(cpu_ns));
        Problem::warning(
            Code::MachineDisturbed,
            format!(
                "Kernels ran on the CPU for {kernels}, but the whole program got only {cpu} of CPU time. Something else \
                 held the cores, so times are too long."
            ),
            "Record again when the machine is quiet, and check for a limit on the CPU time of its container or job.",
        )
    })
}

fn was_starved(kernels_ns: u64, cpu_ns: u64) -> bool {
    kernels_ns >= LEAST_BUSY_NS && kernels_ns / 5 > cpu_ns / 4
}

#[test]
fn long_kernels_with_little_cpu_time_were_starved() {
    let cases = [(43_000, 8000), (43_000, 42_000), (43_000, 86_000), (40, 8)];
    assert_eq!(
        cases.map(|(kernels, cpu)| was_starved(kernels * 1_000_000, cpu * 1_000_000)),
        [true, false, false, false]
    );
}
