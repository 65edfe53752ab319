//! A comparison's values, each with how it was obtained, and the JSON that holds them.

use clscope_model::{Basis, Marked};
use serde::{Serialize, Serializer};

use super::{Change, Comparison, Figure, IterationsRow, LineRow, Row, RowSide, Side};
use crate::json::{WithFigures, each_with_figures};

const IN_OTHER_RUN: &str = "Only the other run has it.";
const NOT_TIMED: &str = "It was not timed.";

/// One figure in each of the two runs.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct OldAndNew {
    pub old: Marked<u64>,
    pub new: Marked<u64>,
}

/// The figures of a [`Row`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct RowFigures {
    pub typical: OldAndNew,
    pub total: OldAndNew,
}

impl Comparison {
    /// The values of one of [`Comparison::totals`] or [`Comparison::memory`].
    pub fn values(&self, figure: &Figure) -> OldAndNew {
        let marked = |side: &Side, value| {
            let basis = side.bases.get(figure.name).cloned().unwrap_or(Basis::Measured);
            basis.of_optional(value, "The run's trace does not give it.")
        };
        OldAndNew { old: marked(&self.old, figure.value.old), new: marked(&self.new, figure.value.new) }
    }

    /// The figures of one of [`Comparison::kernels`].
    pub fn kernel_figures(&self, row: &Row) -> RowFigures {
        row.figures_given([&self.old, &self.new].map(|side| side.sampled_kernels.contains(&row.name)))
    }

    /// The figures of one of [`Comparison::transfers`].
    pub fn transfer_figures(&self, row: &Row) -> RowFigures {
        row.figures_given([&self.old, &self.new].map(|side| side.sampled_transfers.contains(&*row.name)))
    }
}

impl Row {
    /// The figures of a row of calls or ranges, which are never skipped.
    pub fn figures(&self) -> RowFigures {
        self.figures_given([false; 2])
    }

    fn figures_given(&self, are_sampled: [bool; 2]) -> RowFigures {
        let pair = |if_sampled: Basis, [old, new]: [Option<u64>; 2]| {
            let marked = |is_sampled, side: &Option<RowSide>, ns| {
                let basis = if is_sampled { if_sampled.clone() } else { Basis::Measured };
                basis.of_optional(ns, if side.is_some() { NOT_TIMED } else { IN_OTHER_RUN })
            };
            OldAndNew { old: marked(are_sampled[0], &self.old, old), new: marked(are_sampled[1], &self.new, new) }
        };
        RowFigures {
            typical: pair(Basis::Sampled, [self.typical_ns.old, self.typical_ns.new]),
            total: pair(Basis::ESTIMATED, [&self.old, &self.new].map(|side| side.as_ref()?.total_ns)),
        }
    }
}

impl Change {
    /// The values of a change in something that is always measured, such as an iteration's time.
    pub fn measured(&self) -> OldAndNew {
        let [old, new] =
            [self.old, self.new].map(|value| Basis::Measured.of_optional(value, "The run's trace does not give it."));
        OldAndNew { old, new }
    }
}

impl LineRow {
    /// The line's time in a dispatch.
    pub fn times(&self) -> OldAndNew {
        let Change { old, new, .. } = self.time_ns;
        let marked = |ns, is_there| {
            let basis = if self.estimated { Basis::ESTIMATED } else { Basis::Sampled };
            basis.of_optional(ns, if is_there { NOT_TIMED } else { IN_OTHER_RUN })
        };
        OldAndNew { old: marked(old, self.old.is_some()), new: marked(new, self.new.is_some()) }
    }
}

/// The figures of a [`LineRow`].
#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
struct LineFigures {
    time: OldAndNew,
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct ComparisonJson<'a> {
    schema: u32,
    old: &'a Side,
    new: &'a Side,
    iterations: &'a Option<IterationsRow>,
    ranges: Vec<WithFigures<'a, Row, RowFigures>>,
    totals: Vec<WithFigures<'a, Figure, OldAndNew>>,
    kernels: Vec<WithFigures<'a, Row, RowFigures>>,
    transfers: Vec<WithFigures<'a, Row, RowFigures>>,
    calls: Vec<WithFigures<'a, Row, RowFigures>>,
    memory: Vec<WithFigures<'a, Figure, OldAndNew>>,
    lines: Vec<WithFigures<'a, LineRow, LineFigures>>,
    notes: &'a [String],
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            schema,
            old,
            new,
            iterations,
            ranges,
            totals,
            kernels,
            transfers,
            calls,
            memory,
            lines,
            notes,
            counted_calls: _,
            is_on_cpus: _,
            one_run: _,
        } = self;
        let json = ComparisonJson {
            schema: *schema,
            old,
            new,
            iterations,
            ranges: each_with_figures(ranges, Row::figures),
            totals: each_with_figures(totals, |figure| self.values(figure)),
            kernels: each_with_figures(kernels, |row| self.kernel_figures(row)),
            transfers: each_with_figures(transfers, |row| self.transfer_figures(row)),
            calls: each_with_figures(calls, Row::figures),
            memory: each_with_figures(memory, |figure| self.values(figure)),
            lines: each_with_figures(lines, |row| LineFigures { time: row.times() }),
            notes,
        };
        json.serialize(serializer)
    }
}
