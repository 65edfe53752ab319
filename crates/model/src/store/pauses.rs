//! The stretches of a run that were not recorded.

use std::io;
use std::ops::Range;
use std::path::Path;

use clscope_format::control::PauseEvent;

use super::{Launcher, Trace, read_whole};
use crate::manifest::Pause;

/// Starts and ends.
pub type Stretches = Vec<(u64, u64)>;

/// The stretches in order, with those that touch made one.
pub fn union(mut stretches: Stretches) -> Stretches {
    stretches.sort_unstable();
    stretches.dedup_by(|next, last| {
        let touches = next.0 <= last.1;
        last.1 = if touches { last.1.max(next.1) } else { last.1 };
        touches
    });
    stretches
}

pub(super) fn add_pause_events(pauses: &mut Vec<Pause>, file: &Path) -> io::Result<()> {
    let bytes = match read_whole(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => read?,
    };
    let mut events: Vec<_> = bytes.as_chunks().0.iter().copied().map(PauseEvent::from_bytes).collect();
    events.sort_unstable();
    for PauseEvent { ticks, paused } in events {
        match pauses.last_mut().filter(|pause| pause.end_ticks.is_none()) {
            Some(open) if !paused => open.end_ticks = Some(ticks),
            None if paused => pauses.push(Pause { start_ticks: ticks, end_ticks: None }),
            _ => {}
        }
    }
    Ok(())
}

impl Launcher {
    /// The start and the end of each pause. One that was never ended lasts until `open_end_ns`.
    pub fn pauses(&self, open_end_ns: u64) -> impl Iterator<Item = (u64, u64)> {
        let in_ns = move |pause: &Pause| {
            (self.ns(pause.start_ticks), pause.end_ticks.map_or(open_end_ns, |ticks| self.ns(ticks)))
        };
        self.manifest.pauses.iter().map(in_ns)
    }
}

impl Trace {
    /// Stands for the end of the run, which is not known until a walk is over.
    pub const END: u64 = u64::MAX - 1;

    /// The times at which any launcher was paused, or that lie outside the limit, in order.
    pub fn pauses(&self) -> Stretches {
        union(self.host_pauses().into_iter().chain(self.lead().map(|lead| (lead.start, lead.end))).collect())
    }

    /// See [`Limit::lead`](crate::Limit::lead).
    pub fn lead(&self) -> Option<Range<u64>> {
        self.limit.as_ref()?.lead()
    }

    /// The pauses without the lead, in which calls are kept.
    pub fn host_pauses(&self) -> Stretches {
        let outside = self.limit.iter().flat_map(|limit| limit.outside.iter().copied());
        union(self.launchers.iter().flat_map(|launcher| launcher.pauses(Self::END)).chain(outside).collect())
    }

    pub fn has_pauses(&self) -> bool {
        self.limit.is_some() || self.launchers.iter().any(|launcher| !launcher.manifest.pauses.is_empty())
    }
}
