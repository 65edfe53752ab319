use serde_json::json;

use super::{columns, varied};
use crate::any_driver::counters::known;
use crate::support::{Lab, assert_contains, number, program, readers};

const FORMATS: [&str; 2] = ["perfetto", "chrome"];

#[test]
fn perfetto_finds_the_reports_counts_and_durations() {
    let (python, lab) = (need!(readers()), Lab::new());
    let run = varied(&lab);
    for format in FORMATS {
        assert_contains(&lab.export(format, &[]), &["[unfinished-commands]"]);
        let by_name = |category| {
            format!("SELECT name, count(*), sum(dur) FROM slice WHERE category = '{category}' GROUP BY 1 ORDER BY 1")
        };
        let [calls, transfers, ranges, depths, kernels, untimed, flows, processes, memory, problems, errors] = lab
            .query(
            &python,
            format,
            [
                &by_name("call"),
                &by_name("transfer"),
                &by_name("range"),
                "SELECT DISTINCT name, depth FROM slice WHERE category = 'range' ORDER BY 1",
                "SELECT count(*), sum(dur) FROM slice WHERE category = 'kernel'",
                "SELECT count(*) FROM slice WHERE category = 'untimed'",
                "SELECT count(*) FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in
                 WHERE a.name GLOB 'clEnqueue*' AND b.category != 'call' AND a.ts <= b.ts",
                "SELECT count(DISTINCT upid) FROM slice JOIN thread_track t ON t.id = track_id JOIN thread USING (utid)
                 WHERE category = 'call'",
                "SELECT cast(max(value) AS INT) FROM counter JOIN track t ON t.id = track_id
                 WHERE name GLOB 'Live memory*'",
                "SELECT name FROM slice WHERE category = 'problem' ORDER BY 1",
                "SELECT name, value FROM stats WHERE severity != 'info' AND value > 0",
            ],
        );
        assert_eq!(errors, json!([]), "{format}");
        assert_eq!(calls, columns(&run, "calls", &["name", "count", "total_ns"]), "{format}");
        assert_eq!(transfers, columns(&run, "transfers", &["kind", "count", "total_ns"]), "{format}");
        assert_eq!(ranges, columns(&run, "ranges", &["name", "count", "total_ns"]), "{format}");
        assert_eq!(depths, json!([["frame", 0], ["inner", 1], ["set-up", 0]]), "{format}");
        let timed: u64 = run.rows("kernels").iter().map(|row| number(&row["count"]) - number(&row["untimed"])).sum();
        assert_eq!(kernels, json!([[timed, run.total("kernel_ns")]]), "{format}");
        assert_eq!([untimed, flows], ["untimed", "commands"].map(|name| json!([[run.total(name)]])), "{format}");
        assert_eq!(processes, json!([[run.report["run"]["processes"]]]), "{format}");
        assert_eq!(memory, json!([[run.report["memory"]["peak_bytes"]]]), "{format}");
        assert_eq!(problems, columns(&run, "problems", &["code"]), "{format}");
    }
}

#[test]
fn a_call_that_never_returned_has_no_end() {
    let (python, lab) = (need!(readers()), Lab::new());
    supported!(lab.record(&[program("mistakes"), "wild_kernel"]));
    for format in FORMATS {
        lab.export(format, &[]);
        assert_eq!(lab.query(&python, format, ["SELECT name FROM slice WHERE dur = -1"]), [json!([["clFinish"]])]);
    }
}

#[test]
fn a_dispatchs_counters_are_tracks() {
    let (python, lab) = (need!(readers()), Lab::new());
    let calls = known(&lab, "split", ["16384", "3000", "1000", "4"]).calls(&[]);
    let cpu_ns = Vec::from_iter(calls.iter().filter_map(|call| call["command"]["counters"]["cpu_ns"].as_u64()));
    if cpu_ns.is_empty() {
        skip!("no dispatch has counters of its own here");
    }
    for format in FORMATS {
        lab.export(format, &[]);
        let sum = "SELECT count(*), cast(sum(value) AS INT) FROM counter JOIN track t ON t.id = track_id
                   WHERE name GLOB 'cpu_ns*'";
        assert_eq!(lab.query(&python, format, [sum]), [json!([[cpu_ns.len(), cpu_ns.iter().sum::<u64>()]])]);
    }
}
