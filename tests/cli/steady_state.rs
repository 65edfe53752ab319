//! Iterations, the parts of a run, `--overhead`, and the gate on a loop.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, TRACE, assert_contains, mock, number, program};

fn record_steps<'a>(lab: &'a Lab, options: &[&str], arguments: [&str; 3]) -> Recorded<'a> {
    lab.record_unnoticed_with(options, &[&[program("stepping")], &arguments[..]].concat())
}

/// Stores a calibration: the price of an event on the host, and that of stamping it on the device.
fn set_prices(lab: &Lab, run: &Recorded<'_>, [event_ns, stamped_ns]: [f64; 2]) {
    let [name, platform, driver] = ["name", "platform", "driver"].map(|key| &run.report["devices"][0][key]);
    let prices = json!({
        "enqueue_ns": 0, "enqueue_with_event_ns": event_ns, "reading_ns": 0, "stamped_ns": stamped_ns
    });
    let all = json!([{ "device": name, "platform": platform, "driver": driver, "prices": prices }]);
    fs::write(lab.trace_files("manifest.json")[0].with_file_name("calibration.json"), all.to_string()).unwrap();
}

#[test]
fn the_summary_and_the_report_lead_with_the_loop() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["60", "2", "0"]);
    assert_eq!(run.report["iterations"]["count"], 60);
    assert_contains(&run.output.stderr, &["60 iterations of 4 commands"]);
    let text = lab.clscope(&["report", TRACE]).stdout;
    assert!(text.find("60 iterations").unwrap() < text.find("Where the time went").unwrap(), "{text}");
}

#[test]
fn a_program_with_no_loop_says_so() {
    let lab = Lab::new();
    assert_eq!(record_steps(&lab, &[], ["1", "1", "0"]).report["iterations"], Value::Null);
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["No loop"]);
    let refused = lab.clscope(&["report", TRACE, "--steady"]);
    assert_eq!(refused.status, 2);
    assert_contains(&refused.stderr, &["has no loop", "--from"]);
}

#[test]
fn a_part_has_only_its_own_commands() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["60", "1", "100"]);
    let report = |options: &[&str]| lab.clscope(&[&["report", TRACE, "--json"], options].concat()).json();
    let (steady, steps) = (report(&["--steady"]), 60 - number(&run.report["iterations"]["warm_up"]));
    assert_eq!([&steady["totals"]["commands"], &steady["wall"]["builds_ns"]], [3 * steps, 0]);
    assert!(!lab.clscope(&["report", TRACE, "--steady"]).stdout.contains("paused"));

    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let [from, to] = [20, 70].map(|at| format!("{}ns", launches[at]["start_ns"]));
    let part = ["--from", &from, "--to", &to];
    assert_eq!(report(&part)["totals"]["dispatches"], 50);
    let compared = lab.clscope(&[&["diff", TRACE, TRACE, "--json"], &part[..]].concat()).json();
    assert_eq!(compared["kernels"][0]["new"]["count"], 25);
    let export = ["export", TRACE, "--to", "csv", "--table", "commands", "-o", "part.csv"];
    assert_eq!(lab.clscope(&[&export, &part[..]].concat()).status, 0);
    assert_eq!(fs::read_to_string(lab.path("part.csv")).unwrap().lines().count(), 1 + 75);

    for (options, cause) in [(["--from=2", "--to=1"], "later than --from"), (["--from=1h", "--all"], "before --from")] {
        let refused = lab.clscope(&[&["report", TRACE], &options[..]].concat());
        assert_eq!(refused.status, 2);
        assert_contains(&refused.stderr, &[cause]);
    }
}

#[test]
fn the_steady_state_of_a_host_that_runs_ahead_has_neither_start_up_nor_what_follows() {
    let lab = Lab::new();
    let run = lab.record_unnoticed_with(&[], &[program("running_ahead")]);
    let started_ns = number(&run.calls(&["--name", "clSetUserEventStatus"])[0]["start_ns"]);
    let [warm_up, end_ns] = ["warm_up", "end_ns"].map(|key| number(&run.report["iterations"][key]));
    let steady = lab.clscope(&["report", TRACE, "--json", "--steady"]).json();
    assert_eq!([&steady["totals"]["commands"], &steady["totals"]["dispatches"]], [60 - warm_up; 2]);
    let [busy_ns, counted_ns] = [&steady["totals"]["busy_ns"], &steady["limit"]["counted_ns"]].map(number);
    assert!(0 < busy_ns && busy_ns <= counted_ns && counted_ns <= end_ns - started_ns, "{}", steady["wall"]);
    for parts in [&steady["critical_path"]["parts"], &steady["idle"]["parts"]] {
        assert!(number(&parts["latency_ns"]) < counted_ns, "{parts}");
    }
}

#[test]
fn a_page_can_hold_only_a_part() {
    let lab = Lab::new();
    // The part lies beyond the calls that a whole run's page keeps.
    let launches = record_steps(&lab, &[], ["9000", "1", "0"]).calls(&["--name", "clEnqueueNDRangeKernel"]);
    let [from, to] = [17_000, 17_050].map(|at| format!("{}ns", launches[at]["start_ns"]));
    let snapshot = |part: &[&str]| {
        assert_eq!(lab.clscope(&[&["export", TRACE, "--to", "html", "-o", "page.html"], part].concat()).status, 0);
        let page = fs::read_to_string(lab.path("page.html")).unwrap();
        ["snapshot", "calls"].map(|id| {
            let json = page.split_once(&format!(r#"id="{id}">"#)).unwrap().1.split_once("</script>").unwrap().0;
            serde_json::from_str::<Value>(json).unwrap()
        })
    };
    let [part, calls] = snapshot(&["--from", &from, "--to", &to]);
    assert_eq!(part["summary"]["report"]["totals"]["dispatches"], 50);
    let spans =
        part["summary"]["catalog"]["tracks"].as_array().unwrap().iter().filter(|track| track["kind"] != "counter");
    assert_eq!(Vec::from_iter(spans.map(|track| number(&track["spans"]))), [75, 75, 25]);
    let calls = calls.as_array().unwrap();
    assert_eq!((calls.len(), &calls[0]["record"]["start_ns"]), (75, &launches[17_000]["start_ns"]));
    assert_eq!(calls[0]["record"]["args"], launches[17_000]["args"]);
    assert!(!part["route"].to_string().contains("paused") && part["omissions"].as_array().unwrap().len() == 1);
    assert_eq!(snapshot(&[])[0]["summary"]["report"]["totals"]["dispatches"], 18_000);
}

#[test]
fn a_budget_times_whole_iterations_and_marks_the_totals() {
    let lab = Lab::new();
    let run = record_steps(&lab, &["--overhead", "0.1"], ["3000", "1", "0"]);
    assert_eq!((run.total("dispatches"), &run.report["totals"]["estimated"]), (6000, &json!(true)));
    let iterations = &run.report["iterations"];
    assert_eq!([&iterations["count"], &iterations["is_undisturbed"]], [&json!(3000), &json!(true)]);
    assert!(number(&iterations["typical"]["kernels_ns"]) > 0);
    assert_eq!(run.report["overhead"]["slowdown_measured"], true);
    let reads = run.calls(&["--name", "clEnqueueReadBuffer"]);
    assert!(reads.iter().filter(|read| read["command"]["status"] == "skipped").count() > 1500);
    run.assert_problem("estimated-times", &["in bursts"]);

    let totals = lab.clscope(&["diff", TRACE, TRACE, "--json"]).json()["totals"].take();
    let typical = totals.as_array().unwrap().iter().find(|row| row["name"] == "Typical kernel time").unwrap();
    let medians_ns: u64 = run.rows("kernels").iter().map(|row| number(&row["median_ns"])).sum();
    assert!(number(&typical["new"]).abs_diff(3000 * medians_ns) <= 30 * medians_ns, "{typical}");
}

#[test]
fn the_first_burst_does_not_stand_for_the_loop() {
    let lab = Lab::new();
    let run = lab.record_with(&["--overhead", "10"], &[program("cooling"), "600", "40000"]);
    let first = &run.calls(&["--name", "clEnqueueNDRangeKernel"])[..64];
    let times = first.iter().map(|call| number(&call["command"]["end_ns"]) - number(&call["command"]["start_ns"]));
    let hot_ns = times.min().unwrap();
    let (kernel, typical) = (&run.rows("kernels")[0], &run.report["iterations"]["typical"]);
    assert!(number(&kernel["median_ns"]) < hot_ns / 10 && number(&kernel["max_ns"]) >= hot_ns, "{kernel}");
    assert!(number(&typical["kernels_ns"]) < hot_ns / 10, "{typical}");
    assert!(kernel["error_ns"].is_u64() && !run.output.stderr.contains("after the start"), "{kernel}");
}

#[test]
fn totals_that_rest_on_the_start_alone_have_a_warning_and_no_error() {
    let lab = Lab::new();
    let run = lab.record_with(&["--overhead", "0.1"], &[program("cooling"), "64", "1000"]);
    assert!(run.rows("kernels")[0]["error_ns"].is_null() && run.report["totals"]["kernel_error_ns"].is_null());
    assert_contains(&run.output.stderr, &["warning[estimated-times]", "timed after the start"]);
}

/// Records on a driver that passes for NVIDIA's.
fn record_switchable<'a>(lab: &'a Lab, budget: &str, command: &[&str]) -> Recorded<'a> {
    let script = format!("OPENCL_LAYERS={}:$OPENCL_LAYERS exec \"$@\"", mock("switchable", &[]));
    let run = lab.record_unnoticed_with(&["--overhead", budget], &[&["sh", "-c", &script, "sh"], command].concat());
    assert_eq!(run.problem("untimed-commands"), None);
    run
}

fn drivers_count(lab: &Lab, name: &str) -> u64 {
    number(&serde_json::from_slice::<Value>(&fs::read(lab.path("counts")).unwrap()).unwrap()[name])
}

#[test]
fn where_a_driver_allows_it_queues_are_not_profiled_between_bursts() {
    record_switchable(&Lab::new(), "0.1", &[program("repeating"), "3000", "4"]);
    let lab = Lab::new();
    let run = record_switchable(&lab, "0.1", &[program("repeating"), "3000", "1"]);
    assert_eq!(run.rows("kernels")[0]["untimed"], drivers_count(&lab, "unprofiled"));
    assert_eq!(run.report["overhead"]["slowdown_is_lower_bound"], false);
}

#[test]
fn where_reading_times_is_dear_those_of_streaks_are_read_while_the_program_waits() {
    let lab = Lab::new();
    let run = record_switchable(&lab, "5", &[program("rebuilding"), "4000"]);
    let launches = run.calls(&["--name", "clEnqueueNDRangeKernel"]);
    let are_timed =
        launches.chunks(16).map(|step| step.iter().filter(|it| it["command"]["status"] != "skipped").count());
    let (in_streaks, in_bursts): (Vec<_>, Vec<_>) = are_timed.partition(|&timed| timed <= 1);
    let [in_streaks, in_bursts] = [in_streaks, in_bursts].map(|counts| counts.iter().sum::<usize>() as u64);
    let [before, after] = ["read_before_waits", "read_after_waits"].map(|name| drivers_count(&lab, name));
    assert!(in_streaks > 100 && before > in_streaks / 2, "{before} of {in_streaks}");
    assert!((in_bursts / 2..=in_bursts).contains(&after), "{after} of {in_bursts}");
}

#[test]
fn the_programs_own_events_are_priced_if_only_clscope_asked_for_their_times() {
    let lab = Lab::new();
    let run = lab.record(&[program("repeating"), "2000", "1"]);
    set_prices(&lab, &run, [0.0, 0.0]);
    let free = lab.clscope(&["report", TRACE, "--json"]).json()["overhead"]["slowdown"].as_f64();
    set_prices(&lab, &run, [1e8, 0.0]);
    assert!(lab.clscope(&["report", TRACE, "--json"]).json()["overhead"]["slowdown"].as_f64() > free);
}

#[test]
fn where_stamping_fills_the_commands_it_is_priced_and_idle_time_is_unknown() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["5000", "1", "0"]);
    set_prices(&lab, &run, [1e8, 1e8]);
    let report = lab.clscope(&["report", TRACE, "--json"]).json();
    let (iterations, slowdown) = (&report["iterations"], report["overhead"]["slowdown"].as_f64().unwrap());
    let typical = |key: &str| number(&iterations["typical"][key]) as f64;
    let first_launch = &run.calls(&["--name", "clEnqueueNDRangeKernel"])[2 * number(&iterations["warm_up"]) as usize];
    let steady_ns = (number(&iterations["end_ns"]) - number(&first_launch["start_ns"])) as f64;
    let typical_share = typical("total_ns") * (5000 - number(&iterations["warm_up"])) as f64 / steady_ns;
    assert!((1.0 - 1.0 / slowdown - typical_share.min(0.9)).abs() < 0.01, "{slowdown}, {iterations}");
    let most_ns = (iterations["alone_ns"].as_f64().unwrap_or(0.0) / 10.0).max(typical("idle_ns"));
    let is_unknown = typical("kernels_ns") + typical("transfers_ns") > most_ns;
    assert_eq!(iterations["idle_share"].is_null(), is_unknown, "{iterations}");
}

#[test]
fn a_costly_driver_draws_a_warning_and_its_cost_is_not_idle_time() {
    let lab = Lab::new();
    let run = record_steps(&lab, &[], ["100", "1", "3000"]);
    set_prices(&lab, &run, [1e8, 0.0]);
    let priced = lab.clscope(&["report", TRACE, "--json"]).json();
    assert!(priced["overhead"]["slowdown"].as_f64().unwrap() > 1.1 && priced["overhead"]["calibrated"] == true);
    assert!(number(&priced["idle"]["total_ns"]) + 100_000_000 < number(&run.report["idle"]["total_ns"]));
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["warning[overhead]", "--overhead 10"]);
}

#[test]
fn a_run_that_had_fewer_cores_has_more_noise_and_a_note() {
    let lab = Lab::new();
    record_steps(&lab, &[], ["50", "1", "10000"]);
    let file = &lab.trace_files("manifest.json")[0];
    let mut manifest: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert!((0.0..=number(&manifest["cores"]) as f64).contains(&manifest["cores_taken"].as_f64().unwrap()));
    for (name, taken) in [("quiet", 0.0), ("crowded", 1.0)] {
        (manifest["cores"], manifest["cores_taken"]) = (json!(2), json!(taken));
        fs::write(file, manifest.to_string()).unwrap();
        assert_eq!(lab.run(&["cp", "-r", TRACE, name]).status, 0);
    }
    let compared = |new: &str| lab.clscope(&["diff", "crowded", new, "--json"]).json();
    let noise = |answer: &Value| answer["iterations"]["pace_ns"]["noise"].as_f64().unwrap();
    let (alike, unlike) = (compared("crowded"), compared("quiet"));
    assert!((noise(&unlike) - noise(&alike) - 1.0).abs() < 1e-6, "{unlike}");
    assert_contains(&unlike["notes"].to_string(), &["left the old run 1.0 cores, against 2.0"]);
    assert!(!alike["notes"].to_string().contains("Other processes"));
}

#[test]
fn the_gate_judges_steps_and_calls_only_when_asked() {
    let lab = Lab::new();
    for (name, reads, nap) in [("old", "1", "1000"), ("slower", "1", "100000"), ("reading", "50", "1000")] {
        assert_eq!(lab.clscope(&["record", "-o", name, "--", program("stepping"), "24", reads, nap]).status, 0);
    }
    let failed = |new: &str, options: &[&str]| {
        let output = lab.clscope(&[&["diff", "old", new, "--fail-over=10", "--json"], options].concat());
        let regressions = output.json()["gate"]["regressions"].take();
        assert_eq!(output.status, i32::from(regressions != json!([])));
        Vec::from_iter(regressions.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()))
    };
    let has = |names: Vec<String>, name: &str| names.iter().any(|it| it == name);
    assert!(failed("old", &["--gate=iteration,calls"]).is_empty());
    assert!(has(failed("slower", &["--gate=iteration"]), "Iteration") && !has(failed("slower", &[]), "Iteration"));
    let reads = "clEnqueueReadBuffer";
    assert!(has(failed("reading", &["--gate=calls"]), reads) && !has(failed("reading", &[]), reads));
    let step = lab.clscope(&["diff", "old", "reading", "--json"]).json()["iterations"]["commands"][0].take();
    assert_eq!(json!([step["name"], step["old_count"], step["new_count"]]), json!(["read", 1, 50]));

    let lacking = lab.clscope(&["diff", "old", "old", "--fail-over=10", "--gate=ranges"]);
    assert_eq!(lacking.status, 1);
    assert_contains(&lacking.stdout, &["Ranges cannot be judged"]);
}
