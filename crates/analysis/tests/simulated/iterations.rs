//! Finding the loop, and what the report says of it.

use clscope_analysis::Report;
use clscope_format::api::Function::*;
use clscope_model::{Trace, Window};
use serde_json::{Value, json};

use crate::simulation::{Device, FULL, MS, PAGEABLE, Shape, Simulation, US};

/// The report's `iterations`, for a program that has three kernels.
fn iterations_of(program: impl FnOnce(&mut Simulation, [u64; 3])) -> Value {
    let mut simulation = Simulation::on(Device::Cpu);
    let kernels = ["a", "b", "c"].map(|name| {
        simulation.build(name, 0);
        simulation.kernel
    });
    program(&mut simulation, kernels);
    simulation.end().report["iterations"].take()
}

fn launch(simulation: &mut Simulation, kernel: u64, ns: u64) {
    simulation.kernel = kernel;
    simulation.launch(FULL, ns);
}

#[test]
fn a_step_is_divided_up_and_start_up_is_set_apart() {
    let found = iterations_of(|it, [a, b, c]| {
        launch(it, c, 50 * MS);
        it.finish();
        for _ in 0..100 {
            [(a, 3 * MS), (b, MS), (b, MS)].into_iter().for_each(|(kernel, ns)| launch(it, kernel, ns));
            it.transfer(clEnqueueReadBuffer, PAGEABLE, 2_000_000, true);
            it.work(4 * MS);
        }
    });
    let times = ["count", "start_ns", "median_ns", "p95_ns", "outlier_count"].map(|key| &found[key]);
    assert_eq!(times, [100, 50 * MS, 10 * MS, 10 * MS, 0]);
    assert_eq!(["kernels_ns", "transfers_ns", "idle_ns"].map(|key| &found["typical"][key]), [5 * MS, MS, 4 * MS]);
    assert_eq!(found["commands"][1], json!({ "name": "b", "is_kernel": true, "count": 2, "total_ns": 2 * MS }));
}

#[test]
fn steps_that_do_something_extra_are_outliers_with_their_cause() {
    let found = iterations_of(|it, [a, b, c]| {
        for step in 1..=200 {
            launch(it, a, MS);
            launch(it, b, if step == 77 { 21 * MS } else { MS });
            if step % 50 == 10 {
                launch(it, c, 5 * MS);
            }
            it.finish();
            it.work(if step == 133 { 9 * MS } else { 0 });
        }
    });
    assert_eq!(["count", "median_ns", "outlier_count"].map(|key| &found[key]), [200, 2 * MS, 6]);
    let cause = |at: usize| json!([found["outliers"][at]["number"], found["outliers"][at]["differences"]]);
    assert_eq!(cause(0), json!([77, [{ "kind": "slower-commands", "name": "b", "count": 0, "extra_ns": 20 * MS }]]));
    assert_eq!(cause(1), json!([133, [{ "kind": "host", "name": null, "count": 0, "extra_ns": 9 * MS }]]));
    assert_eq!(cause(2)[1], json!([{ "kind": "extra-commands", "name": "c", "count": 1, "extra_ns": 5 * MS }]));
}

#[test]
fn queues_may_interleave_in_any_order() {
    let found = iterations_of(|it, [a, b, c]| {
        let queues = [it.queue, it.create_queue(0)];
        for step in 0..300_usize {
            let mut order = [(0, a), (0, b), (1, c)];
            order[step.count_ones() as usize % 3..].rotate_right(1);
            for (queue, kernel) in order {
                it.queue = queues[queue];
                launch(it, kernel, 100 * US);
                it.finish();
            }
        }
    });
    assert_eq!([&found["count"], &found["median_ns"]], [300, 300 * US]);
}

#[test]
fn a_host_that_runs_ahead_is_measured_on_the_device() {
    let found =
        iterations_of(|it, [a, b, _]| (0..500).for_each(|_| [a, b].into_iter().for_each(|k| launch(it, k, MS))));
    assert_eq!([&found["count"], &found["median_ns"]], [500, 2 * MS]);
}

#[test]
fn the_steady_state_begins_when_the_device_has_done_what_came_before() {
    for (start_up_ns, first_ns, warm_up) in [(300 * MS, MS, 0), (0, 301 * MS, 1)] {
        let found = iterations_of(|it, [a, b, _]| {
            launch(it, b, start_up_ns);
            (0..50).for_each(|step| launch(it, a, if step == 0 { first_ns } else { MS }));
        });
        let times = ["warm_up", "steady_from_ns", "end_ns"].map(|key| &found[key]);
        assert_eq!(times, [warm_up, (300 + warm_up) * MS, 350 * MS]);
    }
}

#[test]
fn an_inner_loop_of_reads_is_not_the_step() {
    let found = iterations_of(|it, [a, ..]| {
        for _ in 0..20 {
            launch(it, a, MS);
            (0..100).for_each(|_| _ = it.transfer(clEnqueueReadBuffer, PAGEABLE, 4, true));
        }
    });
    assert_eq!(found["count"], 20);
}

#[test]
fn slow_first_steps_are_warm_up() {
    let found = iterations_of(|it, [a, ..]| {
        for step in 0..50 {
            launch(it, a, if step < 2 { 100 * MS } else { MS });
            it.finish();
        }
    });
    let times = ["count", "warm_up", "steady_from_ns", "p95_ns", "outlier_count"].map(|key| &found[key]);
    assert_eq!(times, [50, 2, 200 * MS, MS, 0]);
}

#[test]
fn the_steady_state_alone_has_the_same_iterations() {
    let mut it = Simulation::on(Device::Cpu);
    it.build("shrinking", 0);
    for left in (1..=30).rev() {
        (0..4).for_each(|_| _ = it.transfer(clEnqueueWriteBuffer, PAGEABLE, 16_000, true));
        it.launch(FULL, left * left * US);
        (0..2).for_each(|_| _ = it.transfer(clEnqueueReadBuffer, PAGEABLE, 16_000, true));
    }
    let outcome = it.end();
    let mut trace = Trace::open(outcome.folder.path()).unwrap();
    let whole = Report::of(&trace, &|_| {}).iterations.unwrap();
    let window =
        Window { times: whole.steady_from_ns..whole.end_ns, calls: whole.steady_calls.clone(), is_steady: true };
    trace.limit_to_part(None, Some(window), &|_| {}).unwrap();
    let part = Report::of(&trace, &|_| {}).iterations.unwrap();
    assert!(whole.warm_up > 0);
    assert_eq!([part.count, part.warm_up, part.median_ns], [whole.steady_count(), 0, whole.median_ns]);
}

#[test]
fn a_loop_has_its_share_of_the_kernels_time_whatever_comes_before_and_after() {
    for (before, after, share) in [(0, 0, 1.0), (40, 0, 0.6), (0, 40, 0.6), (20, 40, 0.5)] {
        let found = iterations_of(|it, kernels| {
            for (kernel, steps) in kernels.into_iter().zip([before, 60, after]) {
                for _ in 0..steps {
                    launch(it, kernel, MS);
                    it.finish();
                }
            }
        });
        assert_eq!([&found["count"], &found["kernel_share"]], [&json!(60), &json!(share)]);
    }
}

#[test]
fn a_program_with_no_loop_has_no_iterations() {
    assert_eq!(iterations_of(|it, kernels| kernels.into_iter().for_each(|kernel| launch(it, kernel, MS))), Value::Null);
}

#[test]
fn the_uploads_of_a_program_with_no_loop_are_not_one() {
    for (uploads, phases) in [(3, 1), (9, 1), (3, 2), (9, 2)] {
        let found = iterations_of(|it, kernels| {
            for &kernel in &kernels[..phases] {
                (0..uploads).for_each(|_| _ = it.transfer(clEnqueueWriteBuffer, PAGEABLE, 4_000_000, true));
                launch(it, kernel, 10 * US);
                it.transfer(clEnqueueReadBuffer, PAGEABLE, 4, true);
            }
        });
        assert_eq!(found, Value::Null, "{phases} times {uploads} uploads");
    }
}

#[test]
fn transfers_are_the_loop_of_a_program_that_does_little_else() {
    let found = iterations_of(|it, [a, ..]| {
        launch(it, a, 10 * US);
        (0..200).for_each(|_| _ = it.transfer(clEnqueueReadBuffer, PAGEABLE, 4_000_000, true));
    });
    assert_eq!(found["count"], 200);
}

#[test]
fn a_kernel_that_shrinks_between_transfers_of_one_size_is_the_step() {
    let found = iterations_of(|it, [a, b, c]| {
        for (kernel, items) in [(a, 1 << 16)].into_iter().chain((8..17).map(|at| (b, 1 << at))).chain([(c, 256)]) {
            it.transfer(clEnqueueWriteBuffer, PAGEABLE, 4_000_000, true);
            it.kernel = kernel;
            it.launch(Shape { items, ..FULL }, if kernel == b { MS } else { 100 * MS });
            it.transfer(clEnqueueReadBuffer, PAGEABLE, 4_000_000, true);
        }
        it.transfer(clEnqueueWriteBuffer, PAGEABLE, 4, true);
    });
    assert_eq!([&found["count"], &found["commands"][0]["count"]], [9, 1]);
}

#[test]
fn a_size_that_comes_back_now_and_then_does_not_mark_the_step() {
    let found = iterations_of(|it, [a, b, _]| {
        for step in 0..400 {
            let rows = if [0, 7, 390].contains(&step) { 100 } else { 1 + step / 80 };
            launch(it, a, MS);
            it.kernel = b;
            it.launch(Shape { items: rows * 256, ..FULL }, MS);
            it.transfer(clEnqueueReadBuffer, PAGEABLE, rows * 4096, true);
        }
    });
    assert_eq!(found["count"], 400);
}

#[test]
fn sizes_that_come_round_in_order_mark_the_step() {
    let found = iterations_of(|it, [a, b, _]| {
        for level in (0..20).flat_map(|_| 8..14) {
            it.kernel = a;
            it.launch(Shape { items: 1 << level, ..FULL }, MS);
            launch(it, b, MS);
        }
    });
    assert_eq!(found["count"], 20);
}

#[test]
fn a_closing_evaluation_that_shares_commands_with_the_step_is_no_step() {
    let found = iterations_of(|it, [a, b, c]| {
        for _ in 0..50 {
            it.transfer(clEnqueueWriteBuffer, PAGEABLE, 4, true);
            [a, b, c].into_iter().for_each(|kernel| launch(it, kernel, MS));
        }
        [a, b].into_iter().for_each(|kernel| launch(it, kernel, MS));
    });
    assert_eq!(found["count"], 50);
}

#[test]
fn a_step_that_begins_with_its_uploads_is_counted_to_the_last() {
    let found = iterations_of(|it, [a, ..]| {
        for _ in 0..9 {
            (0..4).for_each(|_| _ = it.transfer(clEnqueueWriteBuffer, PAGEABLE, 16_000, true));
            launch(it, a, MS);
            (0..2).for_each(|_| _ = it.transfer(clEnqueueReadBuffer, PAGEABLE, 16_000, true));
        }
    });
    assert_eq!(found["count"], 9);
}
