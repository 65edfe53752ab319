//! What the gate makes of changes that reruns show too.

use clscope_analysis::diff::{Comparison, Criterion, Excess, Measured};
use clscope_format::api::Function;
use clscope_model::Trace;

use crate::simulation::{Device, FULL, MS, Simulation, US};

/// A loop of a short kernel, a long one and some work on the host, on a machine with these cores free. A kernel's time is
/// also its argument.
fn run(short_ns: u64, long_and_host_ns: [u64; 2], cores: u32) -> Measured {
    run_with(|ns| ns, short_ns, long_and_host_ns, cores)
}

fn run_with(argument: fn(u64) -> u64, short_ns: u64, [long_ns, host_ns]: [u64; 2], cores: u32) -> Measured {
    let mut it = Simulation::on(Device::Cpu);
    let kernels = [("short", short_ns), ("long", long_ns)].map(|(name, ns)| {
        it.build(name, 0);
        it.pass_local_memory(argument(ns));
        (it.kernel, ns)
    });
    for _ in 0..100 {
        for (kernel, ns) in kernels {
            it.kernel = kernel;
            it.launch(FULL, ns);
        }
        it.finish();
        it.work(host_ns);
    }
    let outcome = it.end();
    let mut trace = Trace::open(outcome.folder.path()).unwrap();
    let manifest = &mut trace.launchers[0].manifest;
    (manifest.cpu_ns, manifest.cores, manifest.cores_taken) = (Some(0), Some(cores), Some(0.0));
    Measured::of(String::new(), &trace, &|_| {})
}

/// The names of the regressions, of what is inconclusive and of what is negligible, at a limit of 10%.
fn judged(old: &Measured, new: &Measured) -> [String; 3] {
    let gate = Comparison::of(old, new).gate(0.1);
    assert_eq!(gate.reruns_needed.is_some(), !gate.inconclusive.is_empty());
    let names = |list: Vec<Excess>| Vec::from_iter(list.into_iter().map(|it| it.name)).join(", ");
    [gate.regressions, gate.inconclusive, gate.negligible].map(names)
}

#[test]
fn a_short_kernel_that_doubles_on_several_cores_needs_a_rerun() {
    let run = |short_ns, cores| run(short_ns, [7 * MS, 0], cores);
    let (old, mut doubled) = (run(500 * US, 2), run(MS, 2));
    assert_eq!(judged(&old, &doubled), ["", "short", ""]);
    assert_eq!(judged(&run(500 * US, 1), &run(MS, 1)), ["short", "", ""]);
    assert_eq!(judged(&run(200 * US, 2), &run(800 * US, 2)), ["short", "", ""]);
    assert!(doubled.add_rerun(&run(MS, 2)));
    assert_eq!(judged(&old, &doubled), ["short", "", ""]);
}

#[test]
fn short_kernels_total_fails_only_if_it_matters_to_the_loop() {
    let compared = |host_ns| judged(&run(100 * US, [MS, host_ns], 1), &run(100 * US, [1300 * US, host_ns], 1));
    assert_eq!(compared(9 * MS), ["", "", "long, Typical kernel time"]);
    assert_eq!(compared(MS), ["long, Typical kernel time", "", ""]);
}

#[test]
fn on_several_cores_one_run_cannot_convict_a_kernel_of_a_fifth() {
    let compared = |long_ms, cores| judged(&run(US, [10 * MS, 0], cores), &run(US, [long_ms * MS, 0], cores));
    assert_eq!(compared(12, 2), ["", "long, Typical kernel time", ""]);
    assert_eq!([compared(12, 1), compared(13, 2)], [["long, Typical kernel time", "", ""]; 2]);
}

#[test]
fn kernels_with_the_same_work_excuse_their_own_time_on_several_cores_but_not_the_hosts() {
    let run = |ms: [u64; 2], cores| run_with(|_| 64, US, ms.map(|ms| ms * MS), cores);
    let failed = |new: &Measured, cores| {
        let comparison = Comparison::of(&run([10, 1], cores), new);
        let gate = comparison.gate_with(0.1, &[Criterion::Iteration]);
        let has_note = comparison.notes.iter().any(|note| note.contains("--new-rerun"));
        (Vec::from_iter(gate.regressions.into_iter().map(|it| it.name)).join(", "), gate.reruns_needed, has_note)
    };
    let (all, mut slower) = ((String::from("Iteration, long, Typical kernel time"), None, false), run([15, 1], 2));
    assert_eq!(failed(&slower, 2), (String::new(), Some(1), true));
    assert_eq!([failed(&run([15, 1], 1), 1), failed(&run([30, 1], 2), 2)], [all.clone(), all.clone()]);
    assert_eq!([[15, 4], [10, 4], [8, 5]].map(|ms| failed(&run(ms, 2), 2).0), ["Iteration"; 3]);
    assert!(slower.add_rerun(&run([15, 1], 2)));
    assert_eq!(failed(&slower, 2), all);
}

#[test]
fn a_short_kernel_with_the_same_work_must_take_four_times_as_long() {
    let run = |short_ns| run_with(|_| 64, short_ns, [7 * MS, 0], 2);
    let compared = |short_ns| judged(&run(500 * US), &run(short_ns))[0].clone();
    assert_eq!([1300 * US, 2100 * US].map(compared), ["", "short"]);
}

#[test]
fn a_few_more_transfers_that_take_no_time_are_negligible_and_larger_or_many_more_are_not() {
    let run = |uploads: u64, bytes: u64| {
        let mut it = Simulation::on(Device::Cpu);
        (0..uploads).for_each(|_| _ = it.transfer(Function::clEnqueueWriteBuffer, 0x1000, bytes, true));
        for _ in 0..100 {
            it.launch(FULL, 10 * MS);
            it.finish();
        }
        let outcome = it.end();
        Measured::of(String::new(), &Trace::open(outcome.folder.path()).unwrap(), &|_| {})
    };
    let old = run(2, 4096);
    assert_eq!(judged(&old, &run(3, 4096)), ["", "", "Transferred"]);
    for new in [run(2, 8192), run(12, 4096), run(3, 1 << 30)] {
        assert_eq!(judged(&old, &new), ["Transferred", "", ""]);
    }
}
