//! One iteration, as it is gathered and as it is kept.

use clscope_format::api::Work;
use clscope_model::QueueId;
use rustc_hash::FxHashMap;

use super::symbol::Symbol;

/// An iteration with more commands than this is measured, but not divided up.
const MAX_COMMANDS_KEPT: usize = 1 << 18;

/// How much of an iteration the agent timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    Untimed,
    Partly,
    Timed,
}

/// What the threads did.
#[derive(Clone, Copy, Default)]
pub struct HostTimes {
    pub waiting_ns: u64,
    pub enqueues_ns: u64,
    pub calls_ns: u64,
    /// With what a driver compiles at a first launch, for which the host also waits.
    pub builds_ns: u64,
    pub paused_ns: u64,
}

#[derive(Clone, Default)]
pub struct Iteration {
    /// When the anchor was enqueued, and when it started if it was timed.
    pub enqueued_ns: u64,
    pub started_ns: Option<u64>,
    pub commands: Vec<Kept>,
    pub command_count: u64,
    pub skipped: u64,
    /// The timed commands that would have had no event, or one with no times.
    pub added_stamps: u64,
    pub extra_commands: u64,
    pub has_wait: bool,
    pub host: HostTimes,
}

#[derive(Clone, Copy)]
pub struct Kept {
    pub symbol: Symbol,
    pub queue: QueueId,
    pub ran: Option<(u64, u64)>,
}

/// An iteration's time, divided up.
#[derive(Clone, Default)]
pub struct Breakdown {
    pub kernels_ns: u64,
    pub transfers_ns: u64,
    pub busiest_queue_ns: u64,
    pub host: HostTimes,
    /// The count and the time of each name's commands, sorted.
    pub by_name: Vec<(Symbol, u64, Option<u64>)>,
}

impl Iteration {
    #[inline(always)]
    pub fn restart(&mut self, enqueued_ns: u64, started_ns: Option<u64>) {
        self.commands.clear();
        (self.enqueued_ns, self.started_ns, self.has_wait, self.host) =
            (enqueued_ns, started_ns, false, HostTimes::default());
        (self.command_count, self.skipped, self.added_stamps, self.extra_commands) = (0, 0, 0, 0);
    }

    #[inline(always)]
    pub fn add(&mut self, command: Kept) {
        self.command_count += 1;
        if self.commands.len() < MAX_COMMANDS_KEPT {
            self.commands.push(command);
        }
    }

    #[inline(always)]
    pub fn timing(&self) -> Timing {
        match self.skipped {
            0 => Timing::Timed,
            // Any kernel's first launches are timed.
            skipped if skipped >= self.command_count - self.command_count / 10 => Timing::Untimed,
            _ => Timing::Partly,
        }
    }

    /// `None` if it has too many commands.
    pub fn breakdown(&self, duration_ns: u64) -> Option<Breakdown> {
        let union_ns = |is_wanted: fn(Work) -> bool| {
            let wanted = self.commands.iter().filter(|command| is_wanted(command.symbol.work));
            let (mut spans, mut reach) = (Vec::from_iter(wanted.filter_map(|command| command.ran)), 0);
            spans.sort_unstable();
            let new_ns = |(start, end): (u64, u64)| {
                let from = start.max(reach);
                reach = reach.max(end);
                end.saturating_sub(from)
            };
            // The commands of neighbouring iterations may overlap.
            spans.into_iter().map(new_ns).sum::<u64>().min(duration_ns)
        };
        let kernels_ns = union_ns(|work| matches!(work, Work::Kernel | Work::CommandBuffer));
        let transfers_ns = union_ns(|work| work != Work::Other) - kernels_ns;
        let mut by_queue = FxHashMap::<QueueId, u64>::default();
        for &Kept { queue, ran, .. } in &self.commands {
            *by_queue.entry(queue).or_default() += ran.map_or(0, |(start, end)| end - start);
        }

        let each = self
            .commands
            .iter()
            .map(|&Kept { symbol, ran, .. }| (symbol.without_size(), 1, ran.map(|(start, end)| end - start)));
        let mut by_name = Vec::from_iter(each);
        by_name.sort_unstable();
        by_name.dedup_by(|next, sum| {
            let is_same = next.0 == sum.0;
            if is_same {
                sum.1 += 1;
                crate::summary::add(&mut sum.2, next.2);
            }
            is_same
        });
        by_name.shrink_to_fit();
        (self.command_count as usize <= MAX_COMMANDS_KEPT).then_some(Breakdown {
            kernels_ns,
            transfers_ns,
            busiest_queue_ns: by_queue.into_values().max().unwrap_or(0).min(kernels_ns + transfers_ns),
            host: self.host,
            by_name,
        })
    }
}
