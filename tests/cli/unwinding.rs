//! An exception or a cancellation passes through the agent as it would through the driver alone.

use crate::faulty_drivers::record_with;
use crate::support::{Lab, tools};

fn program() -> &'static str {
    tools::compile("programs/unwinding.cpp", "unwinding", &["-lOpenCL"]).unwrap()
}

#[test]
fn a_thread_can_be_cancelled_in_a_build_that_gets_line_tables() {
    let lab = Lab::new();
    let run = record_with(&lab, "cancellable-build", &["--lines"], &[program(), "cancelled_in_a_build"]);
    assert_eq!((run.output.status, &*run.output.stdout), (0, "cancelled: 1\n"));
}

#[test]
fn a_destructor_can_throw_from_the_release_of_an_event_that_the_agent_held() {
    let lab = Lab::new();
    let layer =
        format!("FAULT=event-keeps-buffer OPENCL_LAYERS={}:$OPENCL_LAYERS exec \"$@\"", tools::mock("layer", &[]));
    let run = lab.record(&["sh", "-c", &layer, "sh", program(), "throws_from_a_destructor"]);
    assert_eq!((run.output.status, &*run.output.stdout), (0, "caught 7\n1\n"));
    assert_eq!((run.count("clEnqueueReadBuffer"), run.total("untimed")), (1, 0));
}
