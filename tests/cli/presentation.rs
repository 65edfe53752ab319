//! What reaches the terminal.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::tools::{self, in_repository};
use crate::support::{Lab, TRACE, assert_contains, clscope, number, program};

fn stored() -> String {
    in_repository("tests/traces/v1.clscope")
}

#[test]
fn text_from_the_program_cannot_act_on_the_terminal() {
    let lab = Lab::new();
    let run = lab.record(&[program("mistakes"), "hostile_text", "\x1b[2J"]);
    let mut outputs = vec![run.output.stderr.lines().filter(|line| line.starts_with("clscope:")).collect::<String>()];
    for command in ["report", "calls", "builds"] {
        outputs.extend([lab.clscope(&[command, TRACE]).stdout, lab.clscope(&[command, TRACE, "--json"]).stdout]);
    }
    for output in outputs {
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
        assert!(output.contains("\\u{1b}") || output.contains("\\u001b"), "{output}");
    }
}

#[test]
fn the_report_fits_the_terminal() {
    for width in [50, 80, 120] {
        let text = Lab::new().set("COLUMNS", &width.to_string()).clscope(&["report", &stored(), "--all"]).stdout;
        assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
        assert_contains(
            &text,
            &["Where the time went", "Kernels", "Transfers", "API calls", "Failed calls", "CL_DEVICE_NOT"],
        );
        assert_eq!(text.split_once("\nKernels\n").unwrap().1.contains("p95"), width >= 80, "{text}");
        let text = Lab::new().set("COLUMNS", &width.to_string()).clscope(&["memory", &stored(), "--all"]).stdout;
        assert!(text.contains("Over time") && text.lines().all(|line| line.chars().count() <= width), "{text}");
    }
}

#[test]
fn a_run_that_is_mostly_kernels_points_to_their_lines() {
    const HINT: &str = "record with --lines for the cost of each line of split";
    let (lab, source) = (Lab::new().set("COLUMNS", "200"), in_repository("tests/programs/known-split.cl"));
    for (options, rounds) in [(&[][..], "1"), (&[], "-1000"), (&["--lines", "--no-savings"], "-1000")] {
        let _ = std::fs::remove_dir_all(lab.path(TRACE));
        let run = lab.record_with(options, &[program("lines"), &source, "split", "1024", "600", "200", rounds]);
        let [kernels_ns, total_ns] = ["kernels_ns", "total_ns"].map(|part| number(&run.report["wall"][part]));
        let is_due = options.is_empty() && kernels_ns > total_ns / 3;
        for text in [run.output.stderr, lab.clscope(&["report", TRACE]).stdout] {
            assert_eq!(text.contains(HINT), is_due, "{text}");
        }
    }
}

#[test]
fn there_is_colour_only_on_a_terminal() {
    let lab = Lab::new().set("TERM", "xterm");
    assert!(!lab.clscope(&["report", &stored()]).stdout.contains('\x1b'));
    let command = format!("{} report {}", clscope(), stored());
    assert!(lab.run(&[&need!(tools::on_path("script")), "-qec", &command, "/dev/null"]).stdout.contains("\x1b[1m"));
}

#[test]
fn calls_can_be_filtered() {
    let lab = Lab::new();
    let run = lab.record(&[program("mistakes"), "probes_and_succeeds"]);
    let count = |filter: &[&str]| run.calls(filter).len();
    assert_eq!(
        [count(&["--failed"]), count(&["--kernel", "add"]), count(&["--name", "clcreate*,clFinish"])],
        [3, 3, 7]
    );
    assert_eq!(
        [
            count(&["--limit", "4"]),
            count(&["--from", "1h"]),
            count(&["--min-duration", "1h"]),
            count(&["--process", "1"])
        ],
        [4, 0, 0, 0]
    );
    assert_eq!(count(&["--to", "1h"]) as u64, run.total("calls"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "20000"]);
    let mut child =
        lab.command(&[clscope(), "calls", TRACE]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn what_is_not_a_trace_is_refused() {
    let lab = Lab::new();
    for (path, part) in
        [("nowhere", "No such file"), ("vendors", "not a clscope trace"), ("vendors/0.icd", "not a clscope trace")]
    {
        let output = lab.clscope(&["report", path]);
        assert_eq!(output.status, 2);
        assert_contains(&output.stderr, &[path, part]);
        assert_eq!(output.stderr.matches(part).count(), 1, "{}", output.stderr);
    }
}
