//! A kernel with no line costs keeps its total, and a problem says why.

use crate::any_driver::binaries::unknown_binary;
use crate::any_driver::counts::{CONTROL, assert_counts_are_as_noted};
use crate::faulty_drivers::record_with;
use crate::support::{Lab, Recorded, TRACE, assert_contains, number, program, tools};

#[track_caller]
fn assert_only_total(run: &Recorded<'_>, code: &str, parts: &[&str]) {
    run.assert_problem(code, parts);
    let kernel = run.hottest_kernel();
    assert!(number(&kernel["total_ns"]) > 0 && kernel["problems"][0]["code"] == code, "{kernel}");
    assert_eq!(kernel["lines"].as_array().unwrap().len(), 0);
}

#[test]
fn a_trace_recorded_without_lines_says_so() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "1"]);
    for command in ["lines", "hotspots"] {
        let output = lab.clscope(&[command, TRACE]);
        assert_eq!(output.status, 1);
        assert_contains(&output.stderr, &["lines-not-recorded", "without --lines"]);
        assert_eq!(lab.clscope(&[command, TRACE, "--json"]).json()["problems"][0]["code"], "lines-not-recorded");
    }
}

#[test]
fn an_unknown_kernel_or_a_damaged_profile_is_an_error() {
    let lab = Lab::new();
    lab.record_with(&["--lines"], &[program("launches"), "1"]);
    assert_contains(&lab.clscope(&["lines", TRACE, "--kernel", "ad"]).stderr, &["no kernel named \"ad\"", "add"]);
    std::fs::write(&lab.trace_files("profile.json")[0], "{\"kernels\": [").unwrap();
    assert_contains(&lab.clscope(&["lines", TRACE]).stderr, &["trace-damaged", "profile.json"]);
}

#[test]
fn a_kernel_from_a_binary_of_unknown_origin() {
    let (lab, command) = unknown_binary();
    let run = lab.record_with(&["--lines"], &command);
    assert_only_total(&run, "no-kernel-source", &["Record one run that builds it", "pyopencl", "opencv", "hashcat"]);
}

#[test]
fn a_binary_that_cannot_be_replaced_is_counted_instead() {
    let (lab, command) = (Lab::new(), [program("builds"), "from_binary"]);
    let kernel = record_with(&lab, "no-line-tables", &["--lines"], &command).hottest_kernel();
    assert!(kernel["method"] == "counts" && kernel["lines"][0]["executions"] == 64, "{kernel}");
    let run = record_with(&lab, "no-line-tables", &["--lines=cpu-samples"], &command);
    assert_only_total(&run, "no-line-method", &["ran from a binary", "--lines=counts"]);
}

#[test]
fn a_built_in_kernel() {
    let lab = Lab::new();
    assert_only_total(
        &record_with(&lab, "none", &["--lines"], &[program("builds"), "built_in"]),
        "no-kernel-source",
        &["built into the driver"],
    );
}

#[test]
fn a_build_that_fails_with_our_option_is_made_as_asked() {
    let lab = Lab::new();
    let counted = record_with(&lab, "no-line-tables", &["--lines"], &[program("launches"), "3"]).hottest_kernel();
    assert_eq!([&counted["method"], &counted["problems"][0]["code"]], ["counts", "no-line-table"]);
    let run = record_with(&lab, "no-line-tables", &["--lines", "--no-savings"], &[program("launches"), "3"]);
    assert_only_total(&run, "no-line-table", &["built as the program asked"]);
    assert_eq!((&*run.output.stdout, run.alarms()), ("3\n", vec!["no-line-table"]));
}

#[test]
fn a_method_that_does_not_suit_the_device() {
    let lab = Lab::new();
    let run = record_with(&lab, "gpu", &["--lines=cpu-samples"], &[program("launches"), "3"]);
    assert_only_total(&run, "no-line-method", &["only on CPU runtimes"]);
    let run = lab.record_with(&["--lines=gpu-samples"], &[program("launches"), "3"]);
    assert_only_total(&run, "no-line-method", &["only on NVIDIA's GPUs"]);
}

#[test]
fn a_gpu_with_no_sampler_gets_counts_and_keeps_no_data() {
    let lab = Lab::new().set("SOURCE", CONTROL);
    let run = record_with(&lab, "gpu", &["--lines"], &[program("captures"), "one_shape"]);
    assert_counts_are_as_noted(&run.hottest_kernel());
    run.assert_problem("captured-data", &["have been deleted"]);
    assert_eq!(lab.trace_files(".capture").len() + lab.trace_files("captures.json").len(), 0);
}

#[test]
fn an_unknown_runtime_gets_counts() {
    let lab = Lab::new().drivers(&[&need!(tools::file("/usr/lib/oclgrind/liboclgrind-rt-icd.so"))]);
    let command = [program("launches"), "3"];
    assert_only_total(&lab.record_unnoticed_with(&["--lines=cpu-samples"], &command), "unknown-runtime", &["Oclgrind"]);
    assert_eq!(lab.record_unnoticed_with(&["--lines"], &command).hottest_kernel()["lines"][0]["executions"], 64);
}

#[track_caller]
fn assert_not_counted(source: &str, options: &[&str], code: &str, parts: &[&str]) {
    let lab = Lab::new().set("SOURCE", source);
    let run = lab.record_with(&[&["--lines=counts"], options].concat(), &[program("captures"), "one_shape"]);
    assert_only_total(&run, code, parts);
    assert_eq!((run.output.status, run.total("dispatches"), run.total("untimed")), (0, 2, 0));
}

fn kernel(body: &str) -> String {
    format!("__kernel void subject(__global int *out, __global int *in) {{ int i = get_global_id(0); {body} }}")
}

#[test]
fn a_kernel_that_cannot_be_counted_keeps_its_timeline() {
    let plain = kernel("out[i] = 1;");
    assert_not_counted(&plain, &["--replay-timeout", "1ms"], "replay-hung", &["--replay-timeout"]);
    assert_not_counted(&plain, &["--replay-kernels", "0"], "not-replayed", &["--replay-kernels"]);
    assert_not_counted(&plain, &["--capture-budget", "1kB"], "capture-too-large", &["--capture-budget"]);
    // Each of these does what no rewriting can follow.
    assert_not_counted(
        &kernel("out[i] = _Generic(i, int: 1);"),
        &[],
        "cannot-count",
        &["it uses `_Generic`, at line 1"],
    );
    assert_not_counted(
        &kernel("int clscope = i; out[i] = clscope;"),
        &[],
        "cannot-count",
        &["does not build", "redefinition"],
    );
    assert_not_counted(&kernel("out[i] = __builtin_LINE();"), &[], "replay-differs", &["argument 0 (out)"]);
    let deep = format!("{} out[i] = 1;", "if (i == -1) out[0] = 0; else ".repeat(1001));
    assert_not_counted(&kernel(&deep), &[], "cannot-count", &["limit of 1000", "line 1 of <source>"]);
}

#[test]
fn what_counts_cannot_follow_is_refused_by_name() {
    let intel = need!(tools::file("target/tools/lib/libintelocl.so"));
    let record = |before: &str, body: &str, options: &str, check: &dyn Fn(Recorded<'_>)| {
        let lab =
            Lab::new().drivers(&[&intel]).set("SOURCE", &format!("{before} {}", kernel(body))).set("OPTIONS", options);
        check(lab.record_with(&["--lines=counts", "--no-savings"], &[program("captures"), "one_shape"]));
    };
    let refuses = |before: &str, body: &str, options: &str, name: &str| {
        record(before, body, options, &|run| assert_only_total(&run, "cannot-count", &[name]));
    };
    refuses("struct S { int get() { return 1; } };", "S s; out[i] = s.get();", "-cl-std=CLC++", "C++ for OpenCL");
    refuses("", "int (^one)(void) = ^{ return 1; }; out[i] = one();", "-cl-std=CL2.0", "a block");
    let (variable, repeat) = ("global int trips = 3;", "for (int k = 0; k < trips; k++) out[i]++;");
    refuses(&format!("{variable} kernel void set() {{ trips = 9; }}"), repeat, "-cl-std=CL2.0", "variable `trips`");
    record(variable, repeat, "-cl-std=CL2.0", &|run| {
        assert_eq!(run.hottest_kernel()["lines"][0]["executions"], 3 * 4096)
    });
}

#[test]
fn a_copy_may_round_differently() {
    // The copy's lines have other numbers.
    let source = "kernel void subject(global float *out, global int *in) { out[get_global_id(0)] = 1 + __builtin_LINE() * 1e-7f; }";
    let lab = Lab::new().set("SOURCE", source);
    let kernel =
        lab.record_with(&["--lines=counts", "--no-savings"], &[program("captures"), "one_shape"]).hottest_kernel();
    assert_eq!(number(&kernel["lines"][0]["executions"]), 4096, "{kernel}");
    assert!(kernel["problems"].as_array().unwrap().iter().any(|problem| problem["code"] == "rounds-differently"));
}

#[test]
fn a_crash_in_an_experiment_is_a_problem_and_the_counts_stand() {
    // Only the copies with switches have a parameter that hides this constant.
    let body = "for (int k = 0; k < 9; k++) out[i] += k; if (clscope_off != 99) out[1L << 45] = 1;";
    let lab = Lab::new().set("SOURCE", &format!("constant uint clscope_off = 99; {}", kernel(body)));
    let run = lab.record_with(&["--lines=counts"], &[program("captures"), "one_shape"]);
    run.assert_problem("replay-crashed", &["SIGSEGV"]);
    let kernel = run.hottest_kernel();
    assert_eq!(number(&kernel["lines"][0]["executions"]), 9 * 4096);
    assert_eq!(kernel["savings"][0]["reason"], "The replay ended before this experiment.");
}

#[test]
fn moved_accesses_stay_inside_their_buffers() {
    let source = "typedef struct { short a, b, c; } Three;
    kernel void subject(global float *out, global const int *in, int n, int unused) {
        int g = get_global_id(0) & 255;
        out[g] += ((global const Three *)in)[n - g * 7].c;
        out[g] += vload3(g * g % 977, (global const int *)out + 12000).y;
        vstore2((float2)(g), g * 9, out + 4097);
    }";
    let lab = Lab::new().drivers(&[&need!(tools::file("/usr/lib/oclgrind/liboclgrind-rt-icd.so"))]);
    let (log, file) = (lab.path("oclgrind.log"), lab.write("moved.cl", source));
    let lab = lab.set("OCLGRIND_LOG", &log).set("LOCAL", "64");
    let run = lab.record_with(&["--lines=counts"], &[program("lines"), &file, "subject", "16384", "10921", "0", "1"]);
    let kernel = run.hottest_kernel();
    let is_made = |saving: &&serde_json::Value| saving["what"] == "coalesced" && saving["is_needless"] == false;
    assert_eq!(kernel["savings"].as_array().unwrap().iter().filter(is_made).count(), 3, "{}", kernel["savings"]);
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}

#[test]
fn counts_stand_when_the_patterns_cannot_be_had() {
    // Only the copy that logs addresses has a function of this name.
    let lab = Lab::new().set("SOURCE", &kernel("int clscope_note0 = 1; out[i] = clscope_note0;"));
    let kernel = lab.record_with(&["--lines=counts"], &[program("captures"), "one_shape"]).hottest_kernel();
    assert_eq!(number(&kernel["lines"][0]["executions"]), 4096, "{kernel}");
    assert_contains(&lab.clscope(&["hotspots", TRACE]).stderr, &["The host was not sampled"]);
    assert!(kernel["problems"].as_array().unwrap().iter().any(|problem| problem["code"] == "no-access-patterns"));
}

#[test]
fn the_programs_own_hot_function_is_named() {
    let lab = Lab::new();
    let run = lab.record_with(&["--lines"], &[program("process"), "own_threads"]);
    if run.problem("sampled-by-timers").is_some() {
        skip!("perf events are forbidden here");
    }
    let own = run.rows("hotspots").iter().find(|part| part["part"] == "program").unwrap();
    assert_eq!(own["functions"][0]["name"], "work_and_sleep");
}
