//! Calls' stacks, and the host lines that costs are charged to.

#[path = "../support/python_stacks.rs"]
mod python_stacks;

use serde_json::{Value, json};

use crate::support::tools::{self, compile, in_repository, program};
use crate::support::{Lab, TRACE, assert_contains, number};

/// `scripts/check-pythons` names an interpreter of each version.
fn pythons() -> Vec<String> {
    let named = std::env::var("CLSCOPE_TEST_PYTHONS");
    named.as_deref().unwrap_or("/usr/bin/python3").split(':').map(str::to_owned).collect()
}

#[test]
fn pythons_frames_are_those_that_it_reports_itself() {
    for python in pythons() {
        println!("{python}");
        let (lab, python) = (Lab::new(), need!(tools::file(&python)));
        let run = lab.record_with(&["--call-sites"], &[&python, &in_repository("tests/programs/stacks.py")]);
        let calls = run.calls(&["--name", "clFinish"]);
        python_stacks::assert_same(&calls, &run.output.stdout);

        let frames = calls.last().unwrap()["stack"].as_array().unwrap();
        let place = |name: &str| {
            frames.iter().position(|frame| frame["function"].as_str().is_some_and(|it| it.starts_with(name)))
        };
        assert!(place("compare") < place("qsort") && place("qsort") < place("<module>"), "{frames:?}");
    }
}

#[test]
fn an_interpreter_that_cannot_be_read_is_named_and_runs_on() {
    let interpreter = compile("programs/interpreter.c", "interpreter", &["-rdynamic", "-lOpenCL"]).unwrap();
    for (version, reason) in [("3.99.0 (main)", "version 3.99.0"), ("3.12.1 (main)", "not laid out as CPython 3.12")] {
        let lab = Lab::new();
        let run = lab.record_unnoticed(&[interpreter, version]);
        run.assert_problem("no-python-frames", &[reason]);
        assert_eq!(run.count("clFinish"), 100);
    }
}

#[test]
fn with_no_flag_a_pyopencl_kernel_has_its_scripts_line() {
    let (lab, script) = (Lab::new(), in_repository("tests/programs/arrays.py"));
    let run = lab.record(&[&need!(tools::wheel_python()), &script]);
    assert!(run.rows("kernels").iter().all(|kernel| kernel["site"]["file"] == script), "{:?}", run.rows("kernels"));
    assert_contains(&run.output.stderr, &[", from arrays.py:"]);

    let run = lab.record_with(&["--own-code", "pyopencl/array.py"], &[&need!(tools::wheel_python()), &script]);
    assert_contains(run.rows("kernels")[0]["site"]["file"].as_str().unwrap(), &["pyopencl/array.py"]);
}

fn host_line<'a>(rows: &'a [Value], line: &Value) -> &'a Value {
    let is_it = |row: &&Value| row["site"]["line"] == *line && row["site"]["function"] == "main";
    rows.iter().find(is_it).unwrap_or_else(|| panic!("no line {line} in {rows:?}"))
}

#[test]
fn a_sample_of_stacks_gives_each_line_its_share() {
    const ROUNDS: u64 = 5_000;
    let lab = Lab::new();
    let run = lab.record_with(&["--library-code", "helper_*"], &[program("two_lines"), &ROUNDS.to_string()]);
    let lines = run.output.json();
    let [often, seldom, read] = [0, 1, 2].map(|index| host_line(run.rows("host_lines"), &lines[index]));
    for (row, calls) in [(often, 3 * ROUNDS), (seldom, ROUNDS), (read, ROUNDS)] {
        // A launch that was held up for long gets a stack of its own, and then stands for no others.
        assert!(number(&row["count"]).abs_diff(calls) < calls / 2 && number(&row["stacks"]) < calls / 2, "{row}");
        assert_ne!(row["figures"]["count"]["basis"], "measured");
    }
    assert_eq!((number(&read["bytes"]), &read["waiting_ns"]), (64 * ROUNDS, &read["total_ns"]));
    let device_ns = number(&often["device_ns"]) + number(&seldom["device_ns"]);
    assert!(device_ns.abs_diff(run.total("kernel_ns")) <= 1);
    assert_eq!(
        [&run.rows("kernels")[0]["site"]["line"], &run.rows("kernels")[0]["other_sites"]],
        [&lines[0], &json!(1)]
    );

    let folded = lab.clscope(&["hotspots", TRACE, "--folded"]);
    let of_kernel = folded.stdout.lines().filter_map(|line| line.rsplit_once(";add "));
    let microseconds: u64 = of_kernel.map(|(_, time)| time.parse::<u64>().unwrap()).sum();
    assert!(folded.status == 0 && microseconds.abs_diff(device_ns / 1000) <= 2, "{folded:?}");
    assert_contains(&folded.stdout, &["device;", &format!(";main (two_lines.c:{});helper_launch", lines[1])]);
}

#[test]
fn with_every_stack_the_figures_are_exact_and_with_none_there_are_none() {
    let lab = Lab::new();
    let run = lab.record_with(&["--call-sites", "--library-code", "helper_"], &[program("two_lines"), "50"]);
    let often = host_line(run.rows("host_lines"), &run.output.json()[0]);
    assert_eq!((number(&often["count"]), &often["figures"]["device_ns"]["basis"]), (150, &json!("measured")));
    let stack = run.calls(&["--name", "clEnqueueReadBuffer"])[0]["stack"].clone();
    assert_eq!(stack.as_array().unwrap().iter().filter(|frame| frame["function"] == "helper_read").count(), 21);

    let run = lab.record_with(&["--no-stacks"], &[program("two_lines"), "50"]);
    assert!(run.rows("host_lines").is_empty() && run.calls(&[]).iter().all(|call| call["stack"].is_null()));
    assert!(lab.trace_files("stacks.json").is_empty());
}

#[test]
fn a_program_that_is_replaced_during_the_run_gets_no_lines_from_another() {
    let scripts = [r#"./app 50 && sleep 0.1 && cp "$0" new && mv new app"#, "exec 3<app; rm app; /proc/self/fd/3 50"];
    for script in scripts {
        let lab = Lab::new();
        lab.write_executable("app", std::fs::read(program("two_lines")).unwrap());
        let run = lab.record(&["sh", "-c", script, program("repeating")]);
        run.assert_problem("no-call-sites", &["replaced or deleted", "/app."]);
        let site = &run.rows("kernels")[0]["site"];
        assert!(site["line"].is_null() && site["module"].as_str().unwrap().ends_with("/app (deleted)"), "{site}");
    }
}

#[test]
fn a_part_of_a_run_that_has_no_stack_takes_the_lines_of_the_whole() {
    let lab = Lab::new();
    let run = lab.record_with(&["--library-code", "helper_"], &[program("two_lines"), "5000"]);
    let last = &run.calls(&["--name", "clEnqueueReadBuffer"])[4998];
    let from = format!("{}ns", last["start_ns"]);
    let part = lab.clscope(&["report", TRACE, "--json", "--from", &from]).json();
    assert_eq!(number(&host_line(part["host_lines"].as_array().unwrap(), &run.output.json()[2])["bytes"]), 128);
}

#[test]
fn damaged_stacks_are_named_and_cost_only_the_places() {
    let lab = Lab::new();
    let dispatches = lab.record(&[program("two_lines"), "5"]).total("dispatches");
    let file = &lab.trace_files("stacks.json")[0];
    let mut stacks: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    // Every stack is its own caller, and every other one has a frame that does not exist.
    for (index, node) in stacks["nodes"].as_array_mut().unwrap().iter_mut().enumerate() {
        *node = json!([if index % 2 == 0 { u64::MAX } else { 0 }, index]);
    }
    for (contents, is_named) in [(stacks.to_string(), false), ("{".to_owned(), true)] {
        std::fs::write(file, contents).unwrap();
        let report = lab.clscope(&["report", TRACE, "--json"]).json();
        assert_eq!(number(&report["totals"]["dispatches"]), dispatches);
        assert_eq!(report["problems"].to_string().contains("stacks.json"), is_named);
        assert_eq!(lab.clscope(&["calls", TRACE, "--json"]).status, 0);
    }
}

#[test]
fn hotspots_tell_what_the_host_did_while_the_device_was_idle() {
    let lab = Lab::new();
    let run = lab.record_with(
        &["--lines", "--no-savings"],
        &[&need!(tools::wheel_python()), &in_repository("tests/programs/host_work.py")],
    );
    if run.problem("sampled-by-timers").is_some() {
        skip!("perf events are forbidden here");
    }
    let cpu_ms = |options: &[&str]| {
        let hotspots = lab.clscope(&[&["hotspots", TRACE, "--json"], options].concat()).json();
        [0, 1].map(|index| {
            let is_it = |row: &&Value| row["site"]["line"] == run.output.json()[index];
            hotspots["lines"].as_array().unwrap().iter().find(is_it).map_or(0, |row| number(&row["cpu_ns"]) / 1_000_000)
        })
    };
    let ([preparing, meanwhile], [preparing_idle, meanwhile_idle]) = (cpu_ms(&[]), cpu_ms(&["--idle"]));
    // The program measures its own 600 ms.
    assert!((400..800).contains(&preparing) && preparing_idle > preparing * 9 / 10, "{preparing} {preparing_idle}");
    assert!(meanwhile_idle < meanwhile / 2, "{meanwhile} {meanwhile_idle}");

    let folded = lab.clscope(&["hotspots", TRACE, "--folded"]).stdout;
    let joined = format!("meanwhile (host_work.py:{});", run.output.json()[1]);
    assert!(folded.lines().any(|line| line.contains(&joined) && line.contains("PBKDF2")), "{folded}");
    assert_contains(&lab.clscope(&["hotspots", TRACE, "--idle"]).stdout, &["no device ran", "prepare (host_work.py:"]);
}

const JOINS_AND_TUNES: &str = r##"
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
files = "".join(open(f"kernels/{name}.cl", encoding="utf-8-sig").read() for name in ["helpers", "main"])
for rounds in [1000, 2000]:
    program = cl.Program(context, f"#define SAME 1\n#define ROUNDS {rounds}\n" + files).build()
    program.work(queue, (1024,), None, buffer).wait()
"##;

#[test]
fn lines_are_named_by_their_files_and_builds_by_what_differs() {
    let lab = Lab::new().set("PYOPENCL_NO_CACHE", "1");
    let helpers =
        lab.write("kernels/helpers.cl", "\u{feff}float step_of(float x)\r\n{\r\n    return sin(x) + 1;\r\n}\r\n");
    let main = "kernel void work(global float *x)\n{\n    for (int i = 0; i < ROUNDS; i++)\n        x[get_global_id(0)] = step_of(x[get_global_id(0)]);\n}\n";
    lab.write("a/stale.cl", main.replace("step_of(x", "cos(x"));
    let main = lab.write("kernels/main.cl", main);
    let run =
        lab.record_with(&["--lines=counts", "--no-savings"], &[&need!(tools::wheel_python()), "-c", JOINS_AND_TUNES]);
    let kernels = lab.clscope(&["lines", TRACE, "--json"]).json()["kernels"].clone();
    let kernel = kernels.as_array().unwrap().iter().find(|it| it["display_name"] == "work [ROUNDS=2000]").unwrap();
    let place = |text: &str| {
        let line =
            kernel["lines"].as_array().unwrap().iter().find(|line| line["text"].as_str().unwrap().contains(text));
        line.map(|line| json!([line["file"], line["line"], line["source_line"]])).unwrap()
    };
    assert_eq!([place("sin("), place("= step_of")], [json!([helpers, 3, 5]), json!([main, 4, 10])]);
    assert_eq!([&kernel["loops"][0]["file"], &kernel["loops"][0]["first_line"]], [&json!(main), &json!(3)]);

    let one = lab.clscope(&["lines", TRACE, "--json", "--kernel", "work [ROUNDS=2000]"]).json();
    assert_eq!(one["kernels"], json!([kernel]));
    assert_eq!(run.rows("kernels")[0]["site"]["file"], "<string>");
    for command in [&["report", TRACE][..], &["lines", TRACE], &["diff", TRACE, TRACE, "--all"]] {
        assert_contains(&lab.clscope(command).stdout, &["work [ROUNDS=1000]", "work [ROUNDS=2000]"]);
    }
}
