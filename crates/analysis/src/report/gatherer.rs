//! Gathers a report in two stages. A scan sums the calls, and writes tables of steps and commands. Once the devices'
//! clocks have been fitted, threads read those side by side.

use clscope_format::api::Function;
use clscope_model::threads::joined;
use clscope_model::{Both, Call, Launch, MarkedRange, Progress, RoutineCall, Run, Trace, Visitor};
use clscope_store::{CommandReader, Spool};

use super::Report;
use super::steps::follow_steps;
use super::sums::{Ordered, Sums};
use crate::advice::Advisor;
use crate::iterations::{Tracker, Unit};
use crate::memory::Touch;
use crate::path::{HostRecorder, HostTables, StepReader};
use crate::summary::Timeline;

/// About how much of the time the first stage takes.
const SCAN_SHARE: f64 = 0.6;
/// One for each thread of the second stage.
const READERS: usize = 6;

impl Report {
    pub fn of(trace: &Trace, progress: Progress<'_>) -> Self {
        Self::beside(trace, || (), |(), [], _| (), progress).0
    }

    /// Lets another analysis share the one pass over the log. Its visitor is shown the scan, and is then given to
    /// `read_commands` on another thread, with some [shared readers](clscope_store::Commands::readers). See
    /// [`clscope_store::ingest`] for `new_visitor`.
    pub fn beside<V: Visitor + Send, T: Send, const N: usize>(
        trace: &Trace,
        mut new_visitor: impl FnMut() -> V,
        read_commands: impl FnOnce(V, [CommandReader<'_>; N], &Run) -> T + Send,
        progress: Progress<'_>,
    ) -> (Self, Run, T) {
        let spool = Spool::default();
        let new_pair = || Both(Scanner::new(trace, &spool), new_visitor());
        let (Both(scanner, other), run, commands) =
            clscope_store::ingest(trace, &spool, new_pair, &|done| progress(done * SCAN_SHARE));
        let has_timeline = trace.import.as_ref().is_none_or(|import| import.coverage.has_calls);
        let tracker = Unit::find(&commands, &run).filter(|_| has_timeline).map(|unit| Tracker::new(unit, trace, &run));
        let (report, result) = std::thread::scope(|scope| {
            let (mut readers, run) = (commands.readers(READERS + N, scope).into_iter(), &run);
            let mut next = |_| readers.next().expect("there are enough readers");
            let (own, others) = (std::array::from_fn(&mut next), std::array::from_fn(next));
            let into_report = || {
                scanner.into_report(trace, tracker, own, run, &|done| progress(SCAN_SHARE + done * (1.0 - SCAN_SHARE)))
            };
            let read_commands = move || read_commands(other, others, run);
            if N == 0 {
                return (into_report(), read_commands());
            }
            let other = scope.spawn(read_commands);
            (into_report(), joined(other))
        });
        (report, run, result)
    }
}

struct Scanner<'a> {
    sums: Sums<'a>,
    host: HostRecorder<'a>,
    advisor: Advisor,
}

impl Visitor for Scanner<'_> {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>, run: &Run) {
        self.sums.ledger.routine_call(call, handle);
        self.host.routine_call(call, handle, run);
        self.advisor.routine_call(call);
        self.sums.count_routine(call, run);
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, run: &Run) {
        self.host.launch(call, launch, self.sums.ledger.routine_launch(call, launch));
        self.sums.costs.launch(call, launch);
        self.advisor.routine_launch(call, launch, run);
        self.sums.count_routine(call, run);
    }

    #[inline(always)]
    fn call_began(&mut self, call: &Call<'_>) {
        // Another visitor of the scan may want those.
        if call.function != Function::clSetKernelArg {
            self.sums.ledger.call_began(call);
            self.host.call_began(call);
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        // Most calls are these, which only take time.
        if call.function == Function::clSetKernelArg && call.succeeded() {
            self.sums.watch.call(call, run);
            self.host.returned(call, Touch::default(), run);
            self.sums.count(call, run);
        } else {
            self.follow(call, run);
        }
    }

    fn range(&mut self, range: &MarkedRange, _: &Run) {
        self.sums.ranges.range(range);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.sums.ledger.pixel_size(process, image, bytes);
    }

    fn upload_hashed(&mut self, process: usize, buffer: u64, hash: u64) {
        self.advisor.upload_hashed(process, buffer, hash);
    }

    fn held_up(&mut self, process: usize, thread: u64, ns: u64) {
        self.sums.costs.held_up(process, ns);
        self.host.held_up(process, thread, ns);
    }

    fn repeats(&mut self, _: usize, function: Function, count: u64, _: u64) {
        self.sums.calls.repeats(function, count);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.sums.ledger.process_ended(process, run);
    }
}

impl<'a> Scanner<'a> {
    fn new(trace: &'a Trace, spool: &'a Spool) -> Self {
        Self { sums: Sums::new(trace), host: HostRecorder::new(trace, spool), advisor: Advisor::default() }
    }

    #[inline(never)]
    fn follow(&mut self, call: &Call<'_>, run: &Run) {
        self.sums.watch.call(call, run);
        self.sums.builds.call(call);
        self.host.returned(call, self.sums.ledger.call(call), run);
        self.advisor.call(call, run);
        self.sums.costs.call(call);
        self.sums.count(call, run);
    }

    fn into_report(
        self,
        trace: &Trace,
        mut tracker: Option<Tracker>,
        readers: [CommandReader<'_>; READERS],
        run: &Run,
        progress: Progress<'_>,
    ) -> Report {
        let (Self { mut sums, host, mut advisor }, [for_sums, for_wall, for_steps @ ..]) = (self, readers);
        let HostTables { steps, mut hosts, activities } = host.finish();
        let ((chains, gaps, unjoined), (wall, busy_ns, devices)) = std::thread::scope(|scope| {
            let summing = scope.spawn(|| {
                for_sums.for_each(
                    #[inline(always)]
                    |command, _| sums.command(command, run),
                )
            });
            let wall = scope.spawn(|| Timeline::divide(trace, &activities, for_wall, run));
            let readers = for_steps.map(|commands| StepReader::new(&steps.table, commands, run));
            let followed = follow_steps(readers, (&mut advisor, tracker.as_mut()), (trace, run), progress);
            joined(summing);
            (followed, joined(wall))
        });
        let (critical_path, last_thread, ending) = chains.finish(&mut hosts, steps.left_out + unjoined, run);
        let idle = gaps.finish(last_thread, &ending, run);
        let iterations = tracker.and_then(|tracker| tracker.finish(run));
        sums.into_report(Ordered { wall, busy_ns, devices, critical_path, idle, advisor, iterations }, trace, run)
    }
}
