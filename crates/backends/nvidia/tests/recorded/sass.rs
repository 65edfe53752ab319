use clscope_disassembly::Executions;
use clscope_model::profile::{Counted, InstructionClass, KernelLines, Line, MachineCode, Trips};

use crate::attribution::{evidence, with_attribution};
use crate::recorded;

const WORK_ITEMS: u64 = 1 << 22;

fn text(kernel: &str) -> String {
    String::from_utf8(recorded(&format!("{kernel}.sass"))).unwrap()
}

fn measured(kernel: &str) -> MachineCode {
    let evidence = evidence(kernel);
    with_attribution(kernel, |it| {
        it.measured_sass(kernel, &text(kernel), &evidence.samples, &evidence.counts, WORK_ITEMS)
    })
}

#[test]
fn the_instruction_that_has_the_samples_waits_for_both_loads() {
    let code = measured("stride");
    let hottest = code.instructions.iter().max_by_key(|instruction| instruction.samples).unwrap();
    let loads = code.instructions.iter().filter(|load| hottest.waits_for.contains(&load.address));
    let loads = Vec::from_iter(loads.map(|load| (load.line, load.class)));
    assert_eq!(loads, [15, 16].map(|line| (Some(line), Some(InstructionClass::Global))));
    assert_eq!((&*code.target, &*code.instructions.last().unwrap().text), ("sm_90", "EXIT"));
}

#[test]
fn the_estimate_for_unrolled_loops_is_near_what_the_gpu_counted() {
    let line = |line, trips: Option<u64>| {
        let loops = Vec::from_iter(trips.map(|trips| Trips {
            entries: WORK_ITEMS,
            iterations: trips * WORK_ITEMS,
            mean_trips: Some(trips as f64),
            max_trips: trips,
            divergence: None,
        }));
        let (executions, counted) = (Some(trips.unwrap_or(1) * WORK_ITEMS), Counted { loops, ..Counted::default() });
        Line { file: "known-split.cl".to_owned(), line, executions, counted, ..Line::default() }
    };
    let lines = vec![line(2, None), line(3, Some(6000)), line(4, Some(2000)), line(5, None)];
    let counts = Executions::Counted(&KernelLines { lines, ..KernelLines::default() }, WORK_ITEMS);
    let estimated =
        with_attribution("split", |it| it.sass("split", &text("split")).describe("split", it.files, counts));

    let unrolling = Vec::from_iter(estimated.loops.iter().map(|mix| (mix.first_line, mix.unrolled.unwrap())));
    assert_eq!(unrolling, [(3, 16), (3, 4), (3, 1), (4, 16), (4, 4), (4, 1)]);
    let runs = |code: MachineCode| code.instructions.into_iter().map(|instruction| instruction.executions.unwrap_or(0));
    let errors: u64 = runs(estimated).zip(runs(measured("split"))).map(|(guess, truth)| guess.abs_diff(truth)).sum();
    assert!(errors * 100 < runs(measured("split")).sum(), "{}", errors / WORK_ITEMS);
}
