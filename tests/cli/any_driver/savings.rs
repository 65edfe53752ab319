//! Savings, on kernels in which one part is nearly all the work, and so on any machine.

use serde_json::{Value, json};

use crate::support::{Lab, TRACE, assert_contains, program};

/// The first loop does a hundred times the work of the second. The third finds an address.
const LOOPS: &str = "float wave(float x) {
    return sin(x) * 0.5f;
}
__kernel void subject(__global int *out, __global const int *in) {
    int g = get_global_id(0), at = g; float a = g, b = g;
    for (int i = 0; i < 400; i++) a = wave(a) + 1;
    for (int i = 0; i < 40; i++) b = b * b * 0.25f + 0.5f;
    for (int i = 0; i < 300; i++) at = (at * 5 + in[i]) & 4095;
    if (a > 1.2f) out[g] = a + b + in[at];
}";

#[track_caller]
fn saving<'a>(kernel: &'a Value, what: &str, line: u64) -> &'a Value {
    let found = kernel["savings"].as_array().unwrap().iter().find(|it| it["what"] == what && it["first_line"] == line);
    found.unwrap_or_else(|| panic!("no {what} on line {line}: {} {}", kernel["savings"], kernel["problems"]))
}

/// Whether the saving may be this share or more. A busy machine widens its error, or leaves it with a reason.
fn may_reach(saving: &Value, share: f64) -> bool {
    match saving["share"].as_f64().zip(saving["error"].as_f64()) {
        Some((saved, error)) => saved + error >= share,
        None => saving["reason"].as_str().unwrap().contains("varies too much"),
    }
}

#[test]
fn each_part_has_its_saving_or_the_reason_that_it_has_none() {
    let lab = Lab::new().set("SOURCE", LOOPS);
    let kernel = lab.record_unnoticed_with(&["--lines"], &[program("captures"), "one_shape"]).hottest_kernel();
    for (what, line) in [("loop", 6), ("call", 6), ("call", 2)] {
        assert!(may_reach(saving(&kernel, what, line), 0.4), "{}", kernel["savings"]);
    }
    let refused = saving(&kernel, "loop", 8);
    assert_eq!([&refused["share"], &refused["error"]], [&json!(null); 2]);
    assert_contains(refused["reason"].as_str().unwrap(), &["flows into an address", "in[at]"]);
    assert!(lab.trace_files(".capture").is_empty());
    assert_contains(
        &lab.clscope(&["lines", TRACE]).stdout,
        &["Savings, measured", "Not measured, if the loop were gone (8)"],
    );

    let kernel = lab.record_with(&["--lines", "--no-savings"], &[program("captures"), "one_shape"]).hottest_kernel();
    assert_eq!(kernel["savings"], json!([]));
}

#[test]
fn a_part_that_steers_the_rest_of_the_kernel_has_no_saving() {
    let source = "#define SIX(x) sin(sin(sin(sin(sin(sin(x))))))
    __kernel void subject(__global int *out, __global const int *in) {
        int g = get_global_id(0), sum = 0; float a = g;
        for (int i = 0; i < 20; i++) sum += in[(g + i) & 4095];
        if (sum & 1) a = SIX(SIX(SIX(a)));
        out[g] = a * 100;
    }";
    let lab = Lab::new().set("SOURCE", source);
    let kernel = lab.record_with(&["--lines=counts"], &[program("captures"), "one_shape"]).hottest_kernel();
    assert_contains(saving(&kernel, "loop", 4)["reason"].as_str().unwrap(), &["steers the rest of the kernel"]);
}
