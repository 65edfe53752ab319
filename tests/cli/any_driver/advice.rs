//! What only a real run can show of advice: that the agent records what the rules need. The rules themselves, with
//! their savings, are tested on simulated programs in `crates/analysis/tests/simulated`.

use serde_json::Value;

use crate::support::{Lab, Recorded, program};

pub fn rules<'a>(run: &'a Recorded<'_>) -> Vec<&'a str> {
    run.rows("advice").iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}

/// Records a case of `advice.c` and its fixed version, once each, and returns the finding that only the first has.
/// It suits only rules whose verdict the scheduler cannot change.
#[track_caller]
pub fn found_until_fixed<'a>(case: &str, rule: &str, record: impl Fn(&[&str]) -> Recorded<'a>) -> Value {
    let [faulty, fixed] = ["faulty", "fixed"].map(|version| record(&[program("advice"), case, version]));
    assert_eq!((faulty.output.status, fixed.output.status), (0, 0), "{:?}\n{:?}", faulty.output, fixed.output);
    assert!(!rules(&fixed).contains(&rule), "{:#}", fixed.report["advice"]);
    let finding = faulty.rows("advice").iter().find(|finding| finding["rule"] == rule);
    let finding = finding.unwrap_or_else(|| panic!("no {rule} in {:#}", faulty.report["advice"]));
    assert!(finding["evidence"][0].is_object() && finding["fix"] != "", "{finding}");
    finding.clone()
}

#[track_caller]
fn finding(case: &str, rule: &str) -> Value {
    let lab = Lab::new();
    found_until_fixed(case, rule, |command| lab.record(command))
}

#[test]
fn a_well_written_program_gets_no_advice() {
    let lab = Lab::new();
    let run = lab.record(&[program("advice"), "well_written", "fixed"]);
    run.assert_dispatches(51);
    // A busy machine makes any build slow.
    assert!(rules(&run).iter().all(|&rule| rule == "compile-time"), "{:#}", run.report["advice"]);
}

#[test]
fn a_failed_call_names_its_line_and_a_probe_is_no_failure() {
    let lab = Lab::new();
    let found = found_until_fixed("failed_call", "failed-call", |command| lab.record_with(&["--call-sites"], command));
    assert_eq!(found["message"], "clSetKernelArg failed with CL_INVALID_ARG_INDEX.");
    assert_eq!([&found["place"]["call"], &found["place"]["site"]["function"]], ["clSetKernelArg", "failed_call"]);
}

#[test]
fn repeated_build() {
    assert_eq!(finding("repeated_build", "repeated-build")["count"], 6);
}

#[test]
fn unused_build() {
    assert_eq!(
        finding("unused_build", "unused-build")["message"],
        "No kernel ran from 3 of the 5 programs that were built."
    );
}

#[test]
fn uploads_of_the_same_bytes_are_suspected_and_then_shown_by_their_hashes() {
    let lab = Lab::new();
    let plain = lab.record(&[program("advice"), "redundant_transfer", "faulty"]);
    plain.assert_problem("uploads-may-repeat", &["29 uploads", "--hash-transfers"]);
    assert!(!rules(&plain).contains(&"redundant-transfer"));

    let record = |command: &[&str]| lab.record_unnoticed_with(&["--hash-transfers"], command);
    let found = found_until_fixed("redundant_transfer", "redundant-transfer", record);
    assert_eq!((&found["count"], &found["place"]["site"]["function"]), (&29.into(), &"upload_each_round".into()));
    for version in ["faulty", "fixed"] {
        let needed = record(&[program("advice"), "needed_upload", version]);
        assert!(!rules(&needed).contains(&"redundant-transfer") && needed.problem("uploads-may-repeat").is_none());
    }
}

#[test]
fn an_upload_that_is_overwritten_unused_needs_no_hash() {
    assert_eq!(finding("unused_upload", "redundant-transfer")["count"], 30);
}

#[test]
fn leak() {
    assert_eq!(finding("leak", "leak")["message"], "Never released: 3 buffers, 3 events.");
}

#[test]
fn deprecated_call() {
    assert_eq!(finding("deprecated_call", "deprecated-call")["fix"], "Use clEnqueueBarrierWithWaitList.");
}

/// Rules that rest on what a GPU's driver says of its kernels, and on the times of its bus.
mod on_a_gpu {
    use super::*;

    macro_rules! cases {
        ($($case:ident $rule:literal,)*) => {$(
            #[test]
            fn $case() {
                if Lab::new().record(&[program("launches"), "1"]).report["devices"][0]["unified_memory"] != false {
                    skip!("it needs a GPU with its own memory");
                }
                finding(stringify!($case), $rule);
            }
        )*};
    }

    cases! {
        pinned_memory "pinned-memory",
        transfer_overlap "transfer-overlap",
        low_occupancy "low-occupancy",
        spills "spills",
    }
}
