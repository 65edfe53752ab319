use crate::support::{Lab, Recorded, program};

fn record<'a>(lab: &'a Lab, case: &str) -> Recorded<'a> {
    lab.record_unnoticed(&[program("mistakes"), case])
}

#[test]
fn bad_pointers_end_as_they_would_alone() {
    let lab = Lab::new();
    for case in ["null_source", "null_region", "null_extension_name", "null_outputs", "size_past_the_page"] {
        assert!(record(&lab, case).total("calls") > 0, "{case}");
    }
}

#[test]
fn a_failed_call_is_explained_by_its_arguments() {
    let lab = Lab::new();
    for (case, parts) in [
        ("unset_argument", ["CL_INVALID_KERNEL_ARGS", "argument 1 (step) of kernel add is not set"]),
        ("uneven_groups", ["local size 16 does not divide the global size 100 in dimension 1", "up to 112"]),
        ("huge_groups", ["groups of 1048576 work-items", "local_work_size=[1048576]"]),
        ("absent_device_type", ["no device of type CL_DEVICE_TYPE_ACCELERATOR", "exited with status 1"]),
        ("misspelt_kernel", ["no kernel named \"ad\"", "add, spin"]),
        ("read_past_the_end", ["offset 8 and size 256", "which has 256 bytes"]),
    ] {
        let run = record(&lab, case);
        // Some drivers allow uneven groups.
        if run.output.status != 0 || case != "uneven_groups" {
            assert_eq!(run.assert_problem("call-failed", &parts)["severity"], "error");
        }
    }
}

#[test]
fn a_failed_build_shows_the_log_against_the_source() {
    let lab = Lab::new();
    let run = lab.record(&[program("mistakes"), "syntax_error"]);
    run.assert_problem(
        "build-failed",
        &["line 3:14: error: use of undeclared", "    3 |     out[0] = undeclared_name;\n      |              ^"],
    );
    assert_eq!(run.alarms(), ["build-failed", "no-dispatches"]);
}

#[test]
fn a_program_that_probes_and_succeeds_gets_no_alarm() {
    let lab = Lab::new();
    let run = lab.record_with(&["--quiet"], &[program("mistakes"), "probes_and_succeeds"]);
    run.assert_dispatches(1);
    assert!(!run.output.stderr.contains("clscope"), "{:?}", run.output);
    assert!(run.rows("failed_calls").iter().any(|row| row["error"] == "CL_DEVICE_NOT_FOUND"));
}

#[test]
fn a_crash_names_the_call_in_progress_and_the_kernel_in_flight() {
    let lab = Lab::new();
    let run = supported!(record(&lab, "wild_kernel"));
    run.assert_problem(
        "crashed",
        &["SIGSEGV", "in progress: clFinish(command_queue=queue#1)", "in flight: kernel wild"],
    );
    assert!(run.calls(&["--name", "clFinish"])[0]["end_ns"].is_null());

    let script = format!("{} wild_kernel; exit $?", program("mistakes"));
    lab.record(&["sh", "-c", &script]).assert_problem("crashed", &["SIGSEGV", "kernel wild"]);
}
