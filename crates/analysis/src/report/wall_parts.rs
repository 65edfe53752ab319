//! Where the time went, as every presenter shows it.

use clscope_format::problem::Code;
use clscope_model::{Basis, Marked};
use serde::Serialize;

use super::Report;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct WallPart {
    pub name: &'static str,
    pub ns: Marked<u64>,
    pub meaning: &'static str,
}

impl Report {
    /// The parts add up to [`Report::counted_ns`]. Unlike in `wall`, what recording added is a part of its own.
    pub fn wall_parts(&self) -> Vec<WallPart> {
        let (wall, part) = (self.wall_figures(), |name, ns, meaning| WallPart { name, ns, meaning });
        // Recording's time is taken from idleness first, since the agent runs while the host is busy.
        let added_ns = self.overhead.as_ref().map_or(0, |overhead| overhead.added_ns);
        let from_idle = added_ns.min(wall.idle_ns.unmarked().unwrap_or(0));
        let from_waiting = (added_ns - from_idle).min(wall.waiting_ns.unmarked().unwrap_or(0));
        let less = |whole: Marked<u64>, ns| {
            if ns > 0 { Basis::ESTIMATED.of(whole.unmarked().unwrap_or(0) - ns) } else { whole }
        };
        let (waiting, idle) = if self.problems.iter().any(|problem| problem.is(Code::UnfinishedCommands)) {
            (
                "the host was blocked; unfinished commands may have been running",
                "the host was busy; unfinished commands may have been running",
            )
        } else {
            ("the host was blocked, with nothing running", "the host was busy, with nothing running")
        };
        let usual = [
            part("kernels", wall.kernels_ns, "a kernel was running"),
            part("transfers", wall.transfers_ns, "data was being moved"),
            part("builds", wall.builds_ns, "a program was being compiled"),
            part("waiting", less(wall.waiting_ns, from_waiting), waiting),
            part("device idle", less(wall.idle_ns, from_idle), idle),
        ];
        let outside_ns = self.limit.as_ref().map_or(0, |limit| limit.outside_ns);
        let rare = [
            part("recording", Basis::ESTIMATED.of(from_idle + from_waiting), "what clscope added to the loop"),
            part("paused", wall.paused_ns.map(|ns| ns.saturating_sub(outside_ns)), "not recorded"),
        ];
        usual.into_iter().chain(rare.into_iter().filter(|part| part.ns.unmarked() > Some(0))).collect()
    }
}
