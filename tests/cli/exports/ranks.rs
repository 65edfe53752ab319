//! Traces of several ranks.

use serde_json::json;

use crate::support::{Lab, TRACE, clscope, program, readers};

/// Records the first ranks of a job of 4. Rank N launches 10 × (N + 1) times.
fn record_ranks(lab: &Lab, step: u32, ranks: u32) {
    for rank in 0..ranks {
        let job = format!("SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID={step} SLURM_PROCID={rank}");
        let record = format!("{} record -o {TRACE} -- {} {}", clscope(), program("launches"), 10 * (rank + 1));
        assert_eq!(lab.run(&["sh", "-c", &format!("{job} {record}")]).status, 0);
    }
}

#[test]
fn rows_and_processes_name_their_ranks() {
    let (python, lab) = (need!(readers()), Lab::new());
    record_ranks(&lab, 0, 3);
    let dispatches = ["SELECT rank, count(kernel) FROM commands GROUP BY 1 ORDER BY 1"];
    lab.export("csv", &[]);
    assert_eq!(lab.query(&python, "csv", dispatches), [json!([[0, 10], [1, 20], [2, 30]])]);
    lab.export("csv", &["--rank", "1"]);
    assert_eq!(lab.query(&python, "csv", dispatches), [json!([[1, 20]])]);
    lab.export("perfetto", &[]);
    let named = "SELECT count(*) FROM process WHERE name GLOB 'launches, rank [012] on *'";
    assert_eq!(lab.query(&python, "perfetto", [named]), [json!([[3]])]);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_is_the_same_whole_or_rank_by_rank() {
    let (python, lab) = (need!(readers()), Lab::new());
    record_ranks(&lab, 0, 3);
    let documented = include_str!("../../../docs/export.md").split("```").nth(1).unwrap().trim_start_matches("sql");
    let queries = [documented, "FROM calls ORDER BY ALL", "FROM commands ORDER BY ALL", "FROM processes ORDER BY ALL"];
    let of_rank = |rank| lab.start(&[clscope(), "export", TRACE, "--to", "parquet", "-o", "parquet", "--rank", rank]);
    assert_eq!(["0", "1", "2"].map(of_rank).map(|running| running.finish().status), [0; 3]);
    let by_rank = lab.query(&python, "parquet", queries);

    let report = lab.clscope(&["report", TRACE, "--json"]).json();
    let (cluster, balance) = (&report["cluster"], by_rank[0][0].as_array().unwrap());
    assert_eq!(json!(balance[..5]), json!(["add", 3, 60, report["totals"]["kernel_ns"], cluster["busiest_rank"]]));
    assert!((balance[5].as_f64().unwrap() - cluster["imbalance"].as_f64().unwrap()).abs() < 0.001);

    lab.export("parquet", &[]);
    assert_eq!(lab.query(&python, "parquet", queries), by_rank);
    assert_eq!(lab.query(&python, "parquet", ["SELECT rank, code FROM problems"]), [json!([[null, "missing-ranks"]])]);

    record_ranks(&lab, 1, 2);
    let refused = of_rank("0").finish();
    assert_eq!((refused.status, refused.stderr.contains("another run")), (2, true), "{refused:?}");
    let mine = lab.write("parquet/calls/notes.txt", "mine");
    lab.export("parquet", &[]);
    assert_eq!(lab.query(&python, "parquet", ["SELECT DISTINCT rank FROM calls ORDER BY 1"]), [json!([[0], [1]])]);
    assert!(std::fs::exists(mine).unwrap());
}
