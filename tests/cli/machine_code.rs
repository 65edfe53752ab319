//! Machine code from Intel's real driver, in its simulation, and from AMD's compiler, through a layer.

#![cfg(target_arch = "x86_64")]

use serde_json::{Value, json};

use crate::faulty_drivers::record_with;
use crate::support::{Lab, TRACE, assert_contains, mock, number, program, tools};

const KERNELS: &str = "crates/doctor/src/known_answers/kernels.cl";
const ITEMS: u64 = 256;

/// The first layer in the list is the one nearest the driver, where one that plays a GPU must be.
fn launch(lab: &Lab, options: &[&str], file: &str, kernel: &str) {
    let script = r#"case $OPENCL_LAYERS in *:*) OPENCL_LAYERS=${OPENCL_LAYERS#*:}:${OPENCL_LAYERS%%:*};; esac; LOCAL=64 exec "$@""#;
    let command = ["sh", "-c", script, "sh", program("lines"), file, kernel, &ITEMS.to_string(), "300", "100", "1"];
    lab.record_with(options, &command);
}

fn built_kernels(lab: &Lab, options: &[&str]) -> Value {
    let output = lab.clscope(&[&["builds", TRACE, "--asm", "--json"], options].concat());
    assert_eq!(output.status, 0, "{output:?}");
    output.json()["builds"][0]["disassembly"]["kernels"].take()
}

#[track_caller]
fn line<'a>(code: &'a Value, text: &str) -> &'a Value {
    let found = code["lines"].as_array().unwrap().iter().find(|mix| mix["text"].as_str().unwrap().contains(text));
    found.unwrap_or_else(|| panic!("no line has {text:?}: {code}"))
}

/// Checks what any GPU's code for the kernel `known` must have.
#[track_caller]
fn assert_is_known(code: &Value) {
    for (text, class) in
        [("= in[i]", "global"), ("tile[l] =", "local"), ("native_sqrt", "special"), ("a * a", "vector")]
    {
        assert!(line(code, text)["instructions"][class].is_u64(), "{class}: {}", line(code, text));
    }
    let instructions = code["instructions"].as_array().unwrap();
    let load = instructions.iter().rfind(|it| it["line"] == 6 && it["class"] == "global").unwrap();
    let waiter =
        instructions.iter().find(|it| it["waits_for"].as_array().is_some_and(|all| all.contains(&load["address"])));
    assert_eq!(waiter.map(|it| &it["line"]), Some(&json!(7)), "{code}");
    let mut loops = Vec::from_iter(
        code["loops"].as_array().unwrap().iter().map(|it| [&it["first_line"], &it["last_line"]].map(number)),
    );
    loops.dedup();
    assert_eq!((loops, &instructions.last().unwrap()["class"]), (vec![[9, 10], [11, 12]], &json!("branch")));
}

/// PoCL will not do as the CPU: Debian's comgr shares its LLVM, and the two cannot be in one process.
fn amd_lab(processor: &str) -> Result<Lab, String> {
    tools::on_path("clang-19")?;
    tools::file("/usr/lib/x86_64-linux-gnu/libamd_comgr.so.2")?;
    let libraries = tools::file("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")?;
    Ok(Lab::new()
        .drivers(&[&tools::file("target/tools/lib/libintelocl.so")?])
        .set("OPENCL_LAYERS", mock("amd_compiler", &[]))
        .set("PROCESSOR", processor)
        .set("DEVICE_LIBRARIES", &libraries))
}

#[test]
fn intels_code_is_shown_although_the_replay_fails() {
    let lab = need!(crate::intel_gpu::lab());
    launch(&lab, &["--lines"], &tools::in_repository(KERNELS), "known");
    let kernel = lab.clscope(&["lines", TRACE, "--asm", "--json"]).json()["kernels"][0].take();
    let code = &kernel["machine_code"];
    assert_eq!(
        (&kernel["method"], &code["target"], &code["work_items"]),
        (&Value::Null, &json!("Xe-LP"), &Value::Null)
    );
    assert_eq!(kernel["instructions"], code["instructions"]);
    assert_is_known(code);
    assert_contains(
        &lab.clscope(&["lines", TRACE, "--asm"]).stdout,
        &["Machine code for Xe-LP", "math.sqt", "(line 6)"],
    );
    assert!(lab.clscope(&["lines", TRACE, "--json"]).json()["kernels"][0]["machine_code"].is_null());
}

#[test]
fn a_kernel_that_was_never_launched_has_code_and_its_spills_have_lines() {
    let lab = need!(crate::intel_gpu::lab()).set("ProductFamilyOverride", "dg2").set("HardwareInfoOverride", "8x4x16");
    let each = |statement: &str| String::from_iter((0..24).map(|n| statement.replace('N', &n.to_string()))) + "\n";
    let source = [
        "kernel void idle(global float *out, global int *in, int a, int b) {}\n",
        "kernel void crowded(global float16 *data, int trips) { float16 sum = 0;\n",
        &each("float16 vN = data[get_global_id(0) * 24 + N];"),
        "for (int k = 0; k < trips; k++) {\n",
        &each("vN = vN * sum + 1; sum += vN;"),
        "} data[get_global_id(0)] = sum; }",
    ];
    launch(&lab, &[], &lab.write("crowded.cl", source.concat()), "idle");
    let kernels = built_kernels(&lab, &["crowded"]);
    let code = &kernels[0]["machine_code"];
    assert_eq!((kernels.as_array().unwrap().len(), &code["target"]), (1, &json!("Xe-HPG")));
    assert!(number(&line(code, "v0 * sum")["instructions"]["scratch"]) > 0);
    assert_contains(
        &lab.clscope(&["builds", TRACE, "--asm"]).stdout,
        &["Kernel idle", "Lines that use scratch memory"],
    );
}

#[test]
fn amds_instructions_run_as_often_as_their_blocks() {
    for processor in ["gfx90a", "gfx1030"] {
        let lab = need!(amd_lab(processor));
        launch(&lab, &["--lines", "--no-savings"], &tools::in_repository(KERNELS), "known");
        let code = lab.clscope(&["lines", TRACE, "--asm", "--json"]).json()["kernels"][0]["machine_code"].take();
        assert_is_known(&code);
        assert_eq!(
            (&code["target"], &code["work_items"], &code["is_measured"]),
            (&json!(processor), &json!(ITEMS), &json!(false))
        );
        // A multiplication and a multiply-add.
        assert_eq!(
            ["a * a", "b * b"].map(|body| number(&line(&code, body)["executions"]["vector"]) / ITEMS / 100),
            [6, 2]
        );
        assert_eq!(line(&code, "native_sqrt")["executions"]["special"], ITEMS);
        assert!(
            line(&built_kernels(&lab, &["tabled"])[0]["machine_code"], "] = k")["instructions"]["scratch"].is_u64()
        );
    }
}

#[test]
fn unrolled_hoisted_and_conditional_code_is_not_counted_by_its_line() {
    const SOURCE: &str = "float twice(float x) {
            return native_exp2(x);
        }
        kernel void k(global float *out, global int *in, int trips, int other) {
            int i = get_global_id(0);
            float a = i;
            #pragma unroll 8
            for (int k = 0; k < trips; k++)
                a = native_sin(a) * native_sqrt((float)other);
            for (int k = 0; k < other; k++) {
                #pragma unroll
                for (int j = 0; j < 4; j++)
                    a = twice(a * 0.25f) - 1;
                if ((i + k) % 4 == 0) {
                    atomic_inc(in + i);
                }
            }
            out[i] = a;
        }";
    let lab = need!(amd_lab("gfx1030"));
    launch(&lab, &["--lines", "--no-savings"], &lab.write("k.cl", SOURCE), "k");
    let code = lab.clscope(&["lines", TRACE, "--asm", "--json"]).json()["kernels"][0]["machine_code"].take();
    let runs = |opcode: &str| {
        let found = code["instructions"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["text"].as_str().unwrap().starts_with(opcode));
        found.map(|it| number(&it["executions"])).sum::<u64>() / ITEMS
    };
    assert_eq!(["v_sin", "v_sqrt", "v_exp", "global_atomic"].map(runs), [300, 1, 400, 25], "{code}");
    assert_eq!(Vec::from_iter(code["loops"].as_array().unwrap().iter().map(|it| number(&it["unrolled"]))), [8, 1, 1]);
}

#[test]
fn what_the_compiler_removes_costs_nothing_in_the_estimate() {
    const SOURCE: &str = "kernel void k(global float *out, global int *in, int trips, int other) {
            float a = get_global_id(0), unused = a;
            for (int k = 0; k < trips; k++) unused = sin(unused) * exp(unused);
            for (int k = 0; k < other; k++) a = a * a * 0.5f + 0.25f;
            out[get_global_id(0)] = a;
        }";
    let lab = need!(amd_lab("gfx1030"));
    launch(&lab, &["--lines", "--no-savings"], &lab.write("k.cl", SOURCE), "k");
    let kernel = lab.clscope(&["lines", TRACE, "--json"]).json()["kernels"][0].take();
    let [removed, kept] = [2, 3].map(|at| &kernel["lines"][at]);
    assert_eq!((&removed["share"], number(&removed["executions"]) / ITEMS), (&json!(0.0), 300), "{kernel}");
    assert!(kept["share"].as_f64() > Some(0.0) && kernel.get("estimate").is_none(), "{kernel}");
}

#[test]
fn a_long_kernel_gets_no_experiments_on_a_gpu_that_may_have_a_watchdog() {
    let lab = need!(amd_lab("gfx1030"));
    // The device's weights are false here, and must not be kept for other tests.
    let cache = lab.path("cache");
    let lab = lab.set("COMMAND_NS", "300000000").set("XDG_CACHE_HOME", &cache);
    launch(&lab, &["--lines"], &tools::in_repository(KERNELS), "known");
    let kernel = lab.clscope(&["lines", TRACE, "--json"]).json()["kernels"][0].take();
    let loops = Vec::from_iter(kernel["savings"].as_array().unwrap().iter().filter(|it| it["what"] == "loop"));
    assert_eq!(loops.len(), 2, "{kernel}");
    for saving in loops {
        assert_eq!(saving["share"], Value::Null);
        assert_contains(saving["reason"].as_str().unwrap(), &["300 ms", "watchdog"]);
    }
}

/// `scripts/check-vendors` runs this on the newest drivers.
#[test]
fn a_named_compiler_gives_the_known_code() {
    let (Ok(driver), Ok(device)) = (std::env::var("CLSCOPE_TEST_COMPILER"), std::env::var("CLSCOPE_TEST_COMPILE_FOR"))
    else {
        skip!("CLSCOPE_TEST_COMPILER names no driver")
    };
    let lab = Lab::new();
    // In a program of many kernels, Intel's driver leaves some of their symbols without a name.
    let others = (0..20).map(|n| format!("kernel void other{n}(global int *data) {{ data[0] *= {n}; }}\n"));
    let source = std::fs::read_to_string(tools::in_repository(KERNELS)).unwrap() + &String::from_iter(others);
    launch(&lab, &[], &lab.write("many.cl", source), "known");
    let kernels = built_kernels(&lab.drivers(&[&driver]), &["--device", &device]);
    for kernel in kernels.as_array().unwrap() {
        let (name, code) = (kernel["name"].as_str().unwrap(), &kernel["machine_code"]);
        assert_eq!(kernel["problem"], Value::Null);
        match name {
            "known" => assert_is_known(code),
            "tabled" => {}
            _ => _ = line(code, &format!("{name}(")),
        }
    }
    assert_eq!(kernels.as_array().unwrap().len(), 22);
}

#[test]
fn what_keeps_code_from_being_shown_is_named() {
    let lab = Lab::new();
    let run = record_with(&lab, "gpu", &["--lines", "--no-savings"], &[program("launches"), "3"]);
    assert!(run.problem("no-machine-code").is_none());
    assert_contains(&lab.clscope(&["lines", TRACE, "--asm"]).stdout, &["no-machine-code", "own GPU drivers"]);
    assert!(!lab.clscope(&["lines", TRACE]).stdout.contains("no-machine-code"));

    let file = tools::in_repository(KERNELS);
    lab.record(&[program("lines"), &file, "tabled", "64", "1", "1", "1", "-DX=1 -I -load"]);
    let cases = [
        (&[][..], "untrusted-trace"),
        (&["--trust"], "no-machine-code"),
        (&["--trust", "--device", "0"], "no-machine-code"),
    ];
    for (options, code) in cases {
        let output = lab.clscope(&[&["builds", TRACE, "--asm", "--json"], options].concat());
        assert_eq!((output.status, &output.json()["builds"][0]["disassembly"]["problem"]["code"]), (1, &json!(code)));
    }
}
