//! Pins the answers of every reading command, and of the viewer's server, on stored traces.
//!
//! `expected/NAME.jsonl.gz` has a question and its answer on each line. An answer may gain keys, and nothing else
//! about it may change. `docs/development.md` says how to renew the files.

#![cfg(unix)]

mod expectation;
mod questions;
mod reader;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use reader::{Question, Reader};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const DIFFERENCES_SHOWN: usize = 5;
const QUESTIONS_SHOWN: usize = 12;

#[derive(Serialize, Deserialize)]
struct Pinned {
    question: Question,
    answer: Value,
}

fn renew(reader: &mut Reader, path: &str) {
    let mut lines = Vec::new();
    for question in questions::for_trace(reader) {
        let answer = expectation::from_answer(reader.ask(&question));
        writeln!(lines, "{}", serde_json::to_string(&Pinned { question, answer }).unwrap()).unwrap();
    }
    let mut file = GzEncoder::new(File::create(path).unwrap(), Compression::best());
    file.write_all(&lines).unwrap();
    file.finish().unwrap();
}

fn check(name: &str, trace: &str, baseline: &str) {
    let (mut reader, path) = (Reader::new(trace, baseline), format!("tests/answers/expected/{name}.jsonl.gz"));
    if std::env::var_os("CLSCOPE_TEST_RENEW").is_some() {
        renew(&mut reader, &path);
        // The check that follows shows that the new answers repeat.
        reader = Reader::new(trace, baseline);
    }
    let (mut asked, mut failures) = (0, Vec::new());
    for line in BufReader::new(GzDecoder::new(File::open(&path).unwrap())).lines() {
        let Pinned { question, answer } = serde_json::from_str(&line.unwrap()).unwrap();
        let differences = expectation::differences(&answer, &reader.ask(&question));
        if !differences.is_empty() {
            let shown = differences[..differences.len().min(DIFFERENCES_SHOWN)].join("\n    ");
            failures.push(format!("{question}\n  differences: {}\n    {shown}", differences.len()));
        }
        asked += 1;
    }
    assert!(asked > 0, "{path} is empty");
    let shown = failures[..failures.len().min(QUESTIONS_SHOWN)].join("\n");
    assert!(failures.is_empty(), "{} of {asked} answers changed, on {trace} with {baseline}:\n{shown}", failures.len());
}

/// A test for each row: its name, its trace, and the trace that `diff` and the viewer compare it with.
macro_rules! traces {
    ($($name:ident: $trace:literal, $baseline:literal;)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), concat!("tests/", $trace), concat!("tests/", $baseline));
        }
    )*};
}

traces! {
    v1: "traces/v1.clscope", "traces/v3.clscope";
    v1_lines: "traces/v1-lines.clscope", "answers/traces/samples.clscope";
    v1_windows: "traces/v1-windows.clscope", "traces/v3.clscope";
    v2: "traces/v2.clscope", "traces/v3.clscope";
    v3: "traces/v3.clscope", "traces/v3.clscope";
    advice: "answers/traces/advice.clscope", "traces/v3.clscope";
    captures: "answers/traces/captures.clscope", "answers/traces/samples.clscope";
    failures: "answers/traces/failures.clscope", "answers/traces/processes.clscope";
    // `record --lines --counters` of `split` in `known-split.cl`, on an H200 that other processes were using. Its samples
    // miss most of the first loop. The source's path was edited.
    gpu_lines: "answers/traces/gpu_lines.clscope", "answers/traces/samples.clscope";
    imported: "answers/traces/imported.atp", "answers/traces/ranks.clscope";
    // OpenMM on an NVIDIA H200: `clscope record -- python3 tests/programs/dynamics.py 20 2`.
    openmm: "answers/traces/openmm.clscope", "answers/traces/pyopencl.clscope";
    paused: "answers/traces/paused.clscope", "answers/traces/ranks.clscope";
    processes: "answers/traces/processes.clscope", "traces/v1.clscope";
    pyopencl: "answers/traces/pyopencl.clscope", "traces/v3.clscope";
    python_stacks: "answers/traces/python_stacks.clscope", "answers/traces/pyopencl.clscope";
    ranks: "answers/traces/ranks.clscope", "answers/traces/paused.clscope";
    sampled: "answers/traces/sampled.clscope", "answers/traces/ranks.clscope";
    samples: "answers/traces/samples.clscope", "traces/v1-lines.clscope";
    stacks: "answers/traces/stacks.clscope", "answers/traces/samples.clscope";
    threads: "answers/traces/threads.clscope", "answers/traces/ranks.clscope";
}
