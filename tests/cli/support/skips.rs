//! Tests that cannot run. In strict mode, only those in `tests/expected-skips.txt` may be skipped.

use std::io::Write;
use std::{env, fs};

use super::tools;

const EXPECTED: &str = include_str!("../../expected-skips.txt");

/// Says that the current test is skipped, where the test runner does not hide it. In strict mode, fails the test
/// unless the skip is expected.
#[track_caller]
pub fn announce(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    assert!(
        env::var_os("CLSCOPE_TEST_STRICT").is_none() || is_listed(EXPECTED, &test, reason, holds),
        "{test} cannot run ({reason}), and tests/expected-skips.txt does not expect that here"
    );
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

/// The list's rows: a condition, the start of a test's name, and a reason.
fn rows(list: &str) -> impl Iterator<Item = [&str; 3]> {
    let lines = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| Vec::from_iter(line.split('|').map(str::trim)).try_into().expect(line))
}

fn is_listed(list: &str, test: &str, reason: &str, holds: impl Fn(&str) -> bool) -> bool {
    rows(list).any(|[condition, name, expected]| test.starts_with(name) && reason == expected && holds(condition))
}

/// Whether a condition of the list holds here. None asks clscope, whose faults would otherwise excuse their own tests.
fn holds(condition: &str) -> bool {
    match condition {
        "always" => true,
        "pocl" => tools::driver().contains("libpocl"),
        "intel-cpu" => tools::driver().contains("libintelocl"),
        "cpu" => holds("pocl") || holds("intel-cpu"),
        "large" => std::thread::available_parallelism().unwrap().get() > 32,
        "unprivileged" => !is_system_administrator(),
        _ => panic!("tests/expected-skips.txt has the unknown condition {condition:?}"),
    }
}

/// Whether this process may mount, make namespaces and open perf events, whatever the system's settings.
fn is_system_administrator() -> bool {
    const CAP_SYS_ADMIN: u64 = 1 << 21;
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap();
    // Capabilities that come from a user namespace reach none of those.
    let is_in_first_namespace = fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| map.contains("4294967295"));
    is_in_first_namespace && u64::from_str_radix(effective.trim(), 16).unwrap() & CAP_SYS_ADMIN != 0
}

#[test]
fn a_skip_is_expected_only_for_its_test_and_reason_and_condition() {
    let list = "# A comment.\n\nhere | a::b | no GPU\nelsewhere | c | no GPU";
    let is_expected = |test, reason| is_listed(list, test, reason, |condition| condition == "here");
    assert!(is_expected("a::b", "no GPU") && is_expected("a::b::case", "no GPU"));
    assert!(!is_expected("a::c", "no GPU") && !is_expected("a::b", "no perf") && !is_expected("c", "no GPU"));
}

#[test]
fn every_expected_skip_names_a_test_and_a_condition() {
    let tests = std::process::Command::new(env::current_exe().unwrap()).arg("--list").output().unwrap().stdout;
    for [condition, name, _] in rows(EXPECTED) {
        holds(condition);
        assert!(String::from_utf8_lossy(&tests).lines().any(|test| test.starts_with(name)), "no test is named {name}");
    }
}
