//! Sums up iterations in bounded memory: sets warm-up apart, and sorts the rest by how they were timed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_model::calibration::Prices;
use clscope_model::{Limit, Run, Trace};

use super::class::{Class, Measured};
use super::iteration::{Breakdown, Iteration, Timing};
use super::symbol::Symbol;
use super::unit::LEAST_ITERATIONS;
use super::{Boundaries, CommandRow, Iterations, Typical, Unit};
use crate::summary::{Durations, is_skewed_by_first_burst};

/// Only so many of the first iterations can be warm-up.
const MAX_WARM_UP: usize = 32;
/// Untimed iterations stand for the loop if there are this many, and they are a tenth of all.
const LEAST_UNTIMED: u64 = 8;
/// Between bursts, iterations count as untimed if timing can have taken at most this share of them.
const MOST_TIMING_SHARE: f64 = 0.02;
/// Timed iterations that differ from untimed ones by more than this, for each command, do other work.
const MOST_DIFFERENCE_NS: f64 = 4.0 * Prices::WORST_COMMAND_NS;

/// The last iteration, which has no next one to be measured against.
#[derive(Clone, Copy)]
pub struct Last {
    pub end_ns: u64,
    /// Earlier than that if the host went on to other commands.
    pub calls_end_ns: u64,
}

/// Iterations that the host enqueued with no wait between them.
#[derive(Default)]
struct Batch {
    count: u64,
    total_ns: u64,
    timed_commands: u64,
    timing: Option<Timing>,
    /// How much of the total went by before the device got to the first of them.
    lead_ns: u64,
}

impl Batch {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        (self.count, self.total_ns) = (self.count + other.count, self.total_ns + other.total_ns);
        self.timed_commands += other.timed_commands;
        self.timing = match (self.timing, other.timing) {
            (Some(own), Some(other)) if own != other => Some(Timing::Partly),
            (own, other) => own.or(other),
        };
    }
}

#[derive(Default)]
pub struct Statistics {
    /// Whether some commands have no times, so that iterations must be measured on the host.
    is_sampled: bool,
    has_bursts: bool,
    /// Whether time that is marked as paused only lies outside the trace's limit.
    is_limited: bool,
    /// Whether that limit has left out the warm-up already.
    pub is_steady: bool,
    count: u64,
    start_ns: u64,
    end_ns: u64,
    /// Where the iteration after those that were added begins, on the clock of `boundaries`.
    last_start_ns: u64,
    /// Held back until it is known which are warm-up.
    first: Vec<(Measured, Iteration)>,
    batch: Batch,
    /// Whether `batch` began among `first`. It is then kept as `rest_of_first`, until their turn comes.
    continues_first: bool,
    rest_of_first: Batch,
    boundaries: Boundaries,
    classes: [Class; 3],
    /// How many of each class have only their batch's mean.
    averaged: [u64; 3],
    /// Those of every class, if there are bursts.
    all: Durations,
    /// The number of the first iteration that was not timed, and the timed ones after it.
    first_untimed: Option<u64>,
    after_first_burst: Class,
    timed_commands: (u64, u64),
    extra_commands: u64,
}

impl Statistics {
    pub fn new(trace: &Trace) -> Self {
        Self {
            is_sampled: trace.is_sampled(),
            has_bursts: trace.overhead_budget().is_some(),
            is_limited: trace.limit.is_some(),
            is_steady: trace.limit.as_ref().is_some_and(Limit::is_steady),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn has_any(&self) -> bool {
        self.count > 0
    }

    /// Adds an iteration, given when the next one's anchor was enqueued and when it started. The host may be far ahead
    /// of the device, so the device's times count where there are any.
    #[inline(always)]
    pub fn add(&mut self, iteration: &Iteration, (enqueued_ns, started_ns): (u64, Option<u64>)) {
        let on_device = iteration.started_ns.zip(started_ns).filter(|_| !self.is_sampled);
        let (from_ns, to_ns) = on_device.unwrap_or((iteration.enqueued_ns, enqueued_ns));
        let paused_ns = iteration.host.paused_ns;
        let duration_ns =
            (paused_ns == 0 || self.is_limited).then(|| to_ns.saturating_sub(from_ns).saturating_sub(paused_ns));
        self.boundaries.add(self.count, from_ns);
        self.last_start_ns = to_ns;
        (self.count, self.end_ns) = (self.count + 1, enqueued_ns);
        let measured = Measured { number: self.count, start_ns: iteration.enqueued_ns, duration_ns };
        if self.has_bursts && iteration.timing() == Timing::Untimed {
            self.first_untimed.get_or_insert(self.count);
        }
        if self.first.len() < MAX_WARM_UP {
            self.hold(measured, iteration);
        } else {
            self.add_steady(measured, iteration);
        }
    }

    #[cold]
    fn hold(&mut self, measured: Measured, iteration: &Iteration) {
        self.first.push((measured, iteration.clone()));
        self.start_ns = self.first[0].0.start_ns;
        self.continues_first = self.is_sampled && !iteration.has_wait;
    }

    #[inline(always)]
    fn add_steady(&mut self, measured: Measured, iteration: &Iteration) {
        let ((timed, added), timed_commands) = (&mut self.timed_commands, iteration.command_count - iteration.skipped);
        (*timed, *added) = (*timed + timed_commands, *added + iteration.added_stamps);
        self.extra_commands += iteration.extra_commands;
        let (Some(ns), timing) = (measured.duration_ns, iteration.timing()) else { return };
        if !self.is_sampled || iteration.has_wait && self.batch.count == 0 && !self.continues_first {
            if self.has_bursts {
                self.all.add(ns);
            }
            if timing == Timing::Timed && self.first_untimed.is_some_and(|first| first < measured.number) {
                self.after_first_burst.add(ns, measured, iteration);
            }
            return self.classes[self.class_of(timing, timed_commands, ns)].add(ns, measured, iteration);
        }
        // Between two waits the host's pace says nothing of the device's, so those iterations share their mean.
        self.batch.add(Batch { count: 1, total_ns: ns, timed_commands, timing: Some(timing), lead_ns: 0 });
        if iteration.has_wait {
            self.end_batch();
        }
    }

    /// A streak times few of an iteration's commands, but may still slow it.
    #[inline(always)]
    fn class_of(&self, timing: Timing, timed_commands: u64, ns: u64) -> usize {
        let may_be_slowed = || timed_commands as f64 * Prices::WORST_COMMAND_NS > ns as f64 * MOST_TIMING_SHARE;
        (if self.has_bursts && timing == Timing::Untimed && may_be_slowed() { Timing::Partly } else { timing }) as usize
    }

    fn end_batch(&mut self) {
        if std::mem::take(&mut self.continues_first) {
            return std::mem::swap(&mut self.rest_of_first, &mut self.batch);
        }
        let Batch { count, total_ns, timed_commands, timing, lead_ns } = std::mem::take(&mut self.batch);
        let (Some(timing), total_ns) = (timing, total_ns.saturating_sub(lead_ns)) else { return };
        let place = self.class_of(timing, timed_commands, total_ns);
        self.averaged[place] += if count > 1 { count } else { 0 };
        let class = &mut self.classes[place];
        for _ in 0..count {
            if self.has_bursts {
                self.all.add(total_ns / count);
            }
            class.add_mean(total_ns / count, class.durations.count + 1 + MAX_WARM_UP as u64);
        }
    }

    /// Whether timing can explain how the typical timed iteration differs from the untimed ones.
    fn differs_only_by_timing(&mut self, (timed_ns, timed): &(u64, Breakdown), unit: &Unit) -> bool {
        let commands = f64::from(unit.commands.iter().map(|&(_, count)| count).sum::<u32>());
        self.classes[Timing::Untimed as usize].durations.quantile(0.5).is_some_and(|untimed_ns| {
            let more_work_ns = timed.busiest_queue_ns.saturating_sub(untimed_ns);
            more_work_ns as f64 <= commands * Prices::WORST_COMMAND_NS
                && untimed_ns.abs_diff(*timed_ns) as f64 <= commands * MOST_DIFFERENCE_NS
        })
    }

    /// How many of the first iterations compiled something, or were slow. At most a third of all are.
    fn warm_up(&mut self) -> usize {
        // Timing slows an iteration, so each is compared with those that were timed as it was.
        let usual_ns: [_; 3] = std::array::from_fn(|timing| {
            let later = &mut self.classes[timing].durations;
            let mut first = Durations::default();
            let alike = self.first.iter().filter(|(_, iteration)| iteration.timing() as usize == timing);
            alike.filter_map(|(measured, _)| measured.duration_ns).for_each(|ns| first.add(ns));
            if later.count >= first.count { later.quantile(0.5) } else { first.quantile(0.5) }
        });
        let usually_builds = self.first.iter().filter(|(_, it)| it.host.builds_ns > 0).count() > self.first.len() / 2;
        let is_cold = |(measured, iteration): &&(Measured, Iteration)| {
            let slow_ns = usual_ns[iteration.timing() as usize].map(|ns| ns + ns / 2);
            iteration.host.builds_ns > 0 && !usually_builds || measured.duration_ns > slow_ns
        };
        let most = (self.count.div_ceil(3) as usize).min(MAX_WARM_UP - 1);
        self.first.iter().take(most).take_while(is_cold).count()
    }

    /// `estimates_ns` has the mean of each of the unit's commands where it was skipped.
    pub fn finish(
        mut self,
        last: Option<Last>,
        unit: &Unit,
        estimates_ns: &[Option<u64>],
        run: &Run,
    ) -> Option<Iterations> {
        let count = self.count + u64::from(last.is_some());
        (count >= LEAST_ITERATIONS as u64).then_some(())?;
        if let Some(last) = last {
            self.boundaries.add(self.count, self.last_start_ns);
            // The wait for a batch that reaches the end comes only in the last iteration, or after it.
            if self.batch.count > 0 || self.continues_first {
                self.batch.add(Batch {
                    count: 1,
                    total_ns: last.end_ns.saturating_sub(self.end_ns),
                    ..Batch::default()
                });
            }
        }
        self.end_batch();
        let (warm_up, first) = (if self.is_steady { 0 } else { self.warm_up() }, std::mem::take(&mut self.first));
        let (_, steady) = first.get(warm_up)?;
        let started_ns = steady.started_ns.filter(|_| !steady.has_wait);
        self.batch.lead_ns = started_ns.map_or(0, |ns| ns.saturating_sub(steady.enqueued_ns));
        first[warm_up..].iter().for_each(|(measured, iteration)| self.add_steady(*measured, iteration));
        self.batch.add(std::mem::take(&mut self.rest_of_first));
        self.end_batch();

        let counts = self.classes.each_ref().map(|class| class.durations.count);
        let ([untimed, _, timed], sampled) = (counts, self.after_first_burst.durations.count);
        let is_skewed = is_skewed_by_first_burst(timed - sampled, sampled, untimed);
        let timed = if is_skewed { &self.after_first_burst } else { &self.classes[Timing::Timed as usize] };
        // A fifth of a few bursts would be one or two iterations.
        let timed = if self.has_bursts && untimed > counts[Timing::Timed as usize] {
            timed.mean_of_middle(3)
        } else {
            timed.typical()
        };
        let is_undisturbed = counts[Timing::Untimed as usize] >= LEAST_UNTIMED.max(counts.iter().sum::<u64>() / 10)
            && timed.as_ref().is_none_or(|timed| self.differs_only_by_timing(timed, unit));
        let main =
            if is_undisturbed { Timing::Untimed as usize } else { (0..counts.len()).max_by_key(|&at| counts[at])? };
        let class = &mut self.classes[main];
        let (durations, averaged) = match self.has_bursts && !is_undisturbed {
            true => (&mut self.all, self.averaged.iter().sum()),
            false => (&mut class.durations, self.averaged[main]),
        };
        let median_ns = durations.quantile(0.5)?;
        let p95_ns = durations.quantile(0.95).filter(|_| averaged <= durations.count / 2);
        let (outlier_count, outliers) = class.outliers(run);

        // A device that is more than an iteration behind the host is still at earlier work.
        let reached_ns = |enqueued_ns: u64, started_ns: Option<u64>| {
            started_ns.filter(|ns| ns.saturating_sub(enqueued_ns) > median_ns).unwrap_or(enqueued_ns)
        };
        let steady_from_ns = reached_ns(steady.enqueued_ns, steady.started_ns);
        let Last { end_ns, calls_end_ns } = last
            .unwrap_or(Last { end_ns: reached_ns(self.end_ns, Some(self.last_start_ns)), calls_end_ns: self.end_ns });
        Some(Iterations {
            count,
            start_ns: if warm_up == 0 { steady_from_ns } else { self.start_ns },
            end_ns: end_ns.max(steady_from_ns),
            warm_up: warm_up as u64,
            steady_from_ns,
            steady_calls: steady.enqueued_ns..calls_end_ns,
            median_ns,
            p95_ns,
            is_undisturbed,
            alone_ns: None,
            idle_share: None,
            kernel_share: None,
            commands: command_rows(
                unit,
                timed.as_ref().map(|(_, typical)| typical),
                if is_undisturbed { estimates_ns } else { &[] },
                run,
            ),
            typical: timed.map(|(total_ns, Breakdown { kernels_ns, transfers_ns, busiest_queue_ns, host, .. })| {
                Typical {
                    total_ns,
                    kernels_ns,
                    transfers_ns,
                    idle_ns: total_ns.saturating_sub(kernels_ns + transfers_ns),
                    recording_ns: 0,
                    waiting_ns: host.waiting_ns,
                    enqueues_ns: host.enqueues_ns,
                    calls_ns: host.calls_ns,
                    busiest_queue_ns,
                }
            }),
            outlier_count,
            outliers,
            boundaries: self.boundaries,
            samples: class.samples(),
            timed_commands: self.timed_commands,
            extra_commands: self.extra_commands,
        })
    }
}

/// Estimates come before the typical iteration's times. They have the streaks too, without which a kernel that works
/// only in some steps is far out.
fn command_rows(unit: &Unit, typical: Option<&Breakdown>, estimates_ns: &[Option<u64>], run: &Run) -> Vec<CommandRow> {
    let mut by_name = BTreeMap::<Symbol, (u64, Option<u64>)>::new();
    for (place, &(symbol, count)) in unit.commands.iter().enumerate() {
        let (all, total_ns) = by_name.entry(symbol.without_size()).or_insert((0, Some(0)));
        let each_ns = estimates_ns.get(place).copied().flatten();
        *all += u64::from(count);
        *total_ns = total_ns.zip(each_ns).map(|(ns, each_ns)| ns.saturating_add(each_ns.saturating_mul(count.into())));
    }
    let mut rows = Vec::from_iter(by_name.into_iter().map(|(symbol, (count, estimate_ns))| CommandRow {
        name: symbol.name(run).to_owned(),
        is_kernel: symbol.is_kernel(),
        count,
        total_ns: estimate_ns.or_else(|| typical?.of(symbol).1),
    }));
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}
