//! What a report says that recording cost.

use crate::faulty_drivers::record_with;
use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program};

fn cost(run: &Recorded<'_>, part: &str) -> u64 {
    number(&run.report["overhead"][part])
}

#[test]
fn only_the_events_that_we_asked_for_are_charged() {
    // Of twelve commands, the program can ask for the events of ten.
    for (events, ours) in [("none", 12), ("own", 2)] {
        let lab = Lab::new();
        let run = record_with(&lab, "gpu", &[], &[program("cycle"), "10", events]);
        let parts = [run.total("calls") * 50, 12 * 400 + ours * 100, 0];
        assert_eq!(["calls_ns", "timing_ns", "capture_ns"].map(|part| cost(&run, part)), parts, "{events}");
        assert_eq!(
            (cost(&run, "total_ns") - cost(&run, "stacks_ns"), run.problem("overhead")),
            (parts.iter().sum(), None)
        );
        assert!(cost(&run, "stacks_ns") > 0);
        assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["clscope's own cost is estimated at"]);
    }
}

#[test]
fn capturing_is_counted() {
    let lab = Lab::new();
    let run = lab.record_with(&["--capture", "add"], &[program("launches"), "1"]);
    assert!(cost(&run, "capture_ns") > 0);
    assert_eq!(
        cost(&run, "total_ns"),
        ["calls_ns", "timing_ns", "capture_ns", "stacks_ns"].iter().map(|part| cost(&run, part)).sum::<u64>()
    );
}

#[test]
fn a_captured_launchs_own_wait_is_not_booked_to_clscope() {
    let lab = Lab::new();
    let run = lab.record_with(&["--capture", "add"], &[program("pacing"), "held_back_launch"]);
    for parts in [&run.report["idle"]["parts"], &run.report["critical_path"]["parts"]] {
        assert!((1..number(&parts["latency_ns"])).contains(&number(&parts["capture_ns"])), "{parts}");
    }
}

#[test]
fn where_events_are_expensive_timing_fewer_is_suggested() {
    let (lab, command) = (Lab::new(), [program("launches"), "50000", "finish"]);
    let run = record_with(&lab, "nvidia-platform", &[], &command);
    let timing_ns = cost(&run, "timing_ns");
    assert_eq!(timing_ns, 50_000 * 1800 + 49_999 * 8500);
    if timing_ns * 19 < number(&run.report["wall"]["total_ns"]) {
        skip!("this machine is so slow that the events would not matter");
    }
    run.assert_problem("overhead", &["Recording made the steady state", "--overhead 10"]);

    let lab = Lab::new();
    let run = record_with(&lab, "nvidia-platform", &["--time-every", "32"], &command);
    assert!(
        cost(&run, "timing_ns") < timing_ns / 25 && cost(&run, "added_ns") < timing_ns / 10,
        "{}",
        run.report["overhead"]
    );
}
