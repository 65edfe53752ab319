//! What a collector reads: raw counters that can be added up, from which the metrics follow.

use std::io::{self, Read, Write};
use std::ops::{Index, IndexMut, Range};

use super::{Metric, Value, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    DramReadBytes,
    DramWriteBytes,
    L1Hits,
    L1Lookups,
    L2Hits,
    L2Lookups,
    Instructions,
    /// The time for which a GPU's compute units had work, on average.
    BusyNs,
    /// The busy time, weighted by the share of the wave slots that were in use.
    OccupiedNs,
    Cycles,
    CacheMisses,
    CpuNs,
    PageFaults,
}

const QUANTITIES: usize = Quantity::PageFaults as usize + 1;

/// A count of each [`Quantity`]; NaN where a collector does not have it.
#[derive(Clone, Copy, Debug)]
pub struct RawCounters([f64; QUANTITIES]);

/// The raw counters of one interval of time.
#[derive(Clone, Debug)]
pub struct Reading {
    pub span: Range<u64>,
    pub amounts: RawCounters,
}

impl Reading {
    /// How much of a stretch of time it covers.
    pub fn overlap_ns(&self, stretch: &Range<u64>) -> u64 {
        self.span.end.min(stretch.end).saturating_sub(self.span.start.max(stretch.start))
    }
}

/// The time that a collector's readings leave out. Each should begin where the last one ended.
#[derive(Default)]
pub struct Gaps {
    last_end: Option<u64>,
    pub total_ns: u64,
}

impl Gaps {
    pub fn add(&mut self, Reading { span, .. }: &Reading) {
        let gap_ns = self.last_end.replace(span.end).map_or(0, |end| span.start.saturating_sub(end));
        // Less is only the error of converting clocks.
        if gap_ns > span.end.saturating_sub(span.start) / 2 {
            self.total_ns += gap_ns;
        }
    }
}

impl Index<Quantity> for RawCounters {
    type Output = f64;

    fn index(&self, quantity: Quantity) -> &f64 {
        &self.0[quantity as usize]
    }
}

impl IndexMut<Quantity> for RawCounters {
    fn index_mut(&mut self, quantity: Quantity) -> &mut f64 {
        &mut self.0[quantity as usize]
    }
}

impl RawCounters {
    pub const ZERO: Self = Self([0.0; QUANTITIES]);
    pub const UNKNOWN: Self = Self([f64::NAN; QUANTITIES]);

    pub fn add(&mut self, other: &Self, factor: f64) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, amount)| *sum += amount * factor);
    }

    /// The metrics of one dispatch, given that these counters are the sum over `dispatches` that took `ns` together.
    pub fn values(&self, dispatches: u64, ns: u64) -> Values {
        use Quantity::*;
        let each = |amount: f64| amount.is_finite().then(|| Value::Whole((amount / dispatches as f64).round() as u64));
        let ratio = |ratio: f64, most: f64| ratio.is_finite().then(|| Value::Ratio(ratio.clamp(0.0, most)));
        let dram_rate = (self[DramReadBytes] + self[DramWriteBytes]) / ns as f64 * 1e9;
        let values = [
            (Metric::DRAM_READ_BYTES, each(self[DramReadBytes])),
            (Metric::DRAM_WRITE_BYTES, each(self[DramWriteBytes])),
            (Metric::DRAM_BYTES_PER_SECOND, dram_rate.is_finite().then_some(Value::Whole(dram_rate as u64))),
            (Metric::L1_HIT_RATE, ratio(self[L1Hits] / self[L1Lookups], 1.0)),
            // Its hits are its lookups less the sectors that it fetched, which may be more than were asked for.
            (Metric::L2_HIT_RATE, ratio(self[L2Hits] / self[L2Lookups], 1.0)),
            (Metric::INSTRUCTIONS, each(self[Instructions])),
            (Metric::BUSY_SHARE, ratio(self[BusyNs] / ns as f64, 1.0)),
            (Metric::ACHIEVED_OCCUPANCY, ratio(self[OccupiedNs] / self[BusyNs], 1.0)),
            (Metric::CYCLES, each(self[Cycles])),
            (Metric::CACHE_MISSES, each(self[CacheMisses])),
            (Metric::CPU_NS, each(self[CpuNs])),
            (Metric::CORES_BUSY, ratio(self[CpuNs] / ns as f64, f64::MAX)),
            (Metric::PAGE_FAULTS, each(self[PageFaults])),
        ];
        values.into_iter().filter_map(|(metric, value)| Some((metric.key.to_owned(), value?))).collect()
    }
}

/// Readings wait in a file until the run has ended.
impl Reading {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all([self.span.start, self.span.end].map(u64::to_le_bytes).as_flattened())?;
        out.write_all(self.amounts.0.map(|amount| (amount as f32).to_le_bytes()).as_flattened())
    }

    /// The next reading; `None` at the end of the file, even if that is cut short.
    pub fn read(from: &mut impl Read) -> Option<Self> {
        let (mut span, mut amounts) = ([[0; 8]; 2], [[0; 4]; QUANTITIES]);
        from.read_exact(span.as_flattened_mut()).and_then(|()| from.read_exact(amounts.as_flattened_mut())).ok()?;
        let [start, end] = span.map(u64::from_le_bytes);
        Some(Self { span: start..end, amounts: RawCounters(amounts.map(|bytes| f32::from_le_bytes(bytes).into())) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_readings_count_as_lost() {
        let mut gaps = Gaps::default();
        for span in [1000..1100, 1103..1200, 1198..1300, 1600..1700] {
            gaps.add(&Reading { span, amounts: RawCounters::ZERO });
        }
        assert_eq!(gaps.total_ns, 300);
    }
}
