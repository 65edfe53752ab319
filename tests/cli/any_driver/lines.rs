//! Line costs on CPU runtimes. The loops here are chains of dependent multiplications, so their
//! costs are as their trip counts.

use serde_json::Value;

use crate::support::{Lab, TRACE, assert_contains, number, program, tools};

const TWO_LOOPS: &str = "__kernel void loops(__global float *out, __global const int *next, int n1, int n2) {
    size_t item = get_global_id(0); float a = item * 1e-6f, b = a + 1.0f;
    for (int i = 0; i < n1; i++) a = a * a * 0.5f + 0.25f;
    for (int i = 0; i < n2; i++) b = b * b * 0.25f + 0.5f;
    out[item] = a + b;
}
";

const HELPER: &str = "float settle(float x, int rounds) {
    for (int i = 0; i < rounds; i++) x = x * x * 0.5f + 0.25f;
    return x;
}
";

const CALLS_HELPER: &str = "__kernel void loops(__global float *out, __global const int *next, int n1, int n2) {
    float a = settle(get_global_id(0) * 1e-6f, n1);
    for (int i = 0; i < n2; i++) a = a * a * 0.25f + 0.5f;
    out[get_global_id(0)] = a;
}
";

/// Runs the kernel `loops` for some milliseconds, and returns its line costs; `None` on a GPU.
fn profile(lab: &Lab, source: &str, arguments: [&str; 4], options: &str) -> Option<Value> {
    let [items, n1, n2, milliseconds] = arguments;
    lab.write("kernel.cl", source);
    let run = lab.record_with(
        &["--lines", "--no-savings", "--sample-rate", "4000"],
        &[program("lines"), "kernel.cl", "loops", items, n1, n2, milliseconds, options],
    );
    assert_eq!((run.output.status, &*run.output.programs_own().stderr), (0, ""), "{:?}", run.output);
    (run.rows("devices")[0]["type"] == "cpu").then(|| run.hottest_kernel())
}

macro_rules! profile {
    ($lab:expr, $source:expr) => {
        profile!($lab, $source, ["4096", "6000", "2000", "-700"], "")
    };
    ($lab:expr, $source:expr, $arguments:expr, $options:expr) => {
        match profile($lab, $source, $arguments, $options) {
            Some(kernel) => kernel,
            None => skip!("this device is not a CPU"),
        }
    };
}

fn line<'a>(kernel: &'a Value, part: &str) -> &'a Value {
    let found = kernel["lines"].as_array().unwrap().iter().find(|line| line["text"].as_str().unwrap().contains(part));
    found.unwrap_or_else(|| panic!("no line has {part:?}: {}", kernel["lines"]))
}

#[track_caller]
fn assert_near(share: &Value, truth: f64, points: f64) {
    assert!((share.as_f64().unwrap() - truth).abs() * 100.0 <= points, "{share} is not near {truth}");
}

#[track_caller]
fn assert_split(kernel: &Value, first_line: u64, first_share: f64) {
    for (part, number, share) in [("i < n1", first_line, first_share), ("i < n2", first_line + 1, 1.0 - first_share)] {
        assert_eq!(line(kernel, part)["line"], number);
        assert_near(&line(kernel, part)["share"], share, 5.0);
    }
}

#[track_caller]
fn assert_every_sample_has_an_instruction(kernel: &Value) {
    let instructions = kernel["instructions"].as_array().unwrap();
    let listed: u64 = instructions.iter().map(|instruction| number(&instruction["samples"])).sum();
    assert_eq!(listed, number(&kernel["samples"]));
}

#[test]
fn two_loops_cost_as_their_trip_counts() {
    let lab = Lab::new();
    let kernel = profile!(&lab, TWO_LOOPS, ["4096", "6000", "2000", "-1500"], "");
    assert_split(&kernel, 3, 0.75);
    assert_eq!((&kernel["method"], kernel["loops"].as_array().unwrap().len()), (&"cpu-samples".into(), 2));
    let cycles: u64 = kernel["lines"].as_array().unwrap().iter().map(|line| number(&line["cycles"])).sum();
    assert_near(&(cycles as f64 / number(&kernel["cycles"]) as f64).into(), 1.0, 3.0);
    assert_contains(
        &lab.clscope(&["lines", TRACE]).stdout,
        &["samples by cpu-samples", "█", "loop in loops, line 3", "out[item] = a + b;"],
    );

    // The cache is warm now, and another size makes PoCL compile from what it has kept.
    assert_split(&profile!(&lab, TWO_LOOPS, ["3000", "2000", "6000", "-1500"], ""), 3, 0.25);
}

#[test]
fn timers_serve_where_perf_is_forbidden() {
    let lab = Lab::new().without_perf();
    assert_split(&profile!(&lab, TWO_LOOPS, ["4096", "6000", "2000", "-8000"], ""), 3, 0.75);
    assert_contains(&lab.clscope(&["lines", TRACE]).stdout, &["note[sampled-by-timers]", "Operation not permitted"]);
}

#[test]
fn timers_leave_the_programs_own_threads_and_signals_alone() {
    let lab = Lab::new().without_perf();
    lab.record_unnoticed_with(&["--lines", "--no-savings"], &[program("process"), "own_threads"]);
    let parts = lab.clscope(&["hotspots", TRACE, "--folded"]).stdout;
    assert!(!parts.contains("work_and_sleep"), "{parts}");
    lab.record_unnoticed_with(&["--lines", "--no-savings"], &[program("process"), "takes_every_signal"])
        .assert_problem("lost-samples", &["signal 60"]);
}

#[test]
fn lines_are_right_after_comments_are_added() {
    let lab = Lab::new();
    for comments in [0, 10] {
        let kernel = profile!(&lab, &("// a comment\n".repeat(comments) + TWO_LOOPS));
        assert_eq!(line(&kernel, "i < n1")["line"], 3 + comments);
        assert_near(&line(&kernel, "i < n1")["share"], 0.75, 10.0);
    }
}

#[test]
fn code_that_the_runtime_deletes_is_still_read() {
    let kernel = profile!(&Lab::new().set("POCL_KERNEL_CACHE", "0"), TWO_LOOPS);
    assert_near(&line(&kernel, "i < n1")["share"], 0.75, 10.0);
}

#[test]
fn several_strings_with_windows_line_endings_are_one_text() {
    let source = format!("{HELPER}//--\n\n//--\n{CALLS_HELPER}").replace('\n', "\r\n");
    let kernel = profile!(&Lab::new(), &source);
    assert_eq!(line(&kernel, "i < n2")["line"], 10);
    assert_near(&line(&kernel, "i < n2")["share"], 0.25, 10.0);
}

#[test]
fn a_helper_in_a_header_has_its_own_and_its_callers_cost() {
    let lab = Lab::new();
    for comments in [0, 7] {
        let header = lab.write("headers/settle.h", format!("\u{feff}{}{HELPER}", "// a comment\n".repeat(comments)));
        let kernel = profile!(
            &lab,
            &format!("#include \"settle.h\"\n{CALLS_HELPER}"),
            ["4096", "6000", "2000", "-700"],
            "-I headers"
        );
        let (inside, call) = (line(&kernel, "i < rounds"), line(&kernel, "a = settle("));
        assert_eq!((inside["file"].as_str(), number(&inside["line"])), (Some(&*header), 2 + comments as u64));
        assert_near(&inside["share"], 0.75, 10.0);
        assert_near(&call["share"], 0.0, 10.0);
        assert_near(&call["inclusive_share"], 0.75, 10.0);
        assert_eq!(kernel["functions"][0]["function"], "loops");
        assert_near(&kernel["functions"][0]["share"], 1.0, 3.0);
        assert_near(&kernel["functions"][0]["self_share"], 0.25, 10.0);
    }
}

#[test]
fn each_part_of_a_linked_program_has_its_lines() {
    let kernel = profile!(
        &Lab::new().set("LINK", "1"),
        &format!("{HELPER}//--\nfloat settle(float x, int rounds);\n{CALLS_HELPER}")
    );
    let (helper, own) = (line(&kernel, "i < rounds"), line(&kernel, "i < n2"));
    assert!(helper["file"] != own["file"] && (helper["line"] == 2) && (own["line"] == 5), "{}", kernel["lines"]);
    assert_near(&helper["share"], 0.75, 10.0);
}

#[test]
fn line_directives_do_not_move_the_lines() {
    let kernel = profile!(&Lab::new(), &format!("#line 500 \"generated.mako\"\n{TWO_LOOPS}"));
    assert_eq!(line(&kernel, "i < n1")["line"], 4);
    assert_near(&line(&kernel, "i < n1")["share"], 0.75, 10.0);
}

#[test]
fn a_built_in_functions_cost_is_its_callers() {
    let source = TWO_LOOPS.replace("a * a * 0.5f", "sin(a)");
    let kernel = profile!(&Lab::new(), &source, ["4096", "300", "0", "-300"], "");
    assert_near(&line(&kernel, "sin(a)")["share"], 1.0, 10.0);
    // Intel's `sin` is in a library, whose code is not listed.
    assert_every_sample_has_an_instruction(&kernel);
}

#[test]
fn a_vector_add_shows_its_one_line_however_brief() {
    let source = "__kernel void loops(__global float *out, __global const int *next, int n1, int n2)\n{\n    out[get_global_id(0)] += next[get_global_id(0)];\n}\n";
    let lab = Lab::new();
    assert_near(&line(&profile!(&lab, source, ["4000000", "0", "0", "-300"], ""), "+=")["share"], 1.0, 25.0);
    let kernel = profile!(&lab, source, ["16", "0", "0", "1"], "");
    assert_eq!(kernel["problems"][0]["code"], "few-samples");
    assert!(kernel["samples"] != 0 || line(&kernel, "+=")["share"] == 1.0, "{kernel}");
}

#[test]
fn the_machine_code_says_whether_a_loop_is_vectorised() {
    let lab = Lab::new();
    let source = "__kernel void loops(__global float *out, __global const int *next, int n1, int n2) {
        float8 wide = out[0] + (float8)(0, 1, 2, 3, 4, 5, 6, 7) / 64;
        for (int i = 0; i < n1; i++) wide = wide * wide * 0.5f + 0.25f;
        float narrow = wide.s0 + wide.s1 + wide.s2 + wide.s3 + wide.s4 + wide.s5 + wide.s6 + wide.s7 - 2;
        for (int i = 0; i < n2; i++) narrow = narrow * narrow * 0.25f + 0.5f;
        out[0] = narrow;
    }";
    let kernel = profile!(&lab, source, ["1", "3000000", "3000000", "-300"], "");
    assert!(
        number(&kernel["loops"][0]["vector_bits"]) >= 128 && kernel["loops"][1]["vector_bits"] == 0,
        "{}",
        kernel["loops"]
    );
    assert_every_sample_has_an_instruction(&kernel);
    assert_contains(&lab.clscope(&["lines", TRACE, "--asm"]).stdout, &["vectorised, ", "not vectorised", "mm"]);
}

#[test]
fn a_kernel_that_its_line_table_slows_is_named() {
    // Intel's code for AVX-512 is hardly slowed, so it is told to compile for SSE 4.2, which all its CPUs have.
    let lab = Lab::new().set("LOCAL", "64").set("CL_CONFIG_CPU_TARGET_ARCH", "corei7");
    let source = "__kernel void loops(__global float *out, __global const int *next, int n1, int n2) {
        for (int i = 0; i < n1; i++) {
            out[get_global_id(0)] += 1;
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
    }";
    let is_slowed = |source, n1| {
        let kernel = profile(&lab, source, ["4096", n1, "0", "-500"], "")?;
        let is_told =
            |problems: &Value| problems.as_array().unwrap().iter().any(|it| it["code"] == "slowed-by-line-table");
        let report = lab.clscope(&["report", TRACE, "--json"]).json();
        assert_eq!(is_told(&kernel["problems"]), is_told(&report["problems"]));
        Some(is_told(&kernel["problems"]))
    };
    let Some(with_barriers) = is_slowed(source, "100") else { skip!("this device is not a CPU") };
    assert_eq!((with_barriers, is_slowed(TWO_LOOPS, "6000")), (tools::driver().contains("libintelocl"), Some(false)));
}

#[test]
fn builds_that_follow_one_another_keep_their_own_lines() {
    let lab = Lab::new();
    let run = lab
        .record_with(&["--lines", "--no-savings", "--sample-rate", "4000"], &[program("builds"), "one_after_another"]);
    if run.rows("devices")[0]["type"] != "cpu" {
        skip!("this device is not a CPU");
    }
    let lines = lab.clscope(&["lines", TRACE, "--json"]).json();
    let hot_loops = lines["kernels"].as_array().unwrap().iter().map(|kernel| line(kernel, "i < rounds"));
    let mut numbers: Vec<_> =
        hot_loops.inspect(|line| assert_near(&line["share"], 1.0, 20.0)).map(|line| number(&line["line"])).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, [4, 9, 14]);
}

#[test]
fn the_program_sees_its_own_options_log_binaries_and_failures() {
    // NVIDIA's driver logs a warning only while its cache lacks the program.
    let lab = Lab::new().set("CUDA_CACHE_DISABLE", "1");
    for command in [
        ["builds", "introspection"],
        ["builds", "from_binary"],
        ["builds", "linked_binary"],
        ["mistakes", "syntax_error"],
        ["events", "build_callback"],
        ["events", "destructor"],
    ] {
        assert!(
            lab.record_unnoticed_with(&["--lines", "--no-savings"], &[program(command[0]), command[1]]).total("calls")
                > 0
        );
    }
}

#[test]
fn cpu_time_is_divided_among_its_owners() {
    let lab = Lab::new().set("POCL_KERNEL_CACHE", "0");
    let kernel = profile!(&lab, TWO_LOOPS);
    let hotspots = lab.clscope(&["hotspots", TRACE, "--json"]).json();
    let part = |name: &str| hotspots["parts"].as_array().unwrap().iter().find(|part| part["part"] == name).unwrap();
    assert_eq!(part("kernels")["functions"][0]["name"], "loops");
    assert!(
        number(&part("compiler")["cpu_ns"]) > number(&part("runtime")["cpu_ns"]) && number(&kernel["samples"]) > 0,
        "{hotspots}"
    );

    let folded = lab.clscope(&["hotspots", TRACE, "--folded"]).stdout;
    assert!(
        folded.lines().all(|line| line.rsplit_once(' ').is_some_and(|(_, time)| time.parse::<u64>().is_ok())),
        "{folded}"
    );
    assert_contains(&folded, &["kernels;loops;kernel.cl:3 "]);
}
