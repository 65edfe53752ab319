use std::fs;

use serde_json::json;

use super::{columns, varied};
use crate::support::{Lab, TRACE, assert_contains, number, program, readers, tools};

const FORMATS: &[&str] = &[
    "csv",
    #[cfg(feature = "sqlite")]
    "sqlite",
    #[cfg(feature = "parquet")]
    "parquet",
];

/// A kernel's source, with lines that start as formulas do, and that would end a string in SQL.
const SOURCE: &str = "\
__kernel void sum(__global float *out, __global int *next, int n1, int n2) {
    float a
=1+1
    ; // '); DROP TABLE lines; --\"é漢
    for (int i = 0; i < n1; i++) a = a * a
        -3+1
        ;
    out[get_global_id(0)] = a;
}
";

fn record_source(lab: &Lab) -> serde_json::Value {
    lab.write("sum.cl", SOURCE);
    lab.record_with(&["--lines=counts", "--no-savings"], &[program("lines"), "sum.cl", "sum", "64", "10", "0", "3"])
        .hottest_kernel()
}

#[test]
fn tables_have_the_reports_counts_and_durations() {
    let (python, lab) = (need!(readers()), Lab::new());
    let run = varied(&lab);
    for format in FORMATS {
        lab.export(format, &[]);
        let [calls, transfers, ranges, inner, totals, joined, sizes, processes, problems, lines] = lab.query(
            &python,
            format,
            [
                "SELECT name, count(*), sum(duration_ns) FROM calls GROUP BY 1 ORDER BY 1",
                "SELECT kind, count(*), sum(bytes), sum(duration_ns) FROM commands WHERE kind NOT IN ('kernel', 'other')
                 GROUP BY 1 ORDER BY 1",
                "SELECT name, count(*), sum(duration_ns), max(depth) FROM ranges GROUP BY 1 ORDER BY 1",
                "SELECT count(*) FROM commands WHERE range_name = 'inner'",
                "SELECT count(kernel), sum(duration_ns) FILTER (WHERE kind = 'kernel'), count(*) - count(duration_ns)
                 FROM commands",
                "SELECT count(*) FROM commands JOIN calls USING (call_id) WHERE name LIKE 'clEnqueue%'",
                "SELECT cast(args ->> 'size' AS INT) FROM calls WHERE name = 'clEnqueueCopyBuffer'",
                "SELECT count(*), count(rank) FROM processes",
                "SELECT code FROM problems ORDER BY 1",
                "SELECT count(*) FROM lines",
            ],
        );
        assert_eq!(calls, columns(&run, "calls", &["name", "count", "total_ns"]), "{format}");
        assert_eq!(transfers, columns(&run, "transfers", &["kind", "count", "bytes", "total_ns"]), "{format}");
        assert_eq!(ranges, columns(&run, "ranges", &["name", "count", "total_ns", "depth"]), "{format}");
        assert_eq!(inner, json!([[8]]), "{format}");
        let reported = ["dispatches", "kernel_ns", "untimed"].map(|name| run.total(name));
        assert_eq!(totals, json!([reported]), "{format}");
        assert_eq!([joined, sizes, lines], [run.total("commands"), 1000, 0].map(|n| json!([[n]])), "{format}");
        assert_eq!(processes, json!([[run.report["run"]["processes"], 0]]), "{format}");
        assert_eq!(problems, columns(&run, "problems", &["code"]), "{format}");
    }
}

#[test]
fn lines_keep_their_text_and_counts() {
    let (python, lab) = (need!(readers()), Lab::new());
    let kernel = record_source(&lab);
    let lines = kernel["lines"].as_array().unwrap();
    assert!(lines.len() == SOURCE.lines().count() && number(&lines[7]["executions"]) == 64, "{kernel}");
    for format in FORMATS {
        lab.export(format, &[]);
        let [found] = lab.query(
            &python,
            format,
            ["SELECT line, ltrim(text, ''''), executions, cast(estimated AS INT) FROM lines WHERE line > 0 ORDER BY 1"],
        );
        let expected = lines.iter().map(|line| json!([line["line"], line["text"], line["executions"], 1]));
        assert_eq!(found, json!(Vec::from_iter(expected)), "{format}");
    }
}

#[test]
fn a_spreadsheet_runs_nothing() {
    let (ssconvert, lab) = (need!(tools::on_path("ssconvert")), Lab::new());
    record_source(&lab);
    lab.export("csv", &[]);
    let as_shown = |csv: &str| {
        assert_eq!(lab.run(&[&ssconvert, "--recalc", csv, "shown.csv"]).status, 0);
        fs::read_to_string(lab.path("shown.csv")).unwrap()
    };
    assert_contains(&as_shown("csv/lines.csv"), &["=1+1", "-3+1"]);
    // The same file without its guards shows that this spreadsheet would have run it.
    lab.write("bare.csv", fs::read_to_string(lab.path("csv/lines.csv")).unwrap().replace("\"'", "\""));
    assert!(!as_shown("bare.csv").contains("=1+1"));
}

#[test]
fn a_csv_file_holds_one_table() {
    let lab = Lab::new();
    let run = lab.record(&[program("launches"), "5"]);
    for (options, rows) in [(&[][..], run.total("calls")), (&["--table", "commands"], run.total("commands"))] {
        let output = lab.clscope(&[&["export", TRACE, "--to", "csv", "-o", "new/one.csv"], options].concat());
        assert_eq!(output.stderr.contains("--table"), options.is_empty(), "{output:?}");
        assert_eq!(fs::read_to_string(lab.path("new/one.csv")).unwrap().lines().count() as u64, rows + 1);
    }
}

#[test]
fn every_column_is_documented() {
    let (lab, manual) = (Lab::new(), include_str!("../../../docs/export.md"));
    lab.record(&[program("launches"), "1"]);
    lab.export("csv", &[]);
    for file in fs::read_dir(lab.path("csv")).unwrap().map(|entry| entry.unwrap().path()) {
        let heading = format!("### `{}`", file.file_stem().unwrap().display());
        let section = manual.split_once(&heading).expect(&heading).1.split("\n#").next().unwrap();
        let header = fs::read_to_string(file).unwrap().lines().next().unwrap().replace('"', "`");
        assert_contains(section, &Vec::from_iter(header.split(',').skip(1)));
    }
}
