//! The answers about calls that take more than one look-up.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use clscope_analysis::calls::{self, CallRecord, DispatchCounters, Inspection, PageFilter};
use clscope_format::api::{Function, Role, Work};
use clscope_model::manifest::Site;
use clscope_model::{Launcher, clipped, count_of, kernel_name};
use clscope_store::{CallClass, FoundCall};
use serde::Deserialize;

use super::Viewed;
use crate::answers::{CallContext, CallsPage, CallsPageRow, EnqueuedRow, StackFrame};

const CALLS_PER_PAGE: usize = 100;
const MAX_ENQUEUES: usize = 200_000;
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const LONGEST_LINE: usize = 200;

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallsWanted {
    /// Part of the function's name, in any case. `*` stands for anything.
    name: String,
    kernel: Option<String>,
    build: Option<String>,
    /// Only those that failed or never finished, or whose commands did.
    failed: bool,
    from_ns: u64,
    to_ns: Option<u64>,
    page: usize,
}

impl CallsWanted {
    pub fn failed() -> Self {
        Self { failed: true, ..Self::default() }
    }
}

impl Viewed {
    /// The calls with these indexes. One that takes a kernel has that kernel's build, which tells namesakes apart.
    pub(super) fn inspect(&self, indexes: Range<u64>) -> Vec<Inspection> {
        let (lookup, run) = self.index.lookup(&self.trace);
        let (mut inspections, found) = (calls::look_up(lookup, run, indexes.clone()), lookup.calls(indexes));
        for (inspection, call) in
            inspections.iter_mut().zip(found.iter().map(FoundCall::call).filter(|call| !call.hidden))
        {
            let build = call.kernel().and_then(|kernel| run.kernels.get(kernel.id?)?.build);
            inspection.record.build =
                inspection.record.build.take().or(build.map(|build| run.builds[build].id.clone()));
        }
        inspections
    }

    pub(super) fn calls(&self, wanted: &CallsWanted) -> CallsPage {
        let first = wanted.page.saturating_mul(CALLS_PER_PAGE);
        let (records, total) = self.matching(wanted, first..first.saturating_add(CALLS_PER_PAGE));
        let rows = records.into_iter().map(|record| CallsPageRow { call: record.index, record });
        CallsPage { rows: rows.collect(), more: total > first.saturating_add(CALLS_PER_PAGE), total }
    }

    /// The calls at these positions among those that match, and how many match.
    pub(super) fn matching(&self, wanted: &CallsWanted, positions: Range<usize>) -> (Vec<CallRecord>, usize) {
        let ((lookup, run), pattern) =
            (self.index.lookup(&self.trace), format!("*{}*", wanted.name.trim().to_lowercase()));
        let fits = |function: &Function| kernel_name::matches(&pattern, &function.name().to_lowercase());
        let (functions, kernel) =
            (&Vec::from_iter(Function::ALL.iter().copied().filter(fits)), wanted.kernel.as_deref());
        let began_ns = wanted.from_ns..wanted.to_ns.unwrap_or(u64::MAX);
        let has_names = PageFilter { functions, kernel, failed: false, began_ns: began_ns.clone() }.admits(run);
        let build = wanted.build.as_ref().filter(|_| kernel.is_some());
        let build_of = |class: &CallClass| Some(&run.builds[run.kernels.get(class.kernel()?)?.build?].id);
        let is_named = |class: &CallClass| has_names(class) && (build.is_none() || build_of(class) == build);
        let admits = |class: &CallClass| is_named(class) && (!wanted.failed || class.went_wrong());

        // A call's class does not say what became of its command.
        let troubled = if wanted.failed { self.index.troubled_enqueues() } else { Default::default() };
        let mut found = lookup.among(&troubled, |class| is_named(class) && !class.went_wrong());
        found.retain(|found| began_ns.contains(&found.call().start_ns));
        let (total, skipped) =
            (lookup.count(admits, &began_ns) + found.len(), positions.start.saturating_sub(found.len()));
        found.extend(lookup.matching(admits, &began_ns, skipped..positions.end));
        found.sort_by_cached_key(|found| found.call().index);
        let page = Vec::from_iter(found.into_iter().skip(positions.start - skipped).take(positions.len()));
        let records =
            calls::records(lookup, run, self.counters.get_or_init(|| DispatchCounters::of(&self.trace)), &page);
        (records.into_iter().map(|record| CallRecord { stack: None, ..record }).collect(), total)
    }

    /// Those with most time first.
    pub(super) fn enqueued(&self, process: usize, thread: u64, times: &Range<u64>) -> Result<Vec<EnqueuedRow>> {
        let (lookup, run) = self.index.lookup(&self.trace);
        let enqueues =
            |class: &CallClass| class.function().is_some_and(|it| matches!(it.spec().role, Role::Enqueue(_)));
        ensure!(
            lookup.count(enqueues, times) <= MAX_ENQUEUES,
            "More than {} began meanwhile. `clscope report --range` sums any number.",
            count_of(MAX_ENQUEUES as u64, "enqueue")
        );
        let found = lookup.matching(enqueues, times, 0..MAX_ENQUEUES);
        let own = found.iter().map(FoundCall::call).filter(|call| (call.process, call.thread) == (process, thread));
        let mut rows = BTreeMap::new();
        for command in lookup.commands(own.map(|call| call.index).collect()).values() {
            let name = command.kernel.map_or(command.work.name(), |kernel| &run.kernels[kernel].name);
            let row = rows.entry(name).or_insert_with(|| EnqueuedRow {
                name: name.to_owned(),
                count: 0,
                untimed: 0,
                total_ns: 0,
            });
            row.count += 1;
            match command.duration_ns() {
                Some(ns) => row.total_ns += ns,
                None => row.untimed += 1,
            }
        }
        let mut rows = Vec::from_iter(rows.into_values());
        rows.sort_by_key(|row| std::cmp::Reverse(row.total_ns));
        Ok(rows)
    }

    pub(super) fn context(&self, call: u64) -> Option<CallContext> {
        let (lookup, run) = self.index.lookup(&self.trace);
        let found = lookup.calls(call..call.saturating_add(1)).pop()?;
        let (call, launcher) = (found.call(), self.trace.launchers.first()?);
        let frames = call.stack.into_iter().flat_map(|stack| run.stacks.frames_of(stack.id));
        let stack = frames.map(|frame| StackFrame {
            label: frame.label(),
            file: frame.file.clone(),
            is_site: call.site.is_some_and(|site| run.sites[site] == *frame),
            text: source_line(frame, launcher),
        });
        let kernel = call.kernel().and_then(|kernel| run.kernels.get(kernel.id?));
        let arguments = kernel.filter(|_| call.function.spec().role == Role::Enqueue(Work::Kernel)).map(|kernel| {
            let source =
                kernel.build.and_then(|build| self.index.source(&run.builds[build].id)?.files.into_iter().next());
            calls::launch_arguments(lookup, &call, &kernel.name, &source.unwrap_or_default().1)
        });
        Some(CallContext { stack: stack.collect(), arguments: arguments.unwrap_or_default() })
    }
}

/// A file that has been edited since the run may have another line at that number.
fn source_line(frame: &Site, launcher: &Launcher) -> Option<String> {
    let file =
        clscope_model::open_plain(&Path::new(&launcher.manifest.working_directory).join(frame.file.as_ref()?)).ok()?;
    let recorded = UNIX_EPOCH + Duration::from_nanos(launcher.manifest.start_unix_ns);
    (file.metadata().ok()?.modified().ok()? <= recorded).then_some(())?;
    let line =
        BufReader::new(file.take(MAX_SOURCE_BYTES)).split(b'\n').nth(frame.line?.checked_sub(1)? as usize)?.ok()?;
    Some(clipped(String::from_utf8_lossy(&line).trim(), LONGEST_LINE).to_string())
}
