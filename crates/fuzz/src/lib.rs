//! Gives arbitrary bytes to each reader of files that may come from a stranger. None may panic, hang or swell.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use clscope_analysis::Report;
use clscope_analysis::calls::{self, Filter};
use clscope_analysis::diff::{Comparison, Measured};
use clscope_format::frame::{HEADER_SIZE, Header};
use clscope_index::Index;
use clscope_model::Trace;
use clscope_nvidia::ptx::{Loads, Module, Scoreboard};
use clscope_preprocess::{DeviceMacros, Input};

pub struct Target {
    pub name: &'static str,
    /// Gives the bytes to the reader, and returns whether it made anything of them.
    pub read: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 4] = [
    Target { name: "trace", read: trace, seeds: trace_seeds },
    Target { name: "amd", read: amd, seeds: amd_seeds },
    Target { name: "ptx", read: ptx, seeds: || files("crates/backends/nvidia/tests/recorded/h200", "ptx") },
    Target { name: "preprocess", read: preprocess, seeds: || files("tests/programs", "cl") },
];

/// The bytes between the frames, or the files, of one input.
const SEPARATOR: &[u8; 4] = b"\n@@\n";

fn parts(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = bytes.array_windows().position(|window| window == SEPARATOR) {
        parts.push(&bytes[..at]);
        bytes = &bytes[at + SEPARATOR.len()..];
    }
    parts.push(bytes);
    parts
}

/// The contents of the files with this extension, in a folder of the repository or below it.
fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)).unwrap();
    let found = entries.map(|entry| entry.unwrap().path()).flat_map(|path| match path.is_dir() {
        true => files(path, extension),
        false => Vec::from_iter((path.extension() == Some(extension.as_ref())).then(|| fs::read(path).unwrap())),
    });
    found.collect()
}

/// Reads the input as a trace. Each part is a thread's number and its records. The checksums are made good, as they
/// would be in a crafted trace.
fn trace(bytes: &[u8]) -> bool {
    let (mut log, mut sequences) = (Vec::new(), [0; 4]);
    for (&thread, records) in parts(bytes).into_iter().filter_map(<[u8]>::split_first) {
        let (stream, sequence) = (u32::from(thread % 4), &mut sequences[usize::from(thread % 4)]);
        let header = Header { stream, sequence: *sequence, thread: stream.into(), ..Header::default() };
        log.extend(header.finalize(records).iter().chain(records));
        *sequence += 1;
    }
    let folder = tempfile::tempdir().unwrap();
    let launcher = folder.path().join("launcher-0");
    fs::create_dir(&launcher).unwrap();
    let time_every = 1 + bytes.len() % 2;
    fs::write(launcher.join("manifest.json"), format!(r#"{{"format": 1, "time_every": {time_every}}}"#)).unwrap();
    fs::write(launcher.join("1-0.log"), log).unwrap();
    read_in_every_way(&Trace::open(folder.path()).unwrap())
}

fn trace_seeds() -> Vec<Vec<u8>> {
    let seed = |log: Vec<u8>| {
        let (mut rest, mut frames) = (&log[..], Vec::new());
        while let Some((head, after)) = rest.split_first_chunk::<HEADER_SIZE>() {
            let header = Header::parse_finalized(head).unwrap();
            let (records, after) = after.split_at(header.length as usize);
            frames.push([&[header.stream as u8], records].concat());
            rest = after;
        }
        frames.join(&SEPARATOR[..])
    };
    files("tests/traces", "log").into_iter().map(seed).collect()
}

fn read_in_every_way(trace: &Trace) -> bool {
    let (report, quietly) = (Report::of(trace, &|_| ()), &|_| ());
    calls::list(trace, &Filter::default(), quietly, |call| {
        assert!(call.to_string().starts_with(call.name));
        ControlFlow::Continue(())
    });
    let measured = Measured::of(String::new(), trace, quietly);
    assert!(Comparison::of(&measured, &measured).gate(0.0).passed);
    clscope_export::timeline::perfetto(trace, &report, tempfile::tempfile().unwrap(), quietly).unwrap();
    _ = clscope_amd::write::export(trace, std::io::sink(), quietly);
    Index::open(trace, quietly).unwrap();
    report.totals.calls + report.totals.commands > 0
}

const AMD_ENDINGS: [&str; 4] = ["atp", "csv", "occupancy", "amdtperfmarker"];

/// Reads the input as AMD's files. The parts lie side by side, and the last is opened.
fn amd(bytes: &[u8]) -> bool {
    let (folder, parts) = (tempfile::tempdir().unwrap(), parts(bytes));
    let mut path = folder.path().join("run");
    for (ending, part) in AMD_ENDINGS.into_iter().zip(parts) {
        path.set_extension(ending);
        fs::write(&path, part).unwrap();
    }
    let read = |path: &Path, _| Ok(String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
    _ = clscope_amd::pages::summaries(&path.with_extension("atp"), &read, &Default::default());
    clscope_amd::open(&path, &read).is_ok_and(|trace| read_in_every_way(&trace))
}

fn amd_seeds() -> Vec<Vec<u8>> {
    let all = AMD_ENDINGS.map(|ending| files("crates/codexl/tests/files", ending).remove(0));
    (1..=all.len()).map(|count| all[..count].join(&SEPARATOR[..])).chain([all[1].clone(), all[2].clone()]).collect()
}

fn ptx(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let module = Module::parse(&text);
    module.header();
    for function in module.functions.iter().take(4) {
        _ = (module.adapt(function.name), module.telling_local_size(function.name));
        let loads = Loads::of(function);
        for (index, instruction) in function.instructions.iter().enumerate() {
            _ = (module.stack(instruction).count(), module.callee(instruction));
            loads.awaited_by(index, Scoreboard::Long, |other| other.line % 2 == 0);
        }
    }
    !module.functions.is_empty()
}

/// Preprocesses the input. The parts are the source, its options, and what every header holds.
fn preprocess(bytes: &[u8]) -> bool {
    let parts = parts(bytes);
    let [source, options, header] = [0, 1, 2].map(|at| String::from_utf8_lossy(parts.get(at).unwrap_or(&&[][..])));
    let read = |_: &Path| Some(header.as_ref().into());
    let input =
        Input { source: &source, name: "k", options: &options, headers: &[], folder: "/".as_ref(), read: &read };
    clscope_preprocess::included_files(&input);
    let device = DeviceMacros::from([("__OPENCL_VERSION__".to_owned(), Some("300".to_owned()))]);
    clscope_preprocess::preprocess(&input, &device).is_ok_and(|unit| !unit.tokens.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_is_understood() {
        for Target { name, read, seeds } in &TARGETS {
            let understood = Vec::from_iter(seeds().iter().map(|seed| read(seed)));
            assert!(!understood.is_empty() && !understood.contains(&false), "{name}: {understood:?}");
        }
    }
}
