//! Gathers a report in two stages. A scan sums the calls, and writes tables of steps and commands. Once the devices'
//! clocks have been fitted, threads read those side by side.

use clscope_format::api::Function;
use clscope_model::{ArgumentCalls, Both, Call, Command, MarkedRange, Progress, Run, Trace, Visitor};
use clscope_store::{Commands, Spool, Table, joined};

use super::Report;
use super::sums::{Ordered, Sums};
use crate::advice::Advisor;
use crate::memory::Touch;
use crate::path::{Chains, Gaps, HostRecorder, HostTables, StepReader};
use crate::summary::{DeviceRow, Timeline, Wall};

/// About how much of the time the first stage takes.
const SCAN_SHARE: f64 = 0.6;
const STEPS_BETWEEN_PROGRESS: u64 = 1 << 14;

impl Report {
    /// Lets another analysis share the one pass over the log. Its visitor is shown the scan, and is then given to
    /// `read_commands`, which runs on a thread of its own. See [`clscope_store::ingest`] for `new_visitor`.
    pub fn beside<V: Visitor + Send, T: Send>(
        trace: &Trace,
        mut new_visitor: impl FnMut() -> V,
        read_commands: impl FnOnce(V, &Commands<'_>, &Run) -> T + Send,
        progress: Progress<'_>,
    ) -> (Self, Run, T) {
        let spool = Spool::default();
        std::thread::scope(|scope| {
            let new_pair = || Both(Scanner::new(trace, HostRecorder::new(trace, &spool, scope)), new_visitor());
            let (Both(scanner, other), run, commands) =
                clscope_store::ingest(trace, &spool, new_pair, &|done| progress(done * SCAN_SHARE));
            let (report, result) = std::thread::scope(|scope| {
                let other = scope.spawn(|| read_commands(other, &commands, &run));
                let progress = |done| progress(SCAN_SHARE + done * (1.0 - SCAN_SHARE));
                (scanner.into_report(trace, &commands, &run, &progress), joined(other))
            });
            (report, run, result)
        })
    }
}

struct Scanner<'scope, 'a> {
    sums: Sums<'a>,
    host: HostRecorder<'scope, 'a>,
    advisor: Advisor,
}

impl<'scope, 'a: 'scope> Visitor for Scanner<'scope, 'a> {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const FOLDS_ARGUMENTS: bool = true;

    #[inline]
    fn argument_calls(&mut self, calls: &ArgumentCalls<'_>, run: &Run) {
        self.host.argument_calls(calls);
        self.sums.argument_calls(calls, run);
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
            self.host.call(call, Touch::default(), run);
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

    fn held_up(&mut self, process: usize, thread: u64, ns: u64) {
        self.sums.costs.held_up(process, ns);
        self.host.held_up((process, thread), ns);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.sums.ledger.process_ended(process, run);
    }
}

impl<'scope, 'a: 'scope> Scanner<'scope, 'a> {
    fn new(trace: &'a Trace, host: HostRecorder<'scope, 'a>) -> Self {
        Self { sums: Sums::new(trace), host, advisor: Advisor::default() }
    }

    #[inline(never)]
    fn follow(&mut self, call: &Call<'_>, run: &Run) {
        self.sums.watch.call(call, run);
        self.sums.builds.call(call);
        self.host.call(call, self.sums.ledger.call(call), run);
        self.advisor.call(call);
        self.sums.costs.call(call);
        self.sums.count(call, run);
    }

    fn into_report(self, trace: &Trace, commands: &Commands<'_>, run: &Run, progress: Progress<'_>) -> Report {
        let Self { mut sums, host, mut advisor } = self;
        let HostTables { steps, mut hosts, activities } = host.finish();
        let new_reader = || StepReader::new(&steps.table, commands);
        let ((chains, unjoined), ((wall, busy_ns, devices), gaps)) = std::thread::scope(|scope| {
            let devices = scope.spawn(|| follow_devices(new_reader(), &mut sums, (trace, &activities), commands, run));
            (follow_host(new_reader(), &mut advisor, run, progress), joined(devices))
        });
        let (critical_path, last_thread, ending) = chains.finish(&mut hosts, steps.left_out + unjoined, run);
        let idle = gaps.finish(last_thread, &ending, run);
        sums.into_report(Ordered { wall, busy_ns, devices, critical_path, idle, advisor }, trace, run)
    }
}

/// Finds the critical path, and the advice about waiting. Also returns how many steps lacked their commands.
fn follow_host(mut steps: StepReader<'_>, advisor: &mut Advisor, run: &Run, progress: Progress<'_>) -> (Chains, u64) {
    let (mut chains, mut count) = (Chains::default(), 0_u64);
    while let Some(step) = steps.step(&mut |_, _| {}) {
        advisor.step(step, chains.step(step), run);
        count += 1;
        if count % STEPS_BETWEEN_PROGRESS == 0 {
            progress(steps.done());
        }
    }
    (chains, steps.left_out())
}

/// Sums the commands, divides the wall time, and finds the gaps in which the devices idled.
fn follow_devices(
    mut steps: StepReader<'_>,
    sums: &mut Sums<'_>,
    (trace, activities): (&Trace, &[Table<'_>; 2]),
    commands: &Commands<'_>,
    run: &Run,
) -> ((Wall, u64, Vec<DeviceRow>), Gaps) {
    let (mut timeline, mut gaps) = (Timeline::new(trace, activities, run), Gaps::default());
    let mut retired = |command: &Command, watermark| {
        sums.command(command, run);
        timeline.command(command, watermark);
    };
    commands.stragglers().iter().for_each(|command| retired(command, 0));
    while let Some(step) = steps.step(&mut retired) {
        gaps.step(step);
    }
    steps.finish(&mut retired);
    (timeline.finish(run), gaps)
}
