//! The slowdown that a calibration prices.

use std::fs;

use clscope_analysis::Report;
use clscope_format::api::Function::clEnqueueReadBuffer;
use clscope_format::layout;
use clscope_model::Trace;
use serde_json::json;

use crate::simulation::{Device, FULL, PAGEABLE, Simulation, US};

#[test]
fn a_wait_that_recording_hides_in_some_steps_is_not_taken_for_its_cost() {
    let mut it = Simulation::on(Device::Cpu);
    for step in 0..1001 {
        it.launch(FULL, if step % 5 == 0 { 450 * US } else { 5 * US });
        it.work(500 * US);
        it.transfer(clEnqueueReadBuffer, PAGEABLE, 4, true);
    }
    let outcome = it.end();
    let open = || Trace::open(outcome.folder.path()).unwrap();
    let prices = json!({ "enqueue_ns": 0, "enqueue_with_event_ns": 0, "reading_ns": 150 * US });
    let calibration = json!([{ "device": "ideal", "prices": prices }]).to_string();
    fs::write(open().launchers[0].folder.join(layout::CALIBRATION), calibration).unwrap();
    // Alone, four steps in five take 200 µs and the fifth 450. The host's time alone would give 2.5.
    let slowdown = Report::of(&open(), &|_| {}).overhead.unwrap().slowdown.unwrap();
    assert!((slowdown - 2.0).abs() < 0.06, "{slowdown}");
}
