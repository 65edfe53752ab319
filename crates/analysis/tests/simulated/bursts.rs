//! What the report makes of a run that `--overhead` timed only in part.

use clscope_format::api::Function::clEnqueueReadBuffer;
use serde_json::Value;

use crate::simulation::{Device, FULL, MS, PAGEABLE, Shape, Simulation, US};

/// The report on a loop of which `is_timed` picks the steps that were timed.
fn report_of(steps: u64, is_timed: impl Fn(u64) -> bool, step: impl Fn(&mut Simulation, u64)) -> Value {
    let mut it = Simulation::on(Device::Cpu);
    it.build("step", 0);
    for number in 0..steps {
        it.is_resting = !is_timed(number);
        step(&mut it, number);
    }
    it.is_resting = false;
    it.transfer(clEnqueueReadBuffer, PAGEABLE, 4, true);
    it.end().report
}

#[track_caller]
fn assert_near(found: &Value, true_ns: u64) {
    assert!(found.as_u64().is_some_and(|ns| ns.abs_diff(true_ns) <= true_ns / 50), "{found}, not {true_ns}");
}

#[test]
fn the_step_of_a_host_that_runs_ahead_is_the_devices() {
    for (steps, waits_every) in [(20, 1000), (50, 1000), (900, 1000), (900, 40)] {
        let step = |it: &mut Simulation, number| {
            it.launch(FULL, MS);
            it.work(2 * US);
            if number % waits_every == waits_every - 1 {
                it.finish();
            }
        };
        let iterations = &report_of(steps, |number| number < 10, step)["iterations"];
        assert_eq!(iterations["count"], steps);
        assert_near(&iterations["median_ns"], MS);
        assert_eq!(iterations["p95_ns"], Value::Null, "steps that share a mean have no spread");
        assert_near(&iterations["end_ns"], steps * MS);
    }
}

#[test]
fn untimed_launches_of_other_sizes_are_estimated_by_their_size() {
    let ns = |number| 100 * US + (300 - number) * 10 * US;
    let step = |it: &mut Simulation, number| {
        it.launch(Shape { items: (300 - number) * 256, ..FULL }, ns(number));
        it.finish();
    };
    for bursts in [[0..100, 100..200], [0..20, 40..60]] {
        let report = report_of(300, |number| bursts.iter().any(|burst| burst.contains(&number)), step);
        assert_near(&report["kernels"][0]["total_ns"], (0..300).map(ns).sum());
    }
}

#[test]
fn a_size_that_was_never_timed_widens_the_error() {
    let rows = |number| if number < 200 { 1 } else { 3 };
    let report = report_of(
        300,
        |number| number < 200,
        |it, number| {
            it.launch(Shape { items: rows(number) * 256, ..FULL }, rows(number) * MS);
            it.finish();
        },
    );
    let [total_ns, error_ns] = ["total_ns", "error_ns"].map(|key| report["kernels"][0][key].as_u64().unwrap());
    assert!(total_ns.abs_diff(500 * MS) <= error_ns, "{total_ns} ± {error_ns}");
}

#[test]
fn one_late_burst_that_differs_from_the_first_widens_the_error() {
    let ns = |number| (1000 - number) * US;
    // With no waits, the first burst's times come last in the log. With many, most of a burst's calls are no launches.
    for waits in [0, 60] {
        let step = |it: &mut Simulation, number| {
            it.launch(FULL, ns(number));
            (0..if it.is_resting { waits.min(1) } else { waits }).for_each(|_| it.finish());
        };
        let report = report_of(900, |number| number < 20 || (840..870).contains(&number), step);
        let [total_ns, error_ns] = ["total_ns", "error_ns"].map(|key| report["kernels"][0][key].as_u64().unwrap());
        assert!(total_ns.abs_diff((0..900).map(ns).sum()) <= error_ns, "{total_ns} ± {error_ns}");
    }
}

#[test]
fn steps_that_shrink_are_not_taken_for_the_cost_of_timing() {
    for (kernel_ns, host_ns) in [(5 * MS, 0), (380 * US, 0), (300 * US, 5 * MS)] {
        let step = |it: &mut Simulation, number| {
            it.launch(FULL, if number < 160 { kernel_ns } else { 300 * US });
            it.finish();
            it.work(if number < 160 { host_ns } else { 0 });
        };
        let report = report_of(200, |number| number < 160, step);
        ["median_ns", "p95_ns"]
            .into_iter()
            .for_each(|key| assert_near(&report["iterations"][key], kernel_ns + host_ns));
        assert!(report["overhead"]["slowdown"].as_f64().unwrap() < 1.01, "{}", report["overhead"]);
    }
}

#[test]
fn a_kernel_that_works_in_some_steps_has_its_mean_in_the_step_whichever_steps_the_bursts_meet() {
    for met in 0..4 {
        let mut it = Simulation::on(Device::Cpu);
        it.build("step", 0);
        for step in 0..1200 {
            let (is_in_burst, is_in_streak) = (step < 4 || step % 120 == met, (60..72).contains(&(step % 120)));
            it.is_resting = !is_in_burst && !is_in_streak;
            it.launch(FULL, if step % 4 == 0 { 45 * US } else { 5 * US });
            it.is_resting = !is_in_burst;
            (0..9).for_each(|_| _ = it.transfer(clEnqueueReadBuffer, PAGEABLE, 4, true));
            it.work(100 * US);
        }
        let iterations = &it.end().report["iterations"];
        let row = iterations["commands"].as_array().unwrap().iter().find(|row| row["is_kernel"] == true).unwrap();
        assert!(row["total_ns"].as_u64().unwrap().abs_diff(15 * US) < US, "{met}: {iterations}");
    }
}
