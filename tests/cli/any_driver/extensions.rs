use crate::support::{Lab, program};

#[test]
fn command_buffers_are_timed_as_a_whole() {
    let lab = Lab::new();
    let run = supported!(lab.record_unnoticed(&[program("extensions"), "command_buffer"]));
    assert_eq!((&*run.output.stdout, run.total("commands"), run.total("untimed")), ("3\n", 4, 0));
    assert_eq!(run.calls(&["--name", "clCommandNDRangeKernelKHR"])[0]["args"]["global_work_size"][0], 64);
    run.assert_problem("command-buffers", &["3 of 4 commands"]);
}

#[test]
fn unified_shared_memory_is_recorded() {
    let lab = Lab::new();
    let run = supported!(lab.record_unnoticed(&[program("extensions"), "unified_memory"]));
    run.assert_dispatches(1);
    assert_eq!((&*run.output.stdout, run.count("clDeviceMemAllocINTEL")), ("42\n", 1));
    assert_eq!(run.rows("transfers").iter().filter(|row| row["bytes"] == 256).count(), 2);
}

#[test]
fn a_queue_made_by_the_khr_function_is_timed() {
    let lab = Lab::new();
    let run = supported!(lab.record_unnoticed(&[program("extensions"), "queue_with_properties"]));
    run.assert_dispatches(1);
    assert_eq!(run.count("clCreateCommandQueueWithPropertiesKHR") + run.count("clCreateCommandQueueWithProperties"), 1);
}

#[test]
fn the_khr_function_for_il_is_recorded() {
    let lab = Lab::new();
    let run = supported!(lab.record_unnoticed(&[program("extensions"), "program_with_il"]));
    assert_eq!(run.calls(&["--name", "clCreateProgramWithIL*", "--failed"]).len(), 1);
}
