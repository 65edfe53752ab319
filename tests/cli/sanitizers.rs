//! A sanitizer says of a recorded program what it says of the program alone.

use crate::support::{Lab, mock, program, tools};

const SANITIZERS: [(&str, &str); 7] = [
    ("cc", "address"),
    ("cc", "leak"),
    ("cc", "thread"),
    ("cc", "undefined"),
    ("clang-19", "address"),
    ("clang-19", "thread"),
    ("clang-19", "memory"),
];

fn lab() -> Lab {
    Lab::new().drivers(&[mock("instant", &[])])
}

fn sanitized(compiler: &str, sanitizer: &str) -> Result<&'static str, String> {
    tools::compile_with(compiler, "programs/tidy.c", "tidy", &[&format!("-fsanitize={sanitizer}"), "-lOpenCL"])
}

#[test]
fn a_clean_program_stays_clean() {
    for (compiler, sanitizer) in SANITIZERS {
        let (lab, tidy) = (lab(), need!(sanitized(compiler, sanitizer)));
        // Older sanitizers cannot start where addresses are randomised widely.
        lab.record_unnoticed(&["setarch", "--addr-no-randomize", tidy, "clean"]).assert_dispatches(30_013);
    }
}

#[test]
fn the_programs_own_leaks_are_still_found() {
    let (lab, tidy) = (lab(), need!(sanitized("cc", "leak")));
    let run = lab.record(&[tidy, "leaks_queues"]);
    let summary = |stderr: &str| stderr.lines().find(|line| line.starts_with("SUMMARY")).map(str::to_owned);
    let alone = summary(&lab.run(&[tidy, "leaks_queues"]).stderr).unwrap();
    assert_eq!((run.output.status, summary(&run.output.stderr)), (23, Some(alone)));
}

#[test]
fn valgrind_finds_no_leak_in_a_clean_program() {
    let (lab, valgrind) = (lab(), need!(tools::file("/usr/bin/valgrind")));
    let run = lab.record(&[&valgrind, "--leak-check=full", "--log-file=memcheck", program("tidy"), "clean"]);
    run.assert_dispatches(30_013);
    let log = std::fs::read_to_string(lab.path("memcheck")).unwrap();
    assert!(log.contains("HEAP SUMMARY") && !log.contains("lost in loss record"), "{log}");
}
