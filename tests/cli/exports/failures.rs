use std::fs;

use crate::support::{Lab, TRACE, assert_contains, clscope, eventually, program};

const FORMATS: &[&str] = &[
    "perfetto",
    "chrome",
    "csv",
    "html",
    #[cfg(feature = "sqlite")]
    "sqlite",
    #[cfg(feature = "parquet")]
    "parquet",
];

/// Every file and folder under `out`, with a checksum.
fn contents(lab: &Lab) -> String {
    lab.run(&["sh", "-c", "find out | sort; find out -type f -exec cksum {} + | sort"]).stdout
}

#[test]
fn a_failed_export_leaves_nothing_and_harms_nothing() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "2000"]);
    for format in FORMATS {
        assert_eq!(lab.clscope(&["export", TRACE, "--to", format, "-o", &format!("out/{format}")]).status, 0);
        let before = contents(&lab);
        for output in [format, "fresh/below"] {
            let script = format!("ulimit -f 16; exec {} export {TRACE} --to {format} -o out/{output}", clscope());
            let failed = lab.run(&["sh", "-c", &script]);
            assert_eq!(failed.status, 2, "{format}: {failed:?}");
            let unwritten = if *format == "html" { "an index".to_owned() } else { format!("out/{output}: ") };
            assert_contains(&failed.stderr, &[&format!("cannot write {unwritten}")]);
            assert_eq!(contents(&lab), before);
        }
    }
}

#[test]
fn an_interrupted_export_leaves_nothing() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "100000"]);
    lab.write("out/kept", "mine");
    let before = contents(&lab);
    let running = lab.start(&[clscope(), "export", TRACE, "--to", "chrome", "-o", "out/kept"]);
    let is_replaced = || fs::metadata(lab.path("out/kept")).unwrap().len() > 4;
    eventually(|| fs::read_dir(lab.path("out")).unwrap().count() > 1 || is_replaced());
    running.signal(libc::SIGINT);
    let status = running.finish().status;
    if is_replaced() {
        skip!("the export had ended before the signal came");
    }
    assert_eq!((status, contents(&lab)), (130, before));
}

#[test]
fn a_wrong_place_or_option_is_refused() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "1"]);
    lab.write("out/file", "mine");
    let (before, manifest) = (contents(&lab), lab.trace_files("manifest.json").remove(0));
    let cases: [(&[&str], &str); 5] = [
        (&["--to", "chrome", "-o", "out"], "out is a folder"),
        (&["--to", "csv", "-o", "out/file"], "file is not a folder"),
        (&["--to", "chrome", "-o", manifest.to_str().unwrap()], "is part of the trace"),
        (&["--to", "chrome", "-o", "out/x", "--table", "calls"], "--table goes with --to csv"),
        (&["--to", "csv", "-o", "out/x", "--against", TRACE], "--against goes with --to html"),
    ];
    for (options, reason) in cases {
        let output = lab.clscope(&[&["export", TRACE], options].concat());
        assert_eq!((output.status, &contents(&lab)), (2, &before), "{output:?}");
        assert_contains(&output.stderr, &[reason]);
    }
}

#[test]
fn a_pipe_or_a_link_is_written_through() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "1"]);
    lab.write("real", "old");
    let export = format!("{} export {TRACE} --to chrome -o", clscope());
    let script =
        format!("mkfifo pipe; ln -s real link; {export} link; {export} pipe & cat pipe; test -p pipe -a -L link");
    let output = lab.run(&["sh", "-c", &script]);
    assert!(output.json()["traceEvents"].is_array());
    assert_eq!((output.status, output.stdout), (0, fs::read_to_string(lab.path("real")).unwrap()));
}
