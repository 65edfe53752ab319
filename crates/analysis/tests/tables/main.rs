//! The tables give the answers of `Trace::walk`, on random traces that are long enough to have many blocks.

#[path = "../support/log.rs"]
mod log;
mod random;

use std::io::{Read, Seek};
use std::ops::ControlFlow;

use clscope_analysis::calls::{self, DispatchCounters, Filter, PageFilter};
use clscope_analysis::memory::{Inventory, InventoryWriter, Listing, Selection};
use clscope_analysis::{Report, invariants};
use clscope_format::api::Function::{self, *};
use clscope_model::{Both, Run, Trace, Visitor};
use clscope_store::{CommandReader, Lookup, LookupLayout, LookupWriter, Sink, Spool};
use fastrand::Rng;
use serde::Serialize;
use tempfile::TempDir;

const SEEDS: std::ops::Range<u64> = 0..2;
const STEPS: usize = 150_000;

fn random_trace(seed: u64, steps: usize) -> (TempDir, Trace) {
    let folder = tempfile::tempdir().unwrap();
    random::store(folder.path(), seed, steps);
    let trace = Trace::open(folder.path()).unwrap();
    (folder, trace)
}

fn json(answer: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(answer).unwrap()
}

struct Ingested {
    report: Report,
    run: Run,
    layout: LookupLayout,
    inventory: Inventory,
    file: Vec<u8>,
}

impl Ingested {
    fn of(trace: &Trace) -> Self {
        Self::beside(trace, || ())
    }

    fn beside<V: Visitor + Send>(trace: &Trace, other: fn() -> V) -> Self {
        let mut stored = tempfile::tempfile().unwrap();
        let sink = Sink::new(&stored).unwrap();
        let finish = |Both(Both(mut lookup, inventory), _): Both<Both<LookupWriter<'_>, InventoryWriter<'_>>, V>,
                      [commands]: [CommandReader<'_>; 1],
                      run: &Run| {
            lookup.add_commands(commands);
            (lookup.finish(), inventory.finish(trace, run).unwrap())
        };
        let (report, run, (layout, inventory)) = Report::beside(
            trace,
            || Both(Both(LookupWriter::new(&sink), InventoryWriter::new(&sink)), other()),
            finish,
            &|_| {},
        );
        sink.finish().unwrap();
        let mut file = Vec::new();
        stored.rewind().and_then(|()| stored.read_to_end(&mut file)).unwrap();
        Self { report, run, layout, inventory, file }
    }

    fn lookup<'a>(&'a self, trace: &'a Trace) -> Lookup<'a> {
        Lookup { trace, layout: &self.layout, file: &self.file }
    }
}

#[test]
fn calls_that_are_looked_up_are_those_of_a_walk() {
    for seed in SEEDS {
        let ((_folder, trace), mut rng) = (random_trace(seed, STEPS), Rng::with_seed(seed));
        let ingested = Ingested::of(&trace);
        let count = ingested.report.totals.calls;
        assert!(count > 50_000);
        for first in [0, 8100, rng.u64(..count), rng.u64(..count), count - 150] {
            let mut walked = calls::inspect(&trace, first..first + 300, &|_| {});
            let mut found = calls::look_up(ingested.lookup(&trace), &ingested.run, first..first + 300);
            assert_eq!(found.len() as u64, (count - first).min(300));
            // A walk names the objects of a call that never returned as they were when its thread's log ended.
            [&mut walked, &mut found].into_iter().for_each(|calls| calls.retain(|call| call.record.result.is_some()));
            assert_eq!(found.len(), walked.len());
            found.iter().zip(&walked).for_each(|(found, walked)| assert_eq!(json(found), json(walked), "seed {seed}"));
        }
    }
}

#[test]
fn pages_of_calls_are_those_of_a_walk() {
    for seed in SEEDS {
        let ((_folder, trace), mut rng) = (random_trace(seed, STEPS), Rng::with_seed(seed));
        let (ingested, counters) = (Ingested::of(&trace), DispatchCounters::of(&trace));
        let cases = [
            (Function::ALL, None, false, 20_000),
            (&[clEnqueueNDRangeKernel, clFlush], None, false, 5000),
            (Function::ALL, Some("k7"), false, 30),
            (Function::ALL, Some("renamed"), false, 30),
            (Function::ALL, None, true, 100),
        ];
        for (functions, kernel, failed, most_skipped) in cases {
            let began_ns = rng.u64(..ingested.run.end_ns / 4)..ingested.run.end_ns - rng.u64(..ingested.run.end_ns / 4);
            let filter = Filter {
                functions: functions.to_vec(),
                kernel: kernel.map(str::to_owned),
                failed,
                began_ns: Some(began_ns.clone()),
                ..Filter::default()
            };
            let mut walked = Vec::new();
            calls::list(&trace, &filter, &|_| {}, |record| {
                walked.push(record);
                ControlFlow::Continue(())
            });
            walked.sort_by_key(|record| record.index);
            assert!(walked.len() > most_skipped, "{filter:?}");

            let mut listed = Vec::new();
            calls::list_from_tables(ingested.lookup(&trace), &ingested.run, &filter, |record| {
                listed.push(record.index);
                ControlFlow::Continue(())
            });
            assert!(listed.into_iter().eq(walked.iter().map(|record| record.index)), "{filter:?}");

            let filter = PageFilter { functions, kernel, failed, began_ns };
            for first in [0, rng.usize(..most_skipped), walked.len() - 10] {
                let page = calls::page(ingested.lookup(&trace), &ingested.run, &counters, &filter, first..first + 100);
                assert_eq!(json(&page), json(&Vec::from_iter(walked[first..].iter().take(100))), "seed {seed}");
            }
        }
    }
}

#[test]
fn the_objects_alive_at_a_moment_are_those_of_a_walk() {
    let ((_folder, trace), mut rng) = (random_trace(3, 3 * STEPS), Rng::with_seed(3));
    let Ingested { run, inventory, file, report, .. } = Ingested::of(&trace);
    assert!(report.memory.allocations > 3 * 4096);
    let [early, late] = [0, run.end_ns * 9 / 10].map(|least| least + rng.u64(..run.end_ns / 10));
    for selection in [Selection::All, Selection::At(early), Selection::At(late), Selection::Between(early, late)] {
        let walked = Listing::of(&trace, selection, 50, &|_| {});
        assert_eq!(walked.objects.len(), 50);
        assert_eq!(json(&inventory.list(selection, 50, &run, &file).unwrap()), json(&walked), "{selection:?}");
    }
}

#[test]
fn routine_calls_have_the_effect_of_their_records() {
    struct WantsEachCall;
    impl Visitor for WantsEachCall {}

    for seed in SEEDS {
        let (_folder, trace) = random_trace(seed, STEPS);
        let (quick, plain) = (Ingested::of(&trace), Ingested::beside(&trace, || WantsEachCall));
        assert_eq!(json(&quick.report), json(&plain.report));
        assert_eq!(quick.report.memory.leaks.iter().flatten().any(|leak| leak.kind == "event"), seed % 2 == 1);
        let objects = |it: &Ingested| json(&it.inventory.list(Selection::All, usize::MAX, &it.run, &it.file).unwrap());
        assert_eq!(objects(&quick), objects(&plain));
    }
}

#[test]
fn a_command_that_is_pending_throughout_holds_nothing_back() {
    let (_folder, trace) = random_trace(4, 4 * STEPS);
    let spool = Spool::default();
    let ((), run, commands) = clscope_store::ingest(&trace, &spool, || (), &|_| {});
    assert_eq!(commands.reader().stragglers().len(), run.processes.len());
    let mut last_watermark = 0;
    commands.reader().for_each(|_, watermark| last_watermark = watermark);
    assert!(last_watermark > run.end_ns * 9 / 10);

    let (report, breaches) = invariants::check(&trace, &|_| {});
    assert_eq!((breaches, report.critical_path.left_out), (vec![], 0));
    assert!(report.totals.commands > 1 << 16);
}

#[test]
fn every_kernel_on_the_critical_path_has_a_row() {
    let mut log = log::Log::new();
    let mut ns = log::START_NS;
    for kernel in 1..=random::KERNELS {
        let (queue, event) = (("command_queue", log::Argument::Number(1)), ("event", log::Argument::List(&[1])));
        log.enter(ns + 1, clCreateKernel, &[("kernel_name", log::Argument::Bytes(kernel.to_string().as_bytes()))]);
        log.leave(ns + 2, clCreateKernel, &[], Ok(kernel));
        log.enter(ns + 10, clEnqueueTask, &[queue, ("kernel", log::Argument::Number(kernel))]);
        log.leave(ns + 20, clEnqueueTask, &[event], Ok(0));
        log.enter(ns + 30, clFinish, &[queue]);
        log.succeed(ns + 900);
        let [queued, submit, start, end] = [15, 15, 100, 100 + kernel].map(|after| ns + after);
        log.timed(ns + 901, 1, clscope_format::record::DeviceTimes { queued, submit, start, end });
        ns += 1000;
    }
    let folder = tempfile::tempdir().unwrap();
    log.store(folder.path(), ns, false);
    let rows = Report::of(&Trace::open(folder.path()).unwrap(), &|_| {}).critical_path.kernels;
    let expected = (1..=random::KERNELS).rev().map(|kernel| (kernel.to_string(), kernel));
    assert_eq!(Vec::from_iter(rows.into_iter().map(|row| (row.name, row.total_ns))), Vec::from_iter(expected));
}
