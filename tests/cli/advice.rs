//! The rules that only a GPU can break, with a layer playing one; and what the report does with findings.

use clscope_analysis::advice::Rule;
use serde_json::Value;

use crate::any_driver::advice::{assert_twins, rules};
use crate::faulty_drivers::record_with;
use crate::support::{Lab, TRACE, assert_contains, program};

#[track_caller]
fn finding(vendor: &str, case: &str, rule: &str) -> Value {
    let lab = Lab::new();
    assert_twins(case, rule, |command| record_with(&lab, vendor, &[], command))
}

#[test]
fn transfers_over_a_bus_could_be_pinned_or_overlap_kernels() {
    assert_eq!(finding("nvidia", "pinned_memory", "pinned-memory")["count"], 16);
    assert_eq!(finding("nvidia", "transfer_overlap", "transfer-overlap")["count"], 32);
}

#[test]
fn a_local_argument_can_hold_occupancy_down() {
    let found = finding("nvidia", "low_occupancy", "low-occupancy");
    assert_eq!(found["message"], "The occupancy of staged is held down by its local memory.");
    assert_eq!(found["evidence"][1]["share"], 7.0 / 64.0);
}

#[test]
fn private_arrays_in_memory_are_spills() {
    assert_eq!(finding("nvidia", "spills", "spills")["place"]["kernel"], "tabled");
}

#[test]
fn amds_flags_can_put_a_buffer_on_the_wrong_side_of_the_bus() {
    assert_eq!(finding("amd", "misplaced_buffer", "misplaced-buffer")["count"], 11);
    assert_eq!(finding("amd", "persistent_read", "misplaced-buffer")["place"]["call"], "clEnqueueMapBuffer");
}

#[test]
fn a_cpu_gets_none_of_that_advice() {
    let lab = Lab::new();
    for case in ["pinned_memory", "transfer_overlap", "low_occupancy", "spills", "misplaced_buffer"] {
        let run = lab.record(&[program("advice"), case, "faulty"]);
        assert!(!rules(&run).contains(&&*case.replace('_', "-")), "{case}");
    }
}

#[test]
fn small_groups_suit_a_program_with_its_own_vector_code_only_on_a_cpu() {
    let lab = Lab::new();
    assert!(!rules(&lab.record(&[program("advice"), "vectorised_by_hand", "faulty"])).contains(&"work-group-size"));
    assert_eq!(finding("amd", "vectorised_by_hand", "work-group-size")["evidence"][1]["share"], 1.0 / 64.0);
}

#[test]
fn advice_is_ranked_and_can_be_switched_off_by_rule() {
    let lab = Lab::new();
    let script = "for case in leak launch_bound repeated_build small_transfers; do $0 $case faulty; done";
    let run = lab.record(&["sh", "-c", script, program("advice")]);
    let savings: Vec<_> = run.rows("advice").iter().map(|finding| finding["saving_ns"].as_u64()).collect();
    assert!(savings[1].is_some() && savings.iter().rev().is_sorted(), "{savings:?}");
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["Advice", "builds repeated", "Could save about"]);

    let rest = lab.clscope(&["report", TRACE, "--json", "--no-advice", "leak,repeated-build"]).json();
    assert_eq!(rest["advice"].as_array().unwrap().len(), savings.len() - 2);
    let refused = lab.clscope(&["report", TRACE, "--no-advice", "leaks"]);
    assert_eq!(refused.status, 2);
    assert_contains(&refused.stderr, &Vec::from_iter(Rule::ALL.iter().map(|rule| rule.name())));
}

#[test]
fn every_rule_is_documented() {
    let page = std::fs::read_to_string("docs/advice.md").unwrap();
    Rule::ALL.iter().for_each(|rule| assert_contains(&page, &[&format!("| `{}` ", rule.name())]));
}
