//! Ranges and pauses that the program asks for itself.

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, clscope, mock, number, program, tools};

fn ranges(report: &Value) -> Value {
    let rows = report["ranges"].as_array().unwrap().iter();
    let mut rows: Vec<_> =
        rows.map(|row| json!([row["name"], row["depth"], row["count"], row["dispatches"]])).collect();
    rows.sort_by_key(Value::to_string);
    rows.into()
}

#[test]
fn a_report_is_grouped_by_ranges() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("markers"), "frames"]);
    run.assert_dispatches(36);
    assert_eq!(ranges(&run.report), json!([["frame", 0, 4, 12], ["inner", 1, 4, 8], ["set-up", 0, 1, 5]]));
    let frame = run.rows("ranges").iter().find(|row| row["name"] == "frame").unwrap();
    let own = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let own = own.iter().filter(|call| call["range"] == "frame" || call["range"] == "inner");
    let raw_ns = |call: &Value| number(&call["command"]["raw"]["end_ns"]) - number(&call["command"]["raw"]["start_ns"]);
    assert_eq!((number(&frame["kernel_ns"]), &frame["kernels"][0]["name"]), (own.map(raw_ns).sum(), &json!("add")));
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["Ranges", "· inner"]);
}

#[test]
fn a_report_is_limited_to_a_range_on_every_thread() {
    let lab = Lab::new();
    let run = lab.record(&[program("markers"), "frames"]);
    let limited = lab.clscope(&["report", TRACE, "--json", "--range", "frame"]).json();
    let totals = ["calls", "commands", "dispatches", "untimed"].map(|name| number(&limited["totals"][name]));
    assert_eq!((totals, &limited["kernels"][0]["name"]), ([28, 28, 24, 0], &json!("add")));
    assert_eq!(ranges(&limited), json!([["frame", 0, 4, 12], ["inner", 1, 4, 8]]));
    let wall = |name| number(&limited["wall"][name]);
    assert!(wall("paused_ns") > number(&run.report["wall"]["builds_ns"]) && wall("builds_ns") == 0, "{limited:#}");
    assert!(limited["memory"]["leaked_bytes"].is_null(), "{:#}", limited["memory"]);
    assert_eq!(run.calls(&["--range", "inner"]).len(), 8);

    let unknown = lab.clscope(&["report", TRACE, "--range", "Frame"]);
    assert_eq!(unknown.status, 2);
    assert_contains(&unknown.stderr, &["no range named \"Frame\"", "\"frame\", \"inner\""]);
}

#[test]
fn a_programs_pauses_take_effect_at_once() {
    let lab = Lab::new();
    for options in [&[][..], &["--paused"]] {
        let run = lab.record_with(options, &[program("markers"), "windows"]);
        run.assert_dispatches(1000);
        assert_eq!((run.total("calls"), &run.rows("kernels")[0]["name"]), (2000, &json!("add")));
        run.assert_problem("partial-recording", &["the program's own pauses"]);
        assert!(number(&run.report["wall"]["kernels_ns"]) > 0 && run.report["wall"]["builds_ns"] == 0);
    }
}

#[test]
fn careless_marking_harms_nothing_and_is_pointed_out() {
    let lab = Lab::new();
    let run = lab.record_unnoticed(&[program("markers"), "careless"]);
    assert_eq!(run.total("dispatches"), 1);
    run.assert_problem("too-many-ranges", &["303 ranges"]);
    run.assert_problem("unended-ranges", &["(other ranges)"]);
    let names: Vec<_> = run.rows("ranges").iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert!(["(unnamed)", &"x".repeat(256), "\x1b[31m\u{fffd}"].iter().all(|name| names.contains(name)));
    assert!(!lab.clscope(&["report", TRACE, "--all"]).stdout.contains('\x1b'));
}

#[test]
fn amds_functions_work_linked_or_from_the_header() {
    let check = |run: Recorded<'_>| {
        assert_eq!((&*run.output.stdout, run.total("dispatches")), ("0 -3 -5 0 -11 0\n", 2));
        assert_eq!(ranges(&run.report), json!([["final", 0, 1, 2], ["old", 1, 1, 2]]));
        assert_eq!([0, 1].map(|row| &run.rows("ranges")[row]["group"]), ["work", "legacy"]);
    };
    let flags = ["-DLINKED_TO_AMD", mock("amd_markers", &[]), "-lOpenCL"];
    let (lab, linked) = (Lab::new(), tools::compile("programs/markers.c", "markers", &flags).unwrap());
    assert_eq!(lab.run(&[linked, "amd"]).stdout, "-4 -4 -4 -4 -4 -4\n");
    check(lab.record(&[linked, "amd"]));
    check(lab.record_with(&["--amd-markers"], &["env", linked, "amd"]));
    check(lab.record(&[program("markers"), "amd"]));
    let cache = lab.path("a cache");
    check(lab.set("XDG_CACHE_HOME", &cache).record(&[linked, "amd"]));
}

#[test]
fn the_header_suits_any_dialect_and_links_nothing() {
    let lab = Lab::new();
    lab.write("clscope.h", lab.run(&[clscope(), "header"]).stdout);
    let body =
        "#ifdef __cplusplus\nclscope_range scoped(\"a\"); amdtScopedMarker old(\"b\", 0);\n#endif\nclscope_resume();";
    lab.write("user.c", format!("#include \"clscope.h\"\nint main(void) {{\n{body} return 0; }}\n"));
    for dialect in [
        &["cc", "-std=c89"][..],
        &["cc", "-std=c17", "-DCLSCOPE_DISABLE"],
        &["c++", "-xc++", "-std=c++98"],
        &["c++", "-xc++", "-std=c++20"],
    ] {
        let flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-DCLSCOPE_AMD_MARKERS", "-o", "user", "user.c"];
        let built = lab.run(&[dialect, &flags].concat());
        assert_eq!((built.status, lab.run(&["./user"]).status), (0, 0), "{dialect:?} {built:?}");
    }
    assert_eq!(ranges(&lab.record(&["./user"]).report), json!([["a", 0, 1, 0], ["b", 1, 1, 0]]));
}

#[test]
fn any_language_can_call_the_marker() {
    const SCRIPT: &str = "import ctypes, os\n\
        agent = os.environ.get('CLSCOPE_AGENT_PATH')\n\
        mark = ctypes.CDLL(agent).clscope_marker if agent else lambda *_: 0\n\
        mark(0, 'größe'.encode(), None), print(1), mark(1, None, None)\n";
    let (lab, python) = (Lab::new(), need!(tools::on_path("python3")));
    let script = lab.write("user.py", SCRIPT);
    assert_eq!(lab.run(&[&python, &script]).stdout, "1\n");
    assert_eq!(ranges(&lab.record(&[&python, &script]).report), json!([["größe", 0, 1, 0]]));
}
