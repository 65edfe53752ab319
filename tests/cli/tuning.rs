//! `clscope tune` on PoCL, whose `pow` is very slow, and where a kernel that goes astray takes only its own process down.

use std::fs;

use serde_json::json;

use crate::any_driver::captures::replay;
use crate::any_driver::tuning::{HEAD, SETTLE, capture, change, tune};
use crate::support::{Lab, TRACE, assert_contains, eventually, mock, tools};

#[test]
fn a_slow_power_is_found_in_a_pythons_string_and_kept_only_within_the_tolerance() {
    let python = need!(tools::wheel_python());
    let lab = Lab::new().set("PYOPENCL_CTX", "0");
    let script = format!(
        "import numpy, pyopencl as cl, pyopencl.array\nqueue = cl.CommandQueue(cl.create_some_context())\n\
         program = cl.Program(queue.context, '''\n{HEAD}    int i = get_global_id(0);\n    out[i] = pow(in[i] + 0.1f, 5.0f);\n}}\n''').build()\n\
         data = cl.array.arange(queue, 4096, dtype=numpy.float32)\nout = cl.array.empty_like(data)\n\
         program.k(queue, (4096,), (64,), out.data, data.data, numpy.int32(0)).wait()\n"
    );
    lab.record_with(&["--capture", "k"], &[&python, &lab.write("app.py", &script)]);
    let exact = tune(&lab, &["--budget", "12"]);
    assert!(!exact["changes"].to_string().contains("\"pow\"") && exact["error"] == 0.0, "{exact:#}");
    assert_contains(exact["near_misses"][0]["text"].as_str().unwrap_or_default(), &["multiply"]);

    let text = lab.clscope(&["tune", TRACE, "--tolerance", "1e-5", "--budget", "12", "--patch", "k.patch"]).stdout;
    assert_contains(&text, &["times as fast", "largest relative error", "app.py:6", "rounds", "patch -p1"]);
    assert_eq!(lab.run(&["patch", "-p1", "-i", "k.patch"]).status, 0);
    assert_contains(&fs::read_to_string(lab.path("app.py")).unwrap(), &["out[i] = ((in[i] + 0.1f) * (in[i] + 0.1f) *"]);
}

#[test]
fn the_sizes_follow_a_macro_by_trial_or_by_formula() {
    let lab = Lab::new();
    let body =
        "for (int j = 0; j < WORK; j++) out[get_global_id(0) * WORK + j] = x * in[get_global_id(0) * WORK + j]; }";
    capture(&lab, &lab.write("k.cl", format!("{HEAD}{SETTLE}{body}")), "-D WORK=1 -DROUNDS=4000", &["1024", "16"]);
    let by_trial = tune(&lab, &["--define", "WORK=32", "--budget", "10"]);
    assert_contains(change(&by_trial, "WORK = 32")["host"].as_str().unwrap(), &["-DWORK=32"]);
    assert_contains(&by_trial["changes"].to_string(), &["the global size 32"]);

    let formulas = ["--global", "global0/WORK", "--local", "WORK>8?2:16", "--only-if", "WORK != 64"];
    let by_formula = tune(&lab, &[&["--define", "WORK=32,64", "--budget", "10"][..], &formulas].concat());
    assert_contains(
        change(&by_formula, "WORK = 32")["host"].as_str().unwrap(),
        &["the global size 32, and the local size 2"],
    );

    for (options, cause) in [
        (&["--define", "WROK=2"][..], "does not use the macro WROK"),
        (&["--define", "WORK=2", "--global", "N/WORK"], "cannot be worked out"),
        (&["--define", "WORK=2", "--local", "4,4"], "should have 1 size"),
        (&["--define", "WORK=2 -load"], "no spaces"),
        (&["--patch", "k.cl"], "is not a patch"),
    ] {
        let output = lab.clscope(&[&["tune", TRACE], options].concat());
        assert_eq!(output.status, 2, "{output:?}");
        assert_contains(&output.stderr, &[cause]);
    }
}

#[test]
fn a_dispatch_that_is_too_long_for_the_budget_is_refused() {
    let lab = Lab::new();
    let source = format!("{HEAD}{SETTLE} out[get_global_id(0)] = x; }}");
    capture(&lab, &lab.write("k.cl", source), "-DROUNDS=200000", &["64", "16"]);
    let output = lab.clscope(&["tune", TRACE, "--budget", "1ms"]);
    assert_ne!(output.status, 0);
    assert_contains(&output.stderr, &["not-tuned", "past the budget", "on less data"]);
}

#[test]
fn the_search_goes_on_past_a_crash_and_a_hang() {
    let lab = Lab::new();
    let astray = "if (ROUNDS == 300) out[1L << 45] = 0; while (ROUNDS == 200 && *(volatile global float *)in) {}";
    let source = format!("{HEAD}{SETTLE}{astray} out[get_global_id(0)] = x; }}");
    capture(&lab, &lab.write("k.cl", source), "-DROUNDS=20000", &["64", "16"]);
    let tuned = tune(&lab, &["--define", "ROUNDS=100,200,300", "--local", "16", "--budget", "10min"]);
    assert_eq!((&tuned["crashed"], &change(&tuned, "ROUNDS = 100")["kind"]), (&json!(2), &json!("define")));
}

#[test]
fn an_interrupted_search_gives_its_best_so_far() {
    let lab = Lab::new();
    let source = format!(
        "{HEAD}{SETTLE}while (ROUNDS == 100 && *(volatile global float *)in) {{}} out[get_global_id(0)] = x; }}"
    );
    capture(&lab, &lab.write("k.cl", source), "-DROUNDS=20000", &["64", "16"]);
    let scratch = lab.path("scratch");
    fs::create_dir(&scratch).unwrap();
    let lab = lab.set("TMPDIR", &scratch);
    let running =
        lab.start(&[tools::clscope(), "tune", TRACE, "--json", "--define", "ROUNDS=100,200", "--local", "16"]);
    let has_won = |folder: fs::DirEntry| {
        fs::read_to_string(folder.path().join("interim")).is_ok_and(|it| it.contains("ROUNDS = 200"))
    };
    eventually(|| fs::read_dir(&scratch).unwrap().flatten().any(has_won));
    running.signal(libc::SIGINT);
    let output = running.finish();
    let tuned = output.json();
    assert_eq!(
        (output.status, &tuned["is_confirmed"], &tuned["problems"][0]["code"]),
        (130, &json!(false), &json!("tuning-cut-short"))
    );
    assert_eq!(
        (&change(&tuned, "ROUNDS = 200")["kind"], fs::read_dir(&scratch).unwrap().count()),
        (&json!("define"), 0)
    );
}

/// Records on a CPU that plays a GPU, which it goes on doing for `tune`.
fn captured_on_a_gpu(statement: &str) -> Lab {
    let lab = Lab::new().set("FAULT", "gpu").set("OPENCL_LAYERS", mock("layer", &[]));
    let source = format!("{HEAD}{SETTLE}{statement} out[get_global_id(0)] = x; }}");
    capture(&lab, &lab.write("k.cl", source), "-DROUNDS=20000", &["64", "16"]);
    lab
}

#[test]
fn variants_that_were_built_ahead_are_each_judged_as_themselves() {
    let lab = captured_on_a_gpu("if (ROUNDS == 50) x = 7;");
    let tuned = tune(&lab, &["--define", "ROUNDS=2,50,100,2000", "--local", "16", "--budget", "10min"]);
    assert_eq!((&tuned["is_confirmed"], &change(&tuned, "ROUNDS = 100")["kind"]), (&json!(true), &json!("define")));
}

#[test]
fn on_a_gpu_the_next_variant_is_built_during_a_trial_by_a_process_that_ends_with_the_search() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        skip!("there is no core to spare for builds");
    }
    let lab = captured_on_a_gpu("while (ROUNDS == 200 && *(volatile global float *)in) {}");
    let scratch = lab.path("scratch");
    fs::create_dir(&scratch).unwrap();
    let lab = lab.set("TMPDIR", &scratch);
    let running = lab.start(&[tools::clscope(), "tune", TRACE, "--define", "ROUNDS=100,200", "--local", "16"]);
    eventually(|| !lab.run(&["find", &scratch, "-name", "*.binary", "-size", "+0"]).stdout.is_empty());
    running.signal(libc::SIGINT);
    assert_eq!(running.finish().status, 130);
    let names_scratch = |process: fs::DirEntry| {
        fs::read_to_string(process.path().join("cmdline")).is_ok_and(|words| words.contains(&scratch))
    };
    eventually(|| !fs::read_dir("/proc").unwrap().flatten().any(names_scratch));
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
}

#[test]
fn a_variant_that_is_right_on_one_capture_only_is_not_taken() {
    let lab = Lab::new();
    let source = format!("{HEAD}{SETTLE} out[get_global_id(0)] = width == 64 ? ROUNDS : x; }}");
    capture(&lab, &lab.write("k.cl", source), "-DROUNDS=20000", &["1024", "16", "64", "16"]);
    let tuned = tune(&lab, &["--define", "ROUNDS=100", "--local", "16", "--dispatch", "2", "--budget", "8"]);
    assert!(tuned["differing"] != 0 && !tuned["changes"].to_string().contains("ROUNDS ="), "{tuned:#}");
}

#[test]
fn a_kernel_with_a_job_for_each_group_has_its_global_size_tuned_too() {
    let lab = Lab::new();
    let source = format!(
        "{HEAD} for (int j = get_local_id(0); j < 8; j += get_local_size(0)) out[get_group_id(0) * 8 + j] = in[j]; }}"
    );
    capture(&lab, &lab.write("k.cl", source), "", &["20", "4"]);
    let outcome = replay(&lab, &["--tune-local"]);
    let tuning = &outcome["tuning"];
    assert!(
        tuning["keeps_groups"] == true
            && tuning["tried"].as_array().unwrap().iter().all(|it| it["output_matches"] == true),
        "{tuning}"
    );
    assert_eq!(outcome["global"][0].as_u64(), outcome["local"][0].as_u64().map(|size| size * 5));
    // A size is never compared with itself.
    assert_eq!(outcome["baseline"].is_null(), tuning["best"] == json!([4]));
}
