//! Many launchers, one trace.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Lab, Output, TRACE, assert_contains, clscope, number, program, tools};

/// Records a job. Each rank runs the script, in which `$rank` is its number and `$0` the program `launches`.
fn mpirun(lab: &Lab, mpirun: &str, ranks: &str, options: &[&str], script: &str) -> Output {
    let starter = [mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks];
    let script = format!("rank=$OMPI_COMM_WORLD_RANK; {script}");
    lab.run(
        &[&starter, &[clscope(), "record"][..], options, &["--", "sh", "-c", &script, program("launches")]].concat(),
    )
}

fn report(lab: &Lab, options: &[&str]) -> Value {
    lab.clscope(&[&["report", TRACE, "--json"], options].concat()).json()
}

fn column(report: &Value, name: &str) -> Value {
    report["cluster"]["ranks"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn problem<'a>(report: &'a Value, code: &str) -> Option<&'a Value> {
    report["problems"].as_array().unwrap().iter().find(|problem| problem["code"] == code)
}

fn as_slurm_task(lab: &Lab, step: &str, rank: &str, launches: &str) -> Output {
    let variables =
        ["SLURM_JOB_ID=7", "SLURM_STEP_NUM_TASKS=3", &format!("SLURM_STEP_ID={step}"), &format!("SLURM_PROCID={rank}")];
    lab.run(
        &[&["env"][..], &variables, &[clscope(), "record", "-o", TRACE, "--", program("launches"), launches]].concat(),
    )
}

#[test]
fn open_mpis_ranks_make_one_trace_and_the_next_job_replaces_it() {
    let (lab, starter) = (Lab::new(), need!(tools::on_path("mpirun")));
    let ran = mpirun(&lab, &starter, "4", &["-o", TRACE], "exec $0 $((rank == 2 ? 3000 : 10 + rank))");
    assert_eq!((ran.status, ran.stderr.matches("recorded ").count()), (0, 1), "{ran:?}");
    let whole = report(&lab, &[]);
    assert_eq!(
        [column(&whole, "rank"), column(&whole, "dispatches")],
        [json!([0, 1, 2, 3]), json!([10, 11, 3000, 13])]
    );
    let cluster = &whole["cluster"];
    assert_eq!([&whole["totals"]["dispatches"], &cluster["size"], &cluster["hosts"]], [3034, 4, 1]);
    let times: Vec<_> = column(&whole, "kernel_ns").as_array().unwrap().iter().map(|ns| number(ns) as f64).collect();
    let most = times[number(&cluster["busiest_rank"]) as usize];
    assert!(times.iter().all(|&ns| ns <= most) && cluster["alignment_error_ns"].is_u64());
    assert!((cluster["imbalance"].as_f64().unwrap() - (1.0 - times.iter().sum::<f64>() / 4.0 / most)).abs() < 1e-9);
    assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["Ranks", "An even division", "on 1 host, are aligned"]);

    let one = report(&lab, &["--rank", "3"]);
    assert_eq!((&one["totals"]["dispatches"], problem(&one, "missing-ranks")), (&json!(13), None));
    assert_eq!(one["cluster"]["ranks"][0], cluster["ranks"][3]);
    assert_contains(&lab.clscope(&["report", TRACE, "--rank", "4"]).stderr, &["has no rank 4"]);

    assert_eq!(mpirun(&lab, &starter, "2", &["-o", TRACE], "exec $0 5").status, 0);
    assert_eq!(column(&report(&lab, &[]), "dispatches"), json!([5, 5]));
}

#[test]
fn a_killed_rank_costs_the_others_nothing() {
    let (lab, starter) = (Lab::new(), need!(tools::on_path("mpirun")));
    // Rank 1's launcher dies once every rank has launched. Open MPI then ends the rest.
    let wait = "while [ $(ls done* | wc -l) -lt 3 ]; do sleep 0.05; done";
    let script = format!("$0 20; touch done$rank; {wait}; [ $rank != 1 ] || kill -KILL $PPID $$; exec sleep 60");
    assert_ne!(mpirun(&lab, &starter, "3", &["-o", TRACE], &script).status, 0);
    let report = report(&lab, &[]);
    assert_eq!((column(&report, "dispatches"), &report["totals"]["untimed"]), (json!([20, 20, 20]), &json!(0)));
    assert_contains(&problem(&report, "launcher-died").unwrap()["evidence"].to_string(), &["in rank", "1"]);
}

#[test]
fn each_rank_has_its_own_lines_in_a_trace_that_needs_no_name() {
    let (lab, starter) = (Lab::new(), need!(tools::on_path("mpirun")));
    assert_eq!(mpirun(&lab, &starter, "2", &["--lines=counts", "--no-savings"], "exec $0 $((3 + rank))").status, 0);
    let names = fs::read_dir(lab.path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let [trace] = &Vec::from_iter(names.filter(|name| name.ends_with(".clscope")))[..] else { panic!() };
    for rank in 0..2 {
        let kernels = &lab.clscope(&["lines", trace, "--json", "--rank", &rank.to_string()]).json()["kernels"];
        let kernel = &kernels[0];
        assert_eq!([&kernel["rank"], &kernel["dispatches"], &kernel["lines"][0]["executions"]], [rank, 3 + rank, 64]);
        assert!(kernels[1].is_null());
    }
}

#[test]
fn slurms_tasks_join_by_step_and_missing_ones_are_named() {
    let lab = Lab::new();
    as_slurm_task(&lab, "0", "1", "9");
    as_slurm_task(&lab, "1", "2", "2");
    as_slurm_task(&lab, "1", "0", "1");
    let report = report(&lab, &[]);
    assert_eq!(column(&report, "dispatches"), json!([1, 2]));
    assert_eq!(problem(&report, "missing-ranks").unwrap()["evidence"], json!(["rank 1"]));
    assert!(number(&column(&report, "start_ns")[0]) > number(&column(&report, "end_ns")[1]));
}

#[test]
fn hosts_keep_their_devices_apart_and_their_clocks_error_is_stated() {
    let lab = Lab::new();
    assert_eq!(["0", "1", "2"].map(|rank| as_slurm_task(&lab, "0", rank, "2").status), [0; 3]);
    let move_to_other_hosts = |clock_error_ns: Value| {
        for path in lab.trace_files("manifest.json") {
            let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            manifest["host"] = format!("node{}", number(&manifest["rank"]) / 2).into();
            manifest["clock_error_ns"] = clock_error_ns.clone();
            fs::write(path, manifest.to_string()).unwrap();
        }
        report(&lab, &[])
    };
    let in_step = move_to_other_hosts(json!(1_000_000));
    assert!(number(&in_step["cluster"]["alignment_error_ns"]) >= 2_000_000);
    let kernel_on = |host| {
        in_step["kernels"].as_array().unwrap().iter().find(|row| row["device"].as_str().unwrap().ends_with(host))
    };
    assert_eq!([" on node0", " on node1"].map(|host| &kernel_on(host).unwrap()["count"]), [4, 2]);
    let adrift = move_to_other_hosts(Value::Null);
    assert!(adrift["cluster"]["alignment_error_ns"].is_null() && problem(&adrift, "clocks-unaligned").is_some());
}

#[test]
fn a_run_id_joins_and_a_nameless_job_replaces_its_forerunner() {
    let lab = Lab::new();
    let dispatches =
        |options: &[&str], launches| lab.record_with(options, &[program("launches"), launches]).total("dispatches");
    let id = ["--run-id", "../any text"];
    assert_eq!([dispatches(&id, "1"), dispatches(&id, "2"), dispatches(&["--run-id", "other"], "4")], [1, 3, 4]);

    let as_rank = |rank: &str| {
        let variables = ["env", "PMI_SIZE=2", &format!("PMI_RANK={rank}")];
        lab.run(&[&variables[..], &[clscope(), "record", "-o", TRACE, "--", program("launches"), "1"]].concat());
        column(&report(&lab, &[]), "rank")
    };
    assert_eq!(["0", "1", "1", "0"].map(as_rank), [json!([0]), json!([0, 1]), json!([1]), json!([0, 1])]);
}

#[test]
fn a_run_that_could_not_be_removed_is_never_mixed_with_the_next() {
    let lab = Lab::new();
    // A mount point cannot be renamed, and on Windows neither can a folder that the viewer has open.
    let pin = format!("for old in {TRACE}/launcher-*/; do mount --bind $old $old || exit 77; done; exec \"$@\"");
    let pinned = ["unshare", "--map-root-user", "--mount", "sh", "-c", &pin, "sh"];
    let record = |before: &[&str], options: &[&str], launches| {
        let command = [program("launches"), launches];
        lab.run(&[before, &[clscope(), "record", "-o", TRACE], options, &["--"], &command].concat())
    };
    let found = || {
        let report = report(&lab, &[]);
        let left = problem(&report, "earlier-run-left").map_or(0, |note| note["evidence"].as_array().unwrap().len());
        (number(&report["totals"]["dispatches"]), left)
    };
    record(&[], &["--run-id", "reused"], "1");
    let output = record(&pinned, &[], "2");
    if output.status == 77 || output.stderr.starts_with("unshare:") {
        skip!("a folder cannot be mounted here");
    }
    assert_contains(&output.stderr, &["could not be removed"]);
    assert_eq!(found(), (2, 1));
    record(&pinned, &["--run-id", "reused"], "4");
    assert_eq!(found(), (4, 2));

    let rank = |number| ["env", "PMI_SIZE=2", number];
    record(&rank("PMI_RANK=0"), &[], "8");
    record(&rank("PMI_RANK=1"), &[], "8");
    assert_eq!((found(), fs::read_dir(lab.path(TRACE)).unwrap().count()), ((16, 0), 2));
    record(&[&pinned[..], &rank("PMI_RANK=0")].concat(), &[], "32");
    record(&[&pinned[..], &rank("PMI_RANK=1")].concat(), &[], "64");
    assert_eq!(found(), (96, 2));
}

#[test]
fn of_two_runs_that_were_copied_into_one_trace_the_newer_is_read() {
    let lab = Lab::new();
    lab.clscope(&["record", "-o", "older", "--", program("launches"), "1"]);
    let output = lab.record(&[program("launches"), "2"]).output;
    assert_eq!(lab.run(&["cp", "-r", "older/.", TRACE]).status, 0);
    let run = lab.recorded(output);
    run.assert_dispatches(2);
    run.assert_problem("earlier-run-left", &["launcher-"]);
}
