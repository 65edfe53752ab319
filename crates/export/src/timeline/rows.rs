//! Slices on a track must nest, and commands on a queue may overlap in any way, so a queue has rows.

use std::collections::BTreeSet;

use clscope_model::Times;

#[derive(Default)]
pub struct Rows {
    /// For each row, when its last command ended on the trace's clock, and where its last slice ends.
    ends: Vec<(u64, u64)>,
    by_end: BTreeSet<(u64, usize)>,
}

impl Rows {
    /// Returns a row, and the start of a slice that lasts as long as the driver said.
    ///
    /// A device's clock drifts against the host's, so such a slice can reach a little into the next. That one then
    /// starts as much later, which keeps it in the row and every duration exact.
    pub fn place(&mut self, times: &Times) -> (usize, u64) {
        let start = times.host.start;
        let candidates = self.ends.first().map(|&(end, _)| (end, 0)).into_iter().chain(self.by_end.first().copied());
        let row = candidates.filter(|&(end, _)| end <= start).map(|(_, row)| row).next().unwrap_or_else(|| {
            self.ends.push((0, 0));
            self.ends.len() - 1
        });
        let (last_end, drawn_end) = self.ends[row];
        let start = start.max(drawn_end);
        self.by_end.remove(&(last_end, row));
        self.by_end.insert((times.host.end, row));
        self.ends[row] = (times.host.end, start.saturating_add(times.duration_ns()));
        (row, start)
    }
}

#[cfg(test)]
mod tests {
    use clscope_format::record::DeviceTimes;

    use super::*;

    fn placed<const N: usize>(commands: [(u64, u64, u64); N]) -> [(usize, u64); N] {
        let span = |start, end| DeviceTimes { queued: 0, submit: 0, start, end };
        let mut rows = Rows::default();
        commands
            .map(|(start, end, ns)| rows.place(&Times { host: span(start, end), raw: span(0, ns), adjusted: false }))
    }

    #[test]
    fn only_overlap_takes_another_row() {
        let commands = [(0, 25, 25), (5, 10, 5), (10, 30, 20), (12, 13, 1), (25, 30, 5)];
        assert_eq!(placed(commands), [(0, 0), (1, 5), (1, 10), (2, 12), (0, 25)]);
    }

    #[test]
    fn drift_delays_a_slice_until_a_gap_takes_it_up() {
        assert_eq!(placed([(0, 10, 11), (10, 20, 11), (30, 40, 11)]), [(0, 0), (0, 11), (0, 30)]);
    }
}
