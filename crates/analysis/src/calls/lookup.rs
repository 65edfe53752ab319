//! Calls from a trace's lookup tables. The answers are those of [`inspect`](super::inspect) and [`list`](super::list),
//! which walk the trace.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use clscope_format::api::Function;
use clscope_model::Run;
use clscope_store::{CallClass, FoundCall, Lookup};

use super::listing::{DispatchCounters, Filter};
use super::{Anchor, CallRecord, CommandRecord, Inspection};

/// A call is on a page if it meets every condition.
pub struct PageFilter<'a> {
    pub functions: &'a [Function],
    pub kernel: Option<&'a str>,
    pub failed: bool,
    pub began_ns: Range<u64>,
}

impl PageFilter<'_> {
    /// Tests every condition but the times.
    pub fn admits(&self, run: &Run) -> impl Fn(&CallClass) -> bool + use<> {
        let (mut is_wanted, failed) = (vec![false; Function::COUNT], self.failed);
        self.functions.iter().for_each(|&function| is_wanted[function as usize] = true);
        let kernels =
            self.kernel.map(|pattern| Vec::from_iter((0..run.kernels.len()).map(|id| run.kernel_matches(id, pattern))));
        move |class| {
            !class.is_hidden()
                && (!failed || class.went_wrong())
                && class.function().is_some_and(|function| is_wanted[function as usize])
                && kernels.as_ref().is_none_or(|fits| class.kernel().and_then(|id| fits.get(id)) == Some(&true))
        }
    }
}

/// The recorded calls whose indexes are `wanted`, in order.
pub fn look_up(lookup: Lookup<'_>, run: &Run, wanted: Range<u64>) -> Vec<Inspection> {
    let found = lookup.calls(wanted);
    let calls = found.iter().map(FoundCall::call).filter(|call| !call.hidden).map(|call| {
        let events = call.function.spec().wait_list.map_or(&[][..], |position| call.argument(position).numbers());
        (call, Vec::from_iter(events.iter().filter_map(|&event| lookup.creator_of_event(&call, event))))
    });
    let calls = Vec::from_iter(calls);
    let commands = lookup
        .commands(calls.iter().flat_map(|(call, awaited)| awaited.iter().chain([&call.index])).copied().collect());
    let anchor = |call: &u64| commands.get(call).map(|command| Anchor::of(command, run));
    let inspections = calls.iter().map(|(call, awaited)| {
        let command = commands.get(&call.index).map(|command| CommandRecord::new(command, run));
        Inspection {
            call: call.index,
            process: call.process,
            record: CallRecord { command, stack: None, ..CallRecord::new(call, run) },
            command: anchor(&call.index),
            waits_for: awaited.iter().filter_map(anchor).collect(),
        }
    });
    inspections.collect()
}

/// As [`list`](super::list), in a time that does not depend on where the filter's times begin.
pub fn list_from_tables(
    lookup: Lookup<'_>,
    run: &Run,
    filter: &Filter,
    mut each: impl FnMut(CallRecord) -> ControlFlow<()>,
) {
    /// Pages grow to this size, so that neither a short list nor a long one wastes much.
    const MOST_IN_A_PAGE: usize = 1 << 15;
    let page_filter = PageFilter {
        functions: if filter.functions.is_empty() { Function::ALL } else { &filter.functions },
        kernel: filter.kernel.as_deref(),
        failed: filter.failed,
        began_ns: filter.began_ns.clone().unwrap_or(0..u64::MAX),
    };
    let (counters, mut positions) = (DispatchCounters::of(lookup.trace), 0..256);
    loop {
        let records = with_stacks(lookup, run, &counters, &page_filter, positions.clone());
        let is_last = records.len() < positions.len();
        if records.into_iter().filter(|record| filter.admits_record(record)).try_for_each(&mut each).is_break()
            || is_last
        {
            return;
        }
        positions = positions.end..positions.end + (positions.len() * 2).min(MOST_IN_A_PAGE);
    }
}

/// The calls at these positions among those that the filter admits.
pub fn page(
    lookup: Lookup<'_>,
    run: &Run,
    counters: &DispatchCounters,
    filter: &PageFilter<'_>,
    positions: Range<usize>,
) -> Vec<CallRecord> {
    let records = with_stacks(lookup, run, counters, filter, positions).into_iter();
    records.map(|record| CallRecord { stack: None, ..record }).collect()
}

fn with_stacks(
    lookup: Lookup<'_>,
    run: &Run,
    counters: &DispatchCounters,
    filter: &PageFilter<'_>,
    positions: Range<usize>,
) -> Vec<CallRecord> {
    records(lookup, run, counters, &lookup.matching(filter.admits(run), &filter.began_ns, positions))
}

/// Each call with its command.
pub fn records(lookup: Lookup<'_>, run: &Run, counters: &DispatchCounters, found: &[FoundCall]) -> Vec<CallRecord> {
    let calls = || found.iter().map(FoundCall::call);
    let commands = lookup.commands(BTreeSet::from_iter(calls().map(|call| call.index)));
    let records = calls().map(|call| {
        let command = commands.get(&call.index).map(|command| CommandRecord::new(command, run));
        counters.add_to(CallRecord { command, ..CallRecord::new(&call, run) })
    });
    records.collect()
}
