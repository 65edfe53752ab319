//! Line costs by sampling on NVIDIA's GPUs. `scripts/check-gpu` runs these; elsewhere they skip.

use serde_json::Value;

use super::captures::capture;
use crate::support::{Lab, TRACE, assert_contains, mock, number, program, tools};

macro_rules! on_nvidia {
    () => {
        match tools::driver().contains("nvidia") {
            true => Lab::new(),
            false => skip!("this driver is not NVIDIA's"),
        }
    };
}

fn lines(kernel: &Value) -> impl Iterator<Item = &Value> {
    kernel["lines"].as_array().unwrap().iter()
}

macro_rules! sampled {
    ($($case:ident),*) => {
        mod a_kernel_is_sampled_with {
            use super::*;
            $(
                #[test]
                fn $case() {
                    let lab = on_nvidia!();
                    let kernel = capture(&lab, &["--lines=gpu-samples"], stringify!($case)).hottest_kernel();
                    assert_eq!(kernel["method"], "gpu-samples", "{}", kernel["problems"]);
                    assert_eq!((&kernel["replay"]["output_matches"], &kernel["estimated"]), (&true.into(), &false.into()));
                    assert!(lines(&kernel).map(|line| line["share"].as_f64().unwrap()).sum::<f64>() > 0.99, "{kernel}");
                    assert!(lines(&kernel).any(|line| line["hardware"]["instructions"].as_u64() > Some(0)), "{}", kernel["problems"]);
                    assert!(lab.trace_files(".capture").is_empty());
                }
            )*
        }
    };
}

sampled!(arguments, drivers_choice, task, aliased, sub_buffers, images, other_images, svm, linked);

#[test]
fn an_inlined_function_has_its_own_cost_and_its_callers() {
    let lab = on_nvidia!();
    lab.write(
        "settle.h",
        "float settle(float x, int n) {\n    for (int i = 0; i < n; i++) x = x * x * 0.5f + 0.25f;\n    return x;\n}\n",
    );
    lab.write(
        "kernel.cl",
        "#include \"settle.h\"\n__kernel void loops(__global float *out, __global const int *next, int n1, int n2) {\n\
         float a = settle(get_global_id(0) * 1e-6f, n1);\nout[get_global_id(0)] = settle(a, n2);\n}\n",
    );
    let command = [program("lines"), "kernel.cl", "loops", "4194304", "6000", "2000", "3", "-I ."];
    let kernel = lab.record_with(&["--lines"], &command).hottest_kernel();
    let share = |file: &str, at, key: &str| {
        let line =
            lines(&kernel).find(|line| line["file"].as_str().unwrap().ends_with(file) && number(&line["line"]) == at);
        line.unwrap_or_else(|| panic!("{kernel}"))[key].as_f64().unwrap()
    };
    let shares = [
        share("settle.h", 2, "share"),
        share("kernel.cl", 3, "inclusive_share"),
        share("kernel.cl", 4, "inclusive_share"),
    ];
    assert!(shares.iter().zip([1.0, 0.75, 0.25]).all(|(share, truth)| (share - truth).abs() < 0.05), "{shares:?}");
    assert_contains(
        &lab.clscope(&["lines", TRACE, "--asm"]).stdout,
        &[if tools::on_path("nvdisasm").is_ok() { "FFMA" } else { "fma.rn.f32" }, "of size 4194304 / auto"],
    );
}

fn assert_falls_back(lab: &Lab, cupti: &str, code: &str, parts: &[&str]) {
    let recorded = capture(lab, &["--lines", "--no-savings", "--cupti", cupti], "task");
    let kernel = recorded.hottest_kernel();
    assert_eq!(
        (&kernel["method"], &kernel["problems"][0]["code"], recorded.total("untimed")),
        (&"counts".into(), &code.into(), 0)
    );
    recorded.assert_problem(code, parts);
}

#[test]
fn without_cupti_or_the_right_to_use_it_lines_are_counted() {
    let lab = on_nvidia!();
    assert_falls_back(&lab, "nowhere", "no-cupti", &["pip install nvidia-cuda-cupti"]);
    assert_falls_back(
        &lab,
        mock("cupti", &["-DINITIALIZE=35"]),
        "counters-forbidden",
        &["NVreg_RestrictProfilingToAdminUsers"],
    );
    assert_falls_back(&lab, mock("cupti", &["-DINITIALIZE=raise(SIGSEGV)"]), "replay-crashed", &["SIGSEGV"]);
}
