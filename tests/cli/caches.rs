//! What a long trace keeps for later readers. `crates/store` tests the files' format and bounds.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use clscope_analysis::Report;
use clscope_analysis::diff::{Comparison, Measured};
use clscope_model::Trace;
use serde_json::Value;

use crate::support::{Lab, Running, TRACE, clscope, number, program};

/// Enough for a trace that keeps caches.
const LAUNCHES: &str = "150000";
const UNCACHED: &str = "CLSCOPE_NO_CACHE=1";
const REPORT: &[&str] = &["report", TRACE, "--json"];
const DIFF: &[&str] = &["diff", TRACE, TRACE, "--json"];
const EXPORT: &[&str] = &["export", TRACE, "--to", "html", "-o", "page.html"];

/// As a user runs it: the other tests check invariants, and so never load a report.
fn start(lab: &Lab, variables: &[&str], arguments: &[&str]) -> Running {
    lab.start(&[&["env", "-u", "CLSCOPE_CHECK_INVARIANTS"], variables, &[clscope()], arguments].concat())
}

#[track_caller]
fn answer(lab: &Lab, variables: &[&str], arguments: &[&str]) -> String {
    let output = start(lab, variables, arguments).finish();
    assert_eq!(output.status, 0, "{output:?}");
    if arguments == EXPORT { fs::read_to_string(lab.path("page.html")).unwrap() } else { output.stdout }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Records a program that marks ranges, and then a long one. Stacks would end the log, and no reader needs those records.
fn record(lab: &Lab, variables: &[&str], launches: &str) {
    let script = format!("{} frames && {} {launches}", program("markers"), program("launches"));
    answer(lab, variables, &["record", "--no-stacks", "-o", TRACE, "--", "sh", "-c", &script]);
}

fn long_trace() -> Lab {
    let lab = Lab::new();
    record(&lab, &[], LAUNCHES);
    lab
}

/// The names of the caches and drafts that the store keeps.
fn caches(lab: &Lab) -> Vec<String> {
    let files = [".cache", ".index", ".draft"].into_iter().flat_map(|ending| lab.trace_files(ending));
    let mut names = Vec::from_iter(files.map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()));
    names.retain(|name| name != "survey.cache");
    names.sort();
    names
}

/// Damages the longest log so that only reading its records shows it, and returns the file.
fn damage_unnoticeably(lab: &Lab) -> File {
    let log = lab.trace_files(".log").into_iter().max_by_key(|log| log.metadata().unwrap().len()).unwrap();
    let (log, before) = (File::options().write(true).open(&log).unwrap(), log.metadata().unwrap());
    log.write_all_at(b"damage", before.len() - 6).unwrap();
    log.set_modified(before.modified().unwrap()).unwrap();
    log
}

fn is_damaged(report: &str) -> bool {
    json(report)["problems"].as_array().unwrap().iter().any(|problem| problem["code"] == "trace-damaged")
}

#[test]
fn the_report_that_record_leaves_is_used_until_the_trace_or_the_executable_changes() {
    let lab = long_trace();
    assert_eq!(caches(&lab), ["report.cache"]);
    let (walked, text) = (answer(&lab, &[UNCACHED], REPORT), answer(&lab, &[UNCACHED], &["report", TRACE, "--all"]));
    let log = damage_unnoticeably(&lab);
    assert_eq!([answer(&lab, &[], REPORT), answer(&lab, &[], &["report", TRACE, "--all"])], [&*walked, &*text]);
    assert!(!is_damaged(&walked) && is_damaged(&answer(&lab, &[UNCACHED], REPORT)));

    let cache = &lab.trace_files("report.cache")[0];
    let sound = fs::read(cache).unwrap();
    let notices_damage = |read: &dyn Fn() -> String| {
        fs::write(cache, &sound).unwrap();
        is_damaged(&read())
    };
    assert!(!notices_damage(&|| answer(&lab, &[], REPORT)));
    assert!(notices_damage(&|| answer(&lab, &["CLSCOPE_CHECK_INVARIANTS=1"], REPORT)));
    assert_eq!(lab.run(&["cp", "-p", clscope(), "copy"]).status, 0);
    let by_copy = [&["env", "-u", "CLSCOPE_CHECK_INVARIANTS", "./copy"], REPORT].concat();
    assert!(notices_damage(&|| lab.run(&by_copy).stdout));
    log.set_modified(std::time::SystemTime::now()).unwrap();
    assert!(notices_damage(&|| answer(&lab, &[], REPORT)));
}

#[test]
fn each_command_and_range_has_its_own_cache_and_none_disturbs_another() {
    let lab = long_trace();
    let ranged = [(REPORT, "frame"), (REPORT, "inner"), (DIFF, "frame")];
    let ranged = ranged.map(|(command, range)| [command, &["--range", range]].concat());
    let commands = Vec::from_iter([REPORT, DIFF, EXPORT].into_iter().chain(ranged.iter().map(Vec::as_slice)));
    let answers = |variables| Vec::from_iter(commands.iter().map(|command| answer(&lab, variables, command)));
    let walked = answers(&[UNCACHED]);
    assert_eq!(caches(&lab), ["report.cache"]);
    assert!(answers(&[]) == walked);
    assert_eq!(caches(&lab).len(), commands.len());

    let index = || lab.trace_files("viewer.index")[0].metadata().unwrap().modified().unwrap();
    let written = index();
    assert!(answer(&lab, &[], EXPORT) == walked[2] && index() == written);
    damage_unnoticeably(&lab);
    for (command, walked) in commands.iter().zip(walked).filter(|(command, _)| **command != EXPORT) {
        assert_eq!(answer(&lab, &[], command), walked);
    }
    let renamed = format!("./{TRACE}");
    assert_eq!(json(&answer(&lab, &[], &["diff", TRACE, &renamed, "--json"]))["new"]["name"], *renamed);
}

#[test]
fn damaged_caches_are_replaced_by_readers_that_run_at_once() {
    let lab = long_trace();
    let walked = [REPORT, DIFF, EXPORT].map(|command| answer(&lab, &[], command));
    let report = fs::read(&lab.trace_files("report.cache")[0]).unwrap();
    fs::write(&lab.trace_files("diff.cache")[0], &report).unwrap();
    File::options().write(true).open(&lab.trace_files("report.cache")[0]).unwrap().write_all_at(b"damage", 99).unwrap();
    File::options().write(true).open(&lab.trace_files("viewer.index")[0]).unwrap().set_len(1000).unwrap();

    let readers = [0, 1, 0, 1].map(|which| (which, start(&lab, &[], [REPORT, DIFF][which])));
    assert!(answer(&lab, &[], EXPORT) == walked[2]);
    readers.into_iter().for_each(|(which, reader)| assert_eq!(reader.finish().stdout, walked[which]));
    assert!(caches(&lab).iter().all(|name| !name.ends_with(".draft")));
}

#[test]
fn a_trace_that_cannot_keep_caches_is_read_all_the_same() {
    let lab = Lab::new();
    record(&lab, &[UNCACHED], LAUNCHES);
    assert_eq!((caches(&lab), lab.trace_files("survey.cache")), (vec![], vec![]));
    let walked = [REPORT, DIFF, EXPORT].map(|command| answer(&lab, &[UNCACHED], command));
    let manifest = &lab.trace_files("manifest.json")[0];
    // Permissions do not stop root, so for it the caches' names are taken instead.
    let is_root = manifest.metadata().unwrap().uid() == 0;
    for name in ["report.cache", "diff.cache", "viewer.index"].iter().filter(|_| is_root) {
        fs::create_dir(manifest.with_file_name(name)).unwrap();
    }
    let before = lab.trace_files("").len();
    assert_eq!(lab.run(&["chmod", "-R", "a-w", TRACE]).status, 0);
    let read_only = [REPORT, DIFF, EXPORT].map(|command| answer(&lab, &[], command));
    assert_eq!(lab.run(&["chmod", "-R", "u+w", TRACE]).status, 0);
    assert!(read_only == walked);
    assert_eq!(lab.trace_files("").len(), before);
}

#[test]
fn a_short_trace_and_one_that_is_still_written_keep_nothing() {
    let lab = Lab::new();
    record(&lab, &[], "10");
    [REPORT, DIFF, EXPORT].into_iter().for_each(|command| _ = answer(&lab, &[], command));
    assert_eq!(caches(&lab), [""; 0]);

    let mut running = lab.start_recording(&[], &[program("steps")]);
    let dispatches = || number(&json(&answer(&lab, &[], REPORT))["totals"]["dispatches"]);
    running.ask(LAUNCHES);
    let so_far = dispatches();
    assert_eq!((&*so_far.to_string(), caches(&lab)), (LAUNCHES, vec![]));
    running.ask("1");
    assert_eq!(dispatches(), so_far + 1);
    running.finish();
    assert_eq!((dispatches(), caches(&lab)), (so_far + 1, vec!["report.cache".to_owned()]));
}

#[test]
fn a_rank_and_its_job_do_not_share_a_report() {
    let lab = Lab::new();
    for (rank, launches) in [("SLURM_PROCID=0", LAUNCHES), ("SLURM_PROCID=1", "7")] {
        let task = ["SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=3", rank];
        answer(&lab, &task, &["record", "-o", TRACE, "--", program("launches"), launches]);
    }
    let commands = [REPORT.to_vec(), [REPORT, &["--rank", "0"]].concat(), [REPORT, &["--rank", "1"]].concat()];
    let answers = |variables| commands.each_ref().map(|command| answer(&lab, variables, command));
    let walked = answers(&[UNCACHED]);
    assert_eq!([answers(&[]), answers(&[])], [walked.clone(), walked]);
    assert_eq!(caches(&lab).len(), 2);
}

#[test]
fn results_with_lines_counters_and_call_sites_are_stored_whole() {
    let lab = Lab::new();
    lab.record_with(&["--lines=counts", "--no-savings", "--counters", "--call-sites"], &[program("launches"), "50"]);
    let trace = Trace::open(lab.path(TRACE).as_ref()).unwrap();

    let report = Report::of(&trace, &|_| ());
    assert!(report.run.has_lines && !report.call_sites.is_empty() && !report.kernels[0].measured.counters.is_empty());
    let loaded: Report = borsh::from_slice(&borsh::to_vec(&report).unwrap()).unwrap();
    assert_eq!(format!("{loaded:?}"), format!("{report:?}"));

    let measured = Measured::of(String::new(), &trace, &|_| ());
    let loaded: Measured = borsh::from_slice(&borsh::to_vec(&measured).unwrap()).unwrap();
    let [original, stored] = [&measured, &loaded].map(|old| Comparison::of(old, &measured));
    assert!(!original.lines.is_empty());
    assert_eq!(format!("{stored:?}"), format!("{original:?}"));
}

#[test]
fn a_reader_that_may_write_only_small_files_gives_the_same_report() {
    let lab = Lab::new();
    record(&lab, &[UNCACHED], LAUNCHES);
    let limited = answer(&lab, &["sh", "-c", "(ulimit -f 1; \"$@\") | cat", "sh"], REPORT);
    assert_eq!(limited, answer(&lab, &[UNCACHED], REPORT));
}

#[test]
fn no_answer_depends_on_the_number_of_cores() {
    let lab = long_trace();
    for question in [REPORT, DIFF] {
        let [few, many] =
            ["CLSCOPE_CORES=1", "CLSCOPE_CORES=16"].map(|cores| answer(&lab, &[UNCACHED, cores], question));
        assert_eq!(few, many);
    }
}

#[test]
fn the_viewers_index_answers_for_a_late_call_and_for_memory() {
    let lab = long_trace();
    let late = format!("{}ns", number(&json(&answer(&lab, &[], REPORT))["wall"]["total_ns"]) * 9 / 10);
    let questions = [&["calls", TRACE, "--json", "--from", &late][..], &["memory", TRACE, "--json", "--at", &late]];
    let walked = questions.map(|question| answer(&lab, &[], question));
    assert!(walked[0].contains("clEnqueueNDRangeKernel"));
    answer(&lab, &[], EXPORT);
    assert_eq!(questions.map(|question| answer(&lab, &[], question)), walked);
    // A pass over the log would meet the damage, and lose launches or their uses of the buffer.
    damage_unnoticeably(&lab);
    assert_eq!(answer(&lab, &[], questions[1]), walked[1]);
    assert_ne!(answer(&lab, &[UNCACHED], questions[1]), walked[1]);
}
