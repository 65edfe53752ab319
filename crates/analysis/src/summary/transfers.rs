use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::api::Work;
use clscope_model::{Command, Outcome};

use super::add;
use crate::report::rows::TransferRow;

#[derive(Default)]
struct Tally {
    row: TransferRow,
    rated_bytes: f64,
    rated_ns: f64,
}

#[derive(Default)]
pub struct Transfers(BTreeMap<Work, Tally>);

impl Transfers {
    #[inline]
    pub fn command(&mut self, command: &Command) {
        if !command.work.is_transfer() {
            return;
        }
        let tally = self.0.entry(command.work).or_default();
        tally.row.count += 1;
        tally.row.unsized_count += u64::from(command.bytes.is_none());
        add(&mut tally.row.bytes, command.bytes);
        add(&mut tally.row.total_ns, command.cost_ns());
        tally.row.estimated |= matches!(command.outcome, Outcome::Skipped(_));
        tally.row.unestimated += u64::from(command.outcome == Outcome::Skipped(None));
        if let Some((bytes, ns)) = command.bytes.zip(command.duration_ns()) {
            tally.rated_bytes += bytes as f64;
            tally.rated_ns += ns as f64;
        }
    }

    pub fn rows(self) -> Vec<TransferRow> {
        let row = |(work, tally): (Work, Tally)| {
            let has_rate = tally.rated_ns > 0.0 && matches!(work, Work::Write | Work::Read | Work::Copy | Work::Fill);
            let bytes_per_second = has_rate.then(|| tally.rated_bytes / tally.rated_ns * 1e9);
            TransferRow { kind: work.name(), bytes_per_second, ..tally.row }
        };
        let mut rows: Vec<_> = self.0.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }
}
