//! Stored traces: whole, cut, corrupted, and from the future.

use std::collections::HashMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use clscope_analysis::Report;
use clscope_analysis::calls::{self, Filter};
use clscope_analysis::diff::{Comparison, Measured};
use clscope_export::tables::{Table, csv};
use clscope_export::{Draft, timeline};
use clscope_format::frame::{HEADER_SIZE, Header};
use clscope_format::problem::Code;
use clscope_format::record::DeviceTimes;
use clscope_model::{Command, Outcome, Run, Times, Trace, Visitor};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::support::tools::in_repository;
use crate::support::{Lab, TRACE, assert_contains, program};

const CALLS_IN_V1: u64 = 163;
const CALLS_IN_V2: u64 = 30_014;

fn copy_of(trace: &str) -> Lab {
    let lab = Lab::new();
    assert_eq!(lab.run(&["cp", "-r", &in_repository(&format!("tests/traces/{trace}.clscope")), TRACE]).status, 0);
    lab
}

fn change(lab: &Lab, ending: &str, which: Index, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut files = lab.trace_files(ending);
    files.sort();
    let (file, mut bytes) = (which.get(&files), fs::read(which.get(&files)).unwrap());
    edit(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// Reads the trace in every way, and returns how many calls it has and whether it owns up to damage.
fn read(lab: &Lab) -> (u64, bool) {
    let trace = Trace::open(Path::new(&lab.path(TRACE))).unwrap();
    let (report, mut listed) = (Report::of(&trace, &|_| ()), 0);
    calls::list(&trace, &Filter::default(), &|_| (), |call| {
        listed += u64::from(call.to_string().starts_with(call.name) && serde_json::to_string(&call).is_ok());
        ControlFlow::Continue(())
    });
    assert_eq!(listed, report.totals.calls);

    let measured = Measured::of(String::new(), &trace, &|_| ());
    assert!(Comparison::of(&measured, &measured).gate(0.0).passed);
    let mut draft = Draft::new(Path::new(&lab.path("out"))).unwrap();
    timeline::perfetto(&trace, &report, tempfile::tempfile().unwrap(), &|_| ()).unwrap();
    let files = Vec::from_iter(Table::ALL.iter().map(|&table| (table, lab.path(table.name()).into())));
    csv::write(&trace, &report.problems, &files, &mut draft, &|_| ()).unwrap();
    (listed, report.problems.iter().any(|problem| problem.is(Code::TraceDamaged)))
}

/// Checks an answer against a file that has the right value for each of some JSON pointers.
fn assert_figures(found: &serde_json::Value, file: &str) {
    let expected: serde_json::Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(found.pointer(pointer), Some(value), "{pointer}");
    }
}

#[test]
fn a_version_1_trace_opens_whole() {
    let lab = copy_of("v1");
    assert_eq!(read(&lab), (CALLS_IN_V1, false));
    assert_figures(&lab.clscope(&["report", TRACE, "--json"]).json(), "tests/traces/v1.json");
}

#[test]
fn a_version_2_trace_opens_whole() {
    let lab = copy_of("v2");
    assert_eq!(read(&lab), (CALLS_IN_V2, false));
    assert_figures(&lab.clscope(&["report", TRACE, "--json"]).json(), "tests/traces/v2.json");
}

#[test]
fn a_version_3_trace_opens_whole_and_replays() {
    let lab = copy_of("v3");
    assert_figures(&lab.clscope(&["report", TRACE, "--json"]).json(), "tests/traces/v3.json");
    let replay = lab.clscope(&["replay", TRACE, "--json", "--trust", "--repeats", "1", "--device", "0"]);
    assert_eq!(replay.json()["output_matches"], true);
}

#[test]
fn a_shard_that_is_changed_or_cut_or_lost_is_named() {
    let lab = copy_of("v2");
    let shard = &lab.trace_files(".lane")[0];
    let (name, whole) = (shard.file_name().unwrap().to_str().unwrap(), fs::read(shard).unwrap());
    let changed = [&whole[..1000], &[!whole[1000]], &whole[1001..]].concat();
    for (bytes, fault) in
        [(Some(&changed[..]), "checksum"), (Some(&whole[..1000]), "are missing"), (None, "is missing")]
    {
        bytes.map_or_else(|| fs::remove_file(shard), |bytes| fs::write(shard, bytes)).unwrap();
        let (calls, is_damaged) = read(&lab);
        assert!(is_damaged && (15_000..CALLS_IN_V2).contains(&calls), "{fault}: {calls}");
        assert_contains(&lab.clscope(&["report", TRACE]).stdout, &[name, fault]);
    }
}

/// The driver's times for each command that has them, by when it was enqueued.
#[derive(Default)]
struct Stamps(HashMap<u64, DeviceTimes>);

impl Visitor for Stamps {
    fn command(&mut self, command: &Command, _: &Run) {
        if let Outcome::Timed(Times { raw, .. }) | Outcome::Implausible(raw) = command.outcome {
            self.0.insert(command.enqueued_ns, raw);
        }
    }
}

#[test]
fn no_command_takes_the_times_of_one_that_was_lost() {
    let lab = Lab::new();
    lab.record(&[program("launches"), "40000"]);
    let stamps = || {
        let mut stamps = Stamps::default();
        Trace::open(Path::new(&lab.path(TRACE))).unwrap().walk(&mut stamps, &|_| ());
        stamps.0
    };
    let log = &lab.trace_files(".log")[0];
    let (whole, right) = (fs::read(log).unwrap(), stamps());
    let (mut start, mut lost_frames) = (0, 0);
    while let Some(header) = whole[start..].first_chunk().and_then(Header::parse_finalized) {
        let end = start + HEADER_SIZE + header.length as usize;
        let changed = [&whole[..end - 1], &[!whole[end - 1]], &whole[end..]].concat();
        for bytes in [changed, [&whole[..start], &whole[end..]].concat()] {
            fs::write(log, bytes).unwrap();
            let left = stamps();
            assert_eq!(left.iter().filter(|(enqueued, raw)| right.get(enqueued) != Some(raw)).count(), 0, "{header:?}");
            assert!(left.len() > right.len() / 2, "{header:?} costs all but {}", left.len());
        }
        (start, lost_frames) = (end, lost_frames + 1);
    }
    assert!(lost_frames > 5);
}

#[test]
fn a_version_1_trace_keeps_its_line_costs() {
    let lines =
        Lab::new().clscope(&["lines", &in_repository("tests/traces/v1-lines.clscope"), "--json", "--asm"]).json();
    assert_figures(&lines, "tests/traces/v1-lines.json");
}

#[test]
fn a_trace_from_windows_opens_and_replays() {
    let (lab, trace) = (Lab::new(), in_repository("tests/traces/v1-windows.clscope"));
    assert_figures(&lab.clscope(&["report", &trace, "--json"]).json(), "tests/traces/v1-windows.json");
    assert_contains(&lab.clscope(&["lines", &trace]).stdout, &["x = STEP(x, i);", "6,400"]);
    // Its header lay at `C:\app\cl\step.h`.
    let replay = lab.clscope(&["replay", &trace, "--kernel", "loop", "--trust", "--device", "0"]);
    assert_eq!(replay.status, 0, "{replay:?}");
}

#[test]
fn a_newer_trace_names_both_versions() {
    let lab = copy_of("v1");
    fs::write(&lab.trace_files("manifest.json")[0], r#"{"format": 99, "writer": "7.0.0", "command": {}}"#).unwrap();
    let output = lab.clscope(&["report", TRACE]);
    assert_eq!(output.status, 2);
    assert_contains(&output.stderr, &["format 99", "7.0.0", env!("CARGO_PKG_VERSION"), "up to 3"]);
}

#[test]
fn a_missing_log_or_a_link_out_of_the_trace_is_reported() {
    let lab = copy_of("v1");
    let log = &lab.trace_files(".log")[0];
    fs::rename(log, lab.path("outside")).unwrap();
    let without = read(&lab);
    std::os::unix::fs::symlink(lab.path("outside"), log).unwrap();
    assert!(without.0 < CALLS_IN_V1 && without.1 && read(&lab) == without);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 200, ..Config::default() })]

    #[test]
    fn a_cut_log_gives_what_is_left(which: Index, first: Index, second: Index) {
        let lab = copy_of("v1");
        change(&lab, ".log", which, |bytes| bytes.truncate(first.index(bytes.len())));
        let (longer, is_damaged) = read(&lab);
        change(&lab, ".log", which, |bytes| bytes.truncate(second.index(bytes.len() + 1)));
        prop_assert!(is_damaged && (1..=CALLS_IN_V1).contains(&longer) && read(&lab).0 <= longer);
    }

    #[test]
    fn a_changed_byte_is_always_noticed(which: Index, at: Index, bits in 1..=255_u8) {
        let lab = copy_of("v1");
        change(&lab, ".log", which, |bytes| *at.get_mut(bytes) ^= bits);
        let (calls, is_damaged) = read(&lab);
        prop_assert!(is_damaged && calls > 0);
    }

    #[test]
    fn a_damaged_manifest_loses_no_call(which: Index, at: Index) {
        let lab = copy_of("v1");
        change(&lab, "manifest.json", which, |bytes| bytes.truncate(at.index(bytes.len())));
        prop_assert_eq!(read(&lab), (CALLS_IN_V1, true));
    }

    /// The checksums are made good, as they would be in a crafted trace.
    #[test]
    fn nonsense_in_the_records_does_not_panic(which: Index, edits in prop::collection::vec((any::<Index>(), any::<u8>(), 1..12_usize), 1..6)) {
        let lab = copy_of("v1");
        change(&lab, ".log", which, |bytes| {
            let mut rest = &mut bytes[..];
            while let Some((head, after)) = std::mem::take(&mut rest).split_first_chunk_mut::<HEADER_SIZE>() {
                let header = Header::parse_finalized(head).unwrap();
                let (records, after) = after.split_at_mut(header.length as usize);
                for (at, byte, run) in &edits {
                    let start = at.index(records.len());
                    records[start..].iter_mut().take(*run).for_each(|old| *old = *byte);
                }
                (*head, rest) = (header.finalize(records), after);
            }
        });
        prop_assert!(read(&lab).0 > 0);
        prop_assert_eq!(lab.clscope(&["report", TRACE, "--all"]).status, 0);
    }
}
