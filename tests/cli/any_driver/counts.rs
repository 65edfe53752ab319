//! `--lines=counts`. The counts are the same on every driver.

use serde_json::{Value, json};

use crate::support::{Lab, TRACE, assert_contains, program, tools};

pub const CONTROL: &str = include_str!("../../programs/control.cl");

#[track_caller]
fn counted(lab: &Lab, command: &[&str]) -> Value {
    let recorded = lab.record_with(&["--lines=counts", "--no-savings"], command);
    let kernel = recorded.hottest_kernel();
    assert_eq!((&kernel["method"], &kernel["estimated"]), (&json!("counts"), &json!(true)), "{:?}", recorded.output);
    assert_eq!(kernel["replay"]["output_matches"], true);
    let makes_up_times = recorded.rows("devices")[0]["platform"] == "rusticl";
    let is_about_time = |problem: &Value| {
        problem["code"] == "replay-time-differs" || makes_up_times && problem["code"] == "bad-device-times"
    };
    assert!(kernel["problems"].as_array().unwrap().iter().all(is_about_time), "{}", kernel["problems"]);
    assert!(lab.trace_files(".capture").is_empty());
    kernel
}

pub fn of_source(source: &str) -> (Lab, Value) {
    let lab = Lab::new().set("SOURCE", source);
    let kernel = counted(&lab, &[program("captures"), "one_shape"]);
    (lab, kernel)
}

#[track_caller]
fn line<'a>(kernel: &'a Value, part: &str) -> &'a Value {
    let found = kernel["lines"].as_array().unwrap().iter().find(|line| line["text"].as_str().unwrap().contains(part));
    found.unwrap_or_else(|| panic!("no line has {part:?}: {}", kernel["lines"]))
}

#[track_caller]
pub fn assert_counts_are_as_noted(kernel: &Value) {
    assert_noted(CONTROL, kernel);
}

/// Checks each line that ends with `// = N`.
#[track_caller]
fn assert_noted(source: &str, kernel: &Value) {
    let noted = (1..)
        .zip(source.lines())
        .filter_map(|(number, text)| Some((number, text.split_once("// = ")?.1.parse().unwrap())));
    let executions = |number: u64| {
        kernel["lines"].as_array().unwrap().iter().find(|line| line["line"] == number)?["executions"].as_u64()
    };
    let wrong: Vec<_> = noted
        .map(|(number, noted)| (number, noted, executions(number)))
        .filter(|&(_, noted, found)| found != Some(noted))
        .collect();
    assert_eq!(wrong, [], "{}", kernel["problems"]);
}

#[test]
fn extensions_overloads_and_promises_are_counted_exactly() {
    let source = include_str!("../../programs/dialect.cl");
    assert_noted(source, &of_source(source).1);
}

#[test]
fn a_branch_after_a_conditional_barrier_is_counted_for_each_work_item() {
    let source = "int total(local int *sums, int own) {
            int t = get_local_id(0);
            sums[t] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int w = get_local_size(0) / 2; w > 0; w /= 2) {
                if (t < w) sums[t] += sums[t + w];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            return sums[0];
        }
        kernel void subject(global int *out, global const int *in, int groups, int unused) {
            local int sums[256];
            if (get_group_id(0) < groups) {
                int all = total(sums, in[get_global_id(0)]);
                if (get_local_id(0) == 0)
                    out[get_group_id(0)] = all;
            }
        }";
    let lab = Lab::new().set("LOCAL", "64");
    let kernel = counted(&lab, &[program("lines"), &lab.write("sum.cl", source), "subject", "4096", "9", "0", "1"]);
    assert_eq!(line(&kernel, "get_local_id(0) == 0")["branches"][0]["taken"], 9);
}

#[test]
fn every_kind_of_control_is_counted_exactly() {
    let (lab, kernel) = of_source(CONTROL);
    assert_counts_are_as_noted(&kernel);
    assert_eq!(
        line(&kernel, "k < i % 4")["loops"][0],
        json!({"entries": 4096, "iterations": 6144, "mean_trips": 1.5, "max_trips": 3, "divergence": 0.75})
    );
    assert_eq!(line(&kernel, "i % 8 == 0")["branches"], json!([{"taken": 512, "not_taken": 3584, "divergence": 1.0}]));
    assert_eq!(line(&kernel, "i < 1024")["branches"], json!([{"taken": 1024, "not_taken": 3072, "divergence": 0.0}]));
    let shares = kernel["lines"].as_array().unwrap().iter().map(|line| line["share"].as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-9);
    assert!(
        line(&kernel, "clip(i + left)")["inclusive_share"].as_f64() > line(&kernel, "clip(i + left)")["share"].as_f64()
    );

    let text = lab.clscope(&["lines", TRACE, "--all"]).stdout;
    assert_contains(
        &text,
        &["are estimates", "20,480", "never", "1.5 trips on average, 3 at most", "true 512 times, false 3,584"],
    );
}

#[test]
fn a_source_saved_on_windows_has_the_same_lines() {
    let lab = Lab::new().set("OPTIONS", "-I .").set("SOURCE", "#include \"saved.cl\"\n");
    let (first, rest) = CONTROL
        .replace('\n', "\r\n")
        .replace("    ", "\t")
        .split_once('\r')
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    lab.write("saved.cl", [b"\xEF\xBB\xBF", first.as_bytes(), b" caf\xE9\r", rest.as_bytes()].concat());
    assert_counts_are_as_noted(&counted(&lab, &[program("captures"), "one_shape"]));
}

#[test]
fn lone_carriage_returns_end_lines() {
    assert_counts_are_as_noted(&of_source(&CONTROL.replace('\n', "\r")).1);
}

#[test]
fn each_form_of_access_has_its_stride() {
    let (_, kernel) = of_source(
        "typedef struct { int a, b, c, d; } Four;
        int scatter(int i) { return (i * i * 31) & 4095; }
        __kernel void subject(__global int *out, __global const int *in) {
            int i = get_global_id(0), sum = 0;
            __global const int *moving = in + i / 2 * 2 - (i & ~1) + (i & 1023) * 2;
            __global const Four *fours = (__global const Four *)in + (i & 1023);
            sum += in[(i * 32) & 4095];
            sum += in[7];
            sum += in[scatter(i)];
            sum += *moving++;
            sum += fours->c;
            sum += vload4(i & 1023, in).y;
            sum += *(__global const short *)((__global const char *)in + 4094 * 2 - 2 * (i & 2047));
            out[i] = sum + sizeof(in[1]) + (&in[2] - in);
        }",
    );
    let pattern = |part| json!(["bytes", "stride_bytes"].map(|key| &line(&kernel, part)["accesses"][0][key]));
    let patterns =
        ["i * 32", "in[7]", "in[scatter", "moving++", "fours->c", "vload4", "const short", "out[i]"].map(pattern);
    assert_eq!(json!(patterns), json!([[4, 128], [4, 0], [4, null], [4, 8], [4, 16], [16, 16], [2, -2], [4, 4]]));
    let uses = |part| line(&kernel, part)["accesses"][0]["line_use"].as_f64().unwrap();
    assert!(uses("i * 32") <= 1.0 / 16.0 && uses("moving++") == 0.5 && uses("vload4") == 1.0, "{kernel}");
    assert_eq!(line(&kernel, "out[i]")["accesses"].as_array().unwrap().len(), 1);
    assert_eq!(kernel["work"]["global_bytes"], 4096 * (6 * 4 + 16 + 2));
}

#[test]
fn linked_programs_are_counted_together() {
    let kernel = counted(&Lab::new(), &[program("captures"), "linked"]);
    let (helper, caller) = (line(&kernel, "x * STEP"), line(&kernel, "+= scale"));
    assert_eq!([&helper["executions"], &helper["line"], &caller["executions"], &caller["line"]], [4096, 2, 4096, 3]);
    assert_ne!(helper["file"], caller["file"]);
}

#[test]
fn every_kind_of_argument_reaches_the_rewritten_kernel() {
    assert_eq!(line(&counted(&Lab::new(), &[program("captures"), "arguments"]), "barrier")["executions"], 4096);
}

#[test]
fn the_estimate_follows_the_work() {
    let lab = Lab::new();
    let source = tools::in_repository("tests/programs/known-split.cl");
    let kernel = counted(&lab, &[program("lines"), &source, "split", "1024", "6000", "2000", "1"]);
    let (first, second) = (line(&kernel, "i < n1"), line(&kernel, "i < n2"));
    assert_eq!([&first["executions"], &second["executions"]], [6000 * 1024, 2000 * 1024]);
    assert!((first["share"].as_f64().unwrap() / second["share"].as_f64().unwrap() - 3.0).abs() < 0.01, "{kernel}");
    // Two products and a sum in each trip.
    assert_eq!(kernel["work"]["float_operations"].as_u64().unwrap() / 1024 / 100, 3 * 8000 / 100);
}

#[test]
fn sgemms_multiply_add_runs_n_cubed_times() {
    let gemm = need!(tools::compile("programs/gemm.c", "gemm", &["-lclblast", "-lOpenCL"]));
    let kernel = counted(&Lab::new(), &[gemm, "128"]);
    let lines = kernel["lines"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|line| line["text"].as_str().unwrap().contains("MultiplyAdd("));
    assert_eq!(lines.filter_map(|line| line["executions"].as_u64()).sum::<u64>(), 128 * 128 * 128);
}
