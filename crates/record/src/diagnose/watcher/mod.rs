//! Finds the processes that load OpenCL and are not recorded. It only reads what the system shows of them.
//!
//! There are two sources. [`History`] has every process, however brief, but needs perf events, and cannot tell why
//! the agent stayed out. [`Looks`] can tell why, but misses a process that lives between two looks.

mod history;
mod looks;
mod observation;

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use clscope_os::{Notices, Process};
use history::History;
use looks::Looks;
pub use observation::Observation;
use observation::Observations;
use serde::{Deserialize, Serialize};

use crate::launch::Plan;

const SHORTEST_GAP: Duration = Duration::from_micros(250);
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// The longest time between looks, where nothing tells that a process is starting OpenCL.
const LONGEST_UNAIDED_GAP: Duration = Duration::from_millis(50);
/// Looks take no more than a tenth of the time, reckoned over this long.
const BUDGET_SPAN: Duration = Duration::from_millis(200);

/// What a process must be given to be recorded, and where it then writes. Paths need not be UTF-8, as JSON's must.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    agent: OsString,
    logs: OsString,
    mappings: OsString,
    /// The value of the variable that names the drivers' folder.
    vendors: Option<OsString>,
    /// The programs that the command line runs under `env -i`.
    cleared: Vec<OsString>,
}

impl Setting {
    pub fn new(plan: &Plan, agent: &Path, logs: &Path, mappings: &Path) -> Self {
        Self {
            agent: agent.into(),
            logs: logs.into(),
            mappings: mappings.into(),
            vendors: plan.environment.get(clscope_format::layout::env::VENDORS).map(OsString::from),
            cleared: super::suspects::run_with_cleared_environment(plan).into_iter().map(OsString::from).collect(),
        }
    }

    pub fn logs(&self) -> &Path {
        self.logs.as_ref()
    }

    pub fn mappings(&self) -> &Path {
        self.mappings.as_ref()
    }

    /// A process id has a log for each program that was recorded under it, numbered from 0.
    fn has_log(&self, pid: u32, number: u32) -> bool {
        self.logs().join(format!("{pid}-{number}.{}", clscope_format::layout::LOG_EXTENSION)).exists()
    }
}

/// What the watcher has found.
pub struct Seen {
    /// The unrecorded processes, one for each program's name.
    pub observations: Vec<Observation>,
    /// Whether no process can have been missed, short of one with other rights.
    pub is_complete: bool,
}

pub struct Watcher {
    setting: Setting,
    notices: Notices,
    history: History,
    looks: Looks,
    observations: Observations,
    /// When the watch began, or a process last may have been starting OpenCL.
    alerted: Instant,
    next_look: Instant,
    /// When the looks so far will have taken a tenth of the time.
    paid_until: Instant,
}

impl Watcher {
    /// Starts to watch. `roots` are the run's processes so far.
    pub fn new(setting: Setting, notices: Notices, roots: &[Process]) -> Self {
        let (now, history) = (Instant::now(), History::of(roots));
        let (looks, observations) = Default::default();
        Self { setting, notices, history, looks, observations, alerted: now, next_look: now, paid_until: now }
    }

    /// Looks at the run's processes, if it is time to. `family` lists them, given those that are already known.
    pub fn update(&mut self, family: impl FnOnce(Vec<Process>) -> Vec<Process>) {
        let now = Instant::now();
        let is_alert = self.notices.take_opens();
        if is_alert {
            (self.alerted, self.next_look) = (now, now);
        }
        // Half of the budget is kept for alerts.
        let credit = if is_alert { BUDGET_SPAN } else { BUDGET_SPAN / 2 };
        self.next_look = self.next_look.max(self.paid_until.checked_sub(credit).unwrap_or(now));
        if now < self.next_look {
            return self.history.read(&self.notices, &self.setting, &mut self.observations);
        }
        self.look(&family(self.history.processes()));
        let longest = if self.notices.tell_of_opens() { LONGEST_GAP } else { LONGEST_UNAIDED_GAP };
        self.next_look = now + ((now - self.alerted) / 20).clamp(SHORTEST_GAP, longest);
        self.paid_until = self.paid_until.max(now) + now.elapsed() * 10;
    }

    /// Looks at these processes now.
    pub fn look(&mut self, family: &[Process]) {
        self.looks.look(family, &self.setting, &mut self.observations);
        self.history.adopt(family);
        self.history.read_and_close_ended(&self.notices, &self.setting, &mut self.observations);
    }

    /// Waits until the next update is due, or for at most `timeout`. Returns how long the caller has still to wait.
    pub fn wait(&self, timeout: Duration) -> Duration {
        self.notices.wait(timeout.min(self.next_look.saturating_duration_since(Instant::now())))
    }

    /// The run's processes that may still be running.
    pub fn processes(&self) -> Vec<Process> {
        self.history.processes()
    }

    /// Whether [`Self::seen`] has changed since this was last asked.
    pub fn has_news(&mut self) -> bool {
        self.observations.take_news()
    }

    pub fn seen(&self) -> Seen {
        Seen {
            observations: self.observations.all(),
            is_complete: self.notices.are_complete() && !self.history.has_gaps(),
        }
    }
}
