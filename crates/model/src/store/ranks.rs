//! Divides a job's trace among its ranks.

use std::collections::BTreeMap;

use super::Trace;

impl Trace {
    /// Each rank's part, on the clock of the whole. Where there are several, they have no limit, and say nothing of
    /// the damage that was found on opening the whole.
    pub fn into_ranks(self) -> BTreeMap<Option<u32>, Self> {
        let ranks = Vec::from_iter(self.launchers.iter().map(|launcher| launcher.manifest.rank));
        if ranks.iter().all(|rank| *rank == ranks[0]) {
            return BTreeMap::from([(ranks.first().copied().flatten(), self)]);
        }
        let empty = || Self { is_selection: true, has_several_hosts: self.has_several_hosts, ..Self::default() };
        let mut parts = BTreeMap::new();
        let (mut launcher_places, mut log_places) = (Vec::new(), Vec::new());
        for launcher in self.launchers {
            let part = parts.entry(launcher.manifest.rank).or_insert_with(empty);
            launcher_places.push(part.launchers.len());
            part.launchers.push(launcher);
        }
        for mut log in self.logs {
            let rank = ranks[log.launcher];
            let part = parts.entry(rank).or_insert_with(empty);
            log_places.push((rank, part.logs.len()));
            log.launcher = launcher_places[log.launcher];
            part.logs.push(log);
        }
        for mut frame in self.frames {
            let rank;
            (rank, frame.log) = log_places[frame.log];
            parts.entry(rank).or_insert_with(empty).frames.push(frame);
        }
        parts
    }
}
