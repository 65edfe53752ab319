//! The trials so far, in order.
//!
//! The search decides only by its trials' results and by the times at which they ended. So a new process runs it from
//! the start, is handed the journal's answers, and arrives where the last one was lost.

use std::time::Duration;

use clscope_model::Problem;
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::change::Variant;
use crate::outcome::Checked;
use crate::ratio::{Ratio, Rigour};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Journal {
    entries: Vec<Entry>,
    /// The best that is known so far.
    pub outcome: Outcome,
    pub is_complete: bool,
}

impl Journal {
    pub(crate) fn last_end(&self) -> Duration {
        self.entries.last().map_or(Duration::ZERO, |last| last.at)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    verdict: Verdict,
    /// When it ended, in the budget's time.
    at: Duration,
}

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub variant: &'a Variant,
    /// What it is timed against.
    pub rival: &'a Variant,
    pub rigour: Rigour,
    /// Whether it runs on every capture. If not, only a winner runs on a few others.
    pub is_final: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    /// It ran, with this relative error. One that is beyond the tolerance is still timed if it is small.
    Ran { error: f64, ratio: Ratio, captures: Vec<Checked> },
    /// Its output is far off, in the dispatch with this number.
    Differs(u64),
    /// It does not build, or the driver refuses to launch it.
    Refused(String),
    /// It crashed, hung, or left the device in error.
    Crashed,
}

pub trait Judge {
    /// Is shown the journal before each trial.
    fn look_ahead(&mut self, _: &Journal) {}

    fn judge(&mut self, trial: Trial<'_>) -> Result<Verdict, Problem>;
}

pub enum Stop {
    /// The search must go on in a fresh process.
    Restart,
    Failed(Problem),
}

pub struct Recorder<'a> {
    pub journal: Journal,
    /// How many entries the search has been handed.
    cursor: usize,
    /// How many entries earlier processes made.
    inherited: usize,
    judge: &'a mut dyn Judge,
    clock: &'a dyn Fn() -> Duration,
    tell: &'a mut dyn FnMut(&Journal),
}

impl<'a> Recorder<'a> {
    pub fn new(
        mut journal: Journal,
        judge: &'a mut dyn Judge,
        clock: &'a dyn Fn() -> Duration,
        tell: &'a mut dyn FnMut(&Journal),
    ) -> Self {
        // The time that a hang took belongs to its trial.
        journal
            .entries
            .last_mut()
            .into_iter()
            .filter(|last| matches!(last.verdict, Verdict::Crashed))
            .for_each(|last| last.at = clock());
        Self { inherited: journal.entries.len(), journal, cursor: 0, judge, clock, tell }
    }

    /// When the next trial would end, if it took as long as most do.
    pub fn next_end(&self) -> Duration {
        let handed = &self.journal.entries[..self.cursor];
        let mut lengths = Vec::from_iter(handed.windows(2).map(|pair| pair[1].at.saturating_sub(pair[0].at)));
        lengths.sort();
        handed.last().map_or(Duration::ZERO, |last| last.at)
            + lengths.get(lengths.len() / 2).copied().unwrap_or_default()
    }

    pub fn trial(&mut self, trial: Trial<'_>) -> Result<Verdict, Stop> {
        if self.cursor == self.journal.entries.len() {
            self.judge.look_ahead(&self.journal);
            self.journal.entries.push(Entry { verdict: Verdict::Crashed, at: (self.clock)() });
            (self.tell)(&self.journal);
            let verdict = self.judge.judge(trial).map_err(Stop::Failed)?;
            // After an error on the device, a context may be of no more use.
            if matches!(verdict, Verdict::Crashed) {
                return Err(Stop::Restart);
            }
            self.journal.entries[self.cursor] = Entry { verdict, at: (self.clock)() };
        }
        self.cursor += 1;
        Ok(self.journal.entries[self.cursor - 1].verdict.clone())
    }

    /// Makes sure that the next trial is its process's first. An earlier variant may have written where it should not.
    pub fn start_afresh(&self) -> Result<(), Stop> {
        if self.cursor > self.inherited { Err(Stop::Restart) } else { Ok(()) }
    }
}
