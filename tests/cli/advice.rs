//! What the agent records of a GPU for advice, with a layer playing one; and what the report does with findings.

use clscope_analysis::advice::Rule;

use crate::any_driver::advice::found_until_fixed;
use crate::faulty_drivers::record_with;
use crate::support::tools::in_repository;
use crate::support::{Lab, TRACE, assert_contains, program};

#[test]
fn a_kernels_private_memory_is_recorded() {
    let lab = Lab::new();
    let run = record_with(&lab, "nvidia", &[], &[program("advice"), "spills", "faulty"]);
    let kernel = &run.rows("kernels")[0];
    assert!(kernel["name"] == "tabled" && kernel["resources"]["private_bytes"] == 1024, "{kernel}");
}

#[test]
fn amds_device_and_flags_are_recognised() {
    let lab = Lab::new();
    let found =
        found_until_fixed("persistent_read", "misplaced-buffer", |command| record_with(&lab, "amd", &[], command));
    assert_eq!(found["place"]["call"], "clEnqueueMapBuffer");
}

#[test]
fn advice_is_ranked_and_can_be_switched_off_by_rule() {
    let lab = Lab::new();
    let run = lab.recorded(lab.run(&["cp", "-r", &in_repository("tests/answers/traces/advice.clscope"), TRACE]));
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
