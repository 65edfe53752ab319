//! What a meter reads: amounts that can be added up, from which the counters' rates follow.

use std::io::{self, Read, Write};
use std::ops::{Index, IndexMut, Range};

use super::{Value, Values};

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
    /// That time, weighted by the share of their places for waves that were taken.
    OccupiedNs,
    Cycles,
    CacheMisses,
    CpuNs,
    PageFaults,
}

const QUANTITIES: usize = Quantity::PageFaults as usize + 1;

/// NaN where a meter does not have the quantity.
#[derive(Clone, Copy, Debug)]
pub struct Amounts([f64; QUANTITIES]);

/// What happened in a stretch of time.
#[derive(Clone, Debug)]
pub struct Reading {
    pub span: Range<u64>,
    pub amounts: Amounts,
}

impl Index<Quantity> for Amounts {
    type Output = f64;

    fn index(&self, quantity: Quantity) -> &f64 {
        &self.0[quantity as usize]
    }
}

impl IndexMut<Quantity> for Amounts {
    fn index_mut(&mut self, quantity: Quantity) -> &mut f64 {
        &mut self.0[quantity as usize]
    }
}

impl Amounts {
    pub const ZERO: Self = Self([0.0; QUANTITIES]);
    pub const UNKNOWN: Self = Self([f64::NAN; QUANTITIES]);

    pub fn add(&mut self, other: &Self, factor: f64) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, amount)| *sum += amount * factor);
    }

    /// The counters of one dispatch, given that these amounts are the sum of so many, which took `ns` together.
    pub fn values(&self, dispatches: u64, ns: u64) -> Values {
        use Quantity::*;
        let each = |amount: f64| amount.is_finite().then(|| Value::Whole((amount / dispatches as f64).round() as u64));
        let ratio = |ratio: f64, most: f64| ratio.is_finite().then(|| Value::Ratio(ratio.clamp(0.0, most)));
        let dram_rate = (self[DramReadBytes] + self[DramWriteBytes]) / ns as f64 * 1e9;
        let values = [
            ("dram_read_bytes", each(self[DramReadBytes])),
            ("dram_write_bytes", each(self[DramWriteBytes])),
            ("dram_bytes_per_second", dram_rate.is_finite().then_some(Value::Whole(dram_rate as u64))),
            ("l1_hit_rate", ratio(self[L1Hits] / self[L1Lookups], 1.0)),
            // Its hits are its lookups less the sectors that it fetched, which may be more than were asked for.
            ("l2_hit_rate", ratio(self[L2Hits] / self[L2Lookups], 1.0)),
            ("instructions", each(self[Instructions])),
            ("busy_share", ratio(self[BusyNs] / ns as f64, 1.0)),
            ("achieved_occupancy", ratio(self[OccupiedNs] / self[BusyNs], 1.0)),
            ("cycles", each(self[Cycles])),
            ("cache_misses", each(self[CacheMisses])),
            ("cpu_ns", each(self[CpuNs])),
            ("cores_busy", ratio(self[CpuNs] / ns as f64, f64::MAX)),
            ("page_faults", each(self[PageFaults])),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// Readings wait in a file until the run has ended.
impl Reading {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all([self.span.start, self.span.end].map(u64::to_le_bytes).as_flattened())?;
        out.write_all(self.amounts.0.map(|amount| (amount as f32).to_le_bytes()).as_flattened())
    }

    /// `None` at the end, even one that is cut short.
    pub fn read(from: &mut impl Read) -> Option<Self> {
        let (mut span, mut amounts) = ([[0; 8]; 2], [[0; 4]; QUANTITIES]);
        from.read_exact(span.as_flattened_mut()).and_then(|()| from.read_exact(amounts.as_flattened_mut())).ok()?;
        let [start, end] = span.map(u64::from_le_bytes);
        Some(Self { span: start..end, amounts: Amounts(amounts.map(|bytes| f32::from_le_bytes(bytes).into())) })
    }
}
