//! `record --capture`: what is kept, and that a replay of it does what the program's launch did.

use std::fs;

use serde_json::Value;

use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program};

pub fn capture<'a>(lab: &'a Lab, options: &[&str], case: &str) -> Recorded<'a> {
    lab.record_unnoticed_with(options, &[program("captures"), case])
}

#[track_caller]
pub fn replay(lab: &Lab, options: &[&str]) -> Value {
    let output = lab.clscope(&[&["replay", TRACE, "--json", "--repeats", "3"], options].concat());
    assert_eq!(output.status, 0, "{output:?}");
    output.json()
}

fn kept(lab: &Lab) -> Vec<u64> {
    replay(lab, &["--list"])["captures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|capture| number(&capture["dispatch"]))
        .collect()
}

#[track_caller]
pub fn assert_replay_does_as_the_program(lab: &Lab, options: &[&str]) {
    let outcome = replay(lab, &[&["--kernel", "subject", "--save-output", "replayed"], options].concat());
    assert_eq!(outcome["output_matches"], true, "{outcome}");
    assert!(number(&outcome["median_ns"]) > 0 && number(&outcome["original_ns"]) > 0, "{outcome}");
    assert!(fs::exists(lab.path("expected-0.bin")).unwrap());
    for argument in 0..4 {
        if let Ok(expected) = fs::read(lab.path(&format!("expected-{argument}.bin"))) {
            assert!(
                fs::read(lab.path(&format!("replayed/argument-{argument}.bin"))).unwrap() == expected,
                "argument {argument}"
            );
        }
    }
}

#[test]
fn a_large_buffer_is_copied_again_only_once_its_last_copy_is_stored() {
    for (lab, dispatch) in [(Lab::new(), 1), (Lab::new().set("AGAIN", "1"), 11)] {
        let run = lab.record_with(&["--capture", "add"], &[program("pacing"), "large_backlog"]);
        assert_eq!((kept(&lab), run.alarms()), (vec![dispatch], vec![]));
    }
}

macro_rules! faithful {
    ($($case:ident),*) => {
        mod a_replay_does_as_the_program_with {
            use super::*;
            $(
                #[test]
                fn $case() {
                    let lab = Lab::new();
                    let recorded = supported!(capture(&lab, &["--capture", "subject"], stringify!($case)));
                    assert_eq!((recorded.output.status, recorded.alarms()), (0, vec![]), "{:?}", recorded.output);
                    assert_replay_does_as_the_program(&lab, &[]);
                }
            )*
        }
    };
}

faithful!(
    arguments,
    drivers_choice,
    task,
    aliased,
    sub_buffers,
    hidden,
    images,
    other_images,
    gated,
    out_of_order,
    gated_earlier,
    svm,
    usm,
    usm_in_struct,
    linked,
    from_binary
);

#[test]
fn the_copies_are_in_no_total_and_the_data_is_announced() {
    let lab = Lab::new();
    let totals = |recorded: &Recorded<'_>| ["calls", "commands", "dispatches"].map(|name| recorded.total(name));
    let plain = totals(&capture(&lab, &[], "twenty"));
    let recorded = capture(&lab, &["--capture", "sub*"], "twenty");
    assert_eq!(totals(&recorded), plain);
    // The latest of each shape: an output each, and the one input.
    recorded.assert_problem("captured-data", &["49.2 kB of the program's own data, in 2 captures"]);
    assert_eq!((kept(&lab), lab.trace_files(".capture").len()), (vec![8, 21], 3));
}

#[test]
fn the_shape_with_most_time_is_replayed_by_default() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "long_then_short");
    assert_eq!(kept(&lab), [1, 2]);
    assert_eq!(replay(&lab, &[])["dispatch"], 1);
}

#[test]
fn dispatches_can_be_picked_by_number() {
    let lab = Lab::new();
    let recorded = capture(&lab, &["--capture", "subject:3,19-20,99"], "twenty");
    recorded.assert_problem("not-captured", &["Dispatch 99 of subject"]);
    assert_eq!(kept(&lab), [3, 19, 20]);
    assert_replay_does_as_the_program(&lab, &["--dispatch", "20"]);

    let absent = lab.clscope(&["replay", TRACE, "--dispatch", "4"]);
    assert_eq!(absent.status, 2);
    assert_contains(&absent.stderr, &["That dispatch was not captured", "captured: subject, dispatch 19"]);
}

#[test]
fn the_budget_holds() {
    let lab = Lab::new();
    // Room for one capture. A later one replaces it, unless it is still on its way from the device.
    capture(&lab, &["--capture", "subject", "--capture-budget", "40kB"], "twenty");
    assert_eq!((kept(&lab).len(), lab.trace_files(".capture").len()), (1, 2));

    let recorded = capture(&lab, &["--capture", "subject", "--capture-budget", "20kB"], "twenty");
    recorded.assert_problem("capture-too-large", &["32,768 bytes", "--capture-budget"]);
    assert_eq!(lab.trace_files(".capture").len(), 0);
    assert_contains(&lab.clscope(&["replay", TRACE]).stderr, &["No dispatch was captured", "do not fit"]);
}

#[test]
fn pointers_in_shared_memory_are_refused() {
    let lab = Lab::new();
    supported!(capture(&lab, &["--capture", "subject"], "svm_graph"))
        .assert_problem("capture-unsupported", &["may follow pointers"]);
}

#[test]
fn usm_that_holds_a_pointer_is_refused_with_its_place() {
    let lab = Lab::new();
    supported!(capture(&lab, &["--capture", "subject"], "usm_graph"))
        .assert_problem("capture-unsupported", &["the memory of argument 1 has an allocation's address at byte 16"]);
}

#[test]
fn a_pipe_is_refused() {
    let lab = Lab::new();
    supported!(capture(&lab, &["--capture", "subject"], "piped"))
        .assert_problem("capture-unsupported", &["argument 0 is a pipe"]);
}

#[test]
fn a_launch_that_never_runs_has_no_capture() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subject"], "never_finished").assert_problem("capture-failed", &["ended before"]);
}

#[test]
fn a_kernel_that_never_ran_is_named_with_those_that_did() {
    let lab = Lab::new();
    capture(&lab, &["--capture", "subjcet"], "task")
        .assert_problem("not-captured", &["\"subjcet\"", "include subject"]);
}

#[test]
fn headers_travel_with_the_trace() {
    let source = "#include \"outer.h\"\n__kernel void subject(__global int *out, __global int *in) { out[get_global_id(0)] += STEP; }";
    let lab = Lab::new().set("SOURCE", source).set("OPTIONS", "-I cl");
    lab.write("cl/outer.h", "#include \"deep/inner.h\"\n");
    lab.write("cl/deep/inner.h", "#define STEP 11\n");
    capture(&lab, &["--capture", "subject:20"], "twenty");

    // An edit is built with the headers as they are now.
    lab.write("cl/deep/inner.h", "#define STEP 12\n");
    let edited = replay(&lab, &["--source", &lab.write("same.cl", source)]);
    assert_eq!(edited["differences"][0]["largest_difference"], 1.0, "{edited}");
    fs::remove_dir_all(lab.path("cl")).unwrap();
    assert_replay_does_as_the_program(&lab, &[]);
}

#[test]
fn the_time_that_capturing_takes_is_not_blamed_on_the_program() {
    let (lab, source) = (Lab::new(), crate::support::tools::in_repository("tests/programs/known-split.cl"));
    let command = [program("lines"), &source, "split", "4194304", "0", "0", "2"];
    let recorded = lab.record_with(&["--capture", "split"], &command);
    // The last capture is stored after the wait for it, and so in the gap before the result is read.
    let mut gaps = recorded.report["idle"]["longest"].as_array().unwrap().iter();
    let last = gaps.find(|gap| gap["ended_by"]["call"] == "clEnqueueReadBuffer");
    assert!(last.is_some_and(|gap| gap["parts"]["capture_ns"].as_u64() > Some(0)), "{:#}", recorded.report["idle"]);
}
