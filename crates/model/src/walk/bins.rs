//! Counts a stratum's commands under `--overhead` by where in the run they came, in bounded memory.

use super::head_start::HeadStart;
use super::stall::Stall;
use super::taper::{Place, Timed};

const MOST_BINS: usize = 256;
/// Neighbouring bins are taken together up to this many times, so that a cycle of a few launches averages out.
const ENOUGH_TIMED: u64 = 32;
/// Tapered weights that average no more than this are of runs too short for a cycle, and would only waste times.
const LEAST_MEAN_WEIGHT: f64 = 2.0;

/// Calls are counted from the first that was skipped.
#[derive(Default)]
pub struct Bins {
    /// Each covers `1 << shift` calls.
    bins: Vec<Bin>,
    shift: u32,
    /// It knows a launch by its call and its tapered weight.
    stall: Stall<(u64, f64)>,
    pub head_start: HeadStart,
}

#[derive(Clone, Copy, Default)]
pub struct Bin {
    pub skipped: u64,
    pub skipped_size: f64,
    pub timed: u64,
    /// How many [`HeadStart`]s they have lost between them.
    losses: f64,
    /// The sums that the means are taken from.
    sums: Sums,
    tapered: Sums,
}

/// Weighted sums over timed commands.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    ns: f64,
    size: f64,
}

impl Sums {
    fn of(launch: Timed, weight: f64) -> Self {
        Self { weight, ns: launch.ns as f64 * weight, size: launch.size * weight }
    }

    fn with(self, other: Self) -> Self {
        Self { weight: self.weight + other.weight, ns: self.ns + other.ns, size: self.size + other.size }
    }
}

impl Bin {
    pub fn mean_ns(self) -> f64 {
        self.sums.ns / self.sums.weight
    }

    pub fn mean_size(self) -> f64 {
        self.sums.size / self.sums.weight
    }

    fn with(self, other: Self) -> Self {
        Self {
            skipped: self.skipped + other.skipped,
            skipped_size: self.skipped_size + other.skipped_size,
            timed: self.timed + other.timed,
            losses: self.losses + other.losses,
            sums: self.sums.with(other.sums),
            tapered: self.tapered.with(other.tapered),
        }
    }
}

impl Bins {
    pub fn add_timed(&mut self, launch: Timed, Place { weight: tapered_weight, is_in_short_run }: Place) {
        let loss = self.head_start.add(launch, is_in_short_run);
        self.stall.add((launch.call, tapered_weight), launch.ns, launch.enqueue_ns);
        let (sums, tapered) = (Sums::of(launch, 1.0), Sums::of(launch, tapered_weight));
        self.add(launch.call, Bin { timed: 1, losses: loss, sums, tapered, ..Bin::default() });
    }

    pub fn add_skipped(&mut self, call: u64, size: f64) {
        self.add(call, Bin { skipped: 1, skipped_size: size, ..Bin::default() });
    }

    fn add(&mut self, call: u64, one: Bin) {
        while call >> self.shift >= MOST_BINS as u64 {
            self.bins = self.bins.chunks(2).map(sum).collect();
            self.shift += 1;
        }
        let at = (call >> self.shift) as usize;
        self.bins.resize(self.bins.len().max(at + 1), Bin::default());
        self.bins[at] = self.bins[at].with(one);
    }

    /// Chooses the means' weights, and corrects them for the driver's stamping. Returns whether they are tapered.
    pub fn finish(&mut self, may_have_cycle: bool) -> bool {
        let whole = self.whole();
        let is_tapered = may_have_cycle && whole.tapered.weight > LEAST_MEAN_WEIGHT * whole.timed as f64;
        for bin in &mut self.bins {
            if is_tapered {
                bin.sums = bin.tapered;
            } else if !may_have_cycle {
                // Times that vary more would not show a head start.
                bin.sums.ns += self.head_start.lacking_ns(bin.timed, bin.losses);
            }
        }
        if let Some(((call, tapered_weight), stall_ns)) = self.stall.found() {
            let weight = if is_tapered { tapered_weight } else { 1.0 };
            self.bins[(call >> self.shift) as usize].sums.ns -= stall_ns as f64 * weight;
        }
        is_tapered
    }

    pub fn whole(&self) -> Bin {
        sum(&self.bins)
    }

    /// Divides the bins so that each skipped command goes by the times nearest to it. Those are not spread evenly, and
    /// a kernel's time may drift. Returns the call at which each stretch ends, and its sum.
    pub fn stretches(&self, least_timed: u64) -> Vec<(u64, Bin)> {
        let (mut ends, mut left, mut held, mut latest) = (vec![0], self.whole().timed, 0, 0);
        for (at, bin) in self.bins.iter().enumerate().filter(|(_, bin)| bin.timed > 0) {
            let is_same_burst = self.bins[..at].iter().skip(latest + 1).all(|between| between.skipped == 0);
            if left >= least_timed && held >= if is_same_burst { ENOUGH_TIMED } else { least_timed } {
                ends.push(at.midpoint(latest + 1));
                held = 0;
            }
            (left, held, latest) = (left - bin.timed, held + bin.timed, at);
        }
        ends.push(self.bins.len());
        ends.windows(2).map(|pair| ((pair[1] as u64) << self.shift, sum(&self.bins[pair[0]..pair[1]]))).collect()
    }
}

fn sum(bins: &[Bin]) -> Bin {
    bins.iter().copied().fold(Bin::default(), Bin::with)
}
