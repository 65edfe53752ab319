//! What a kernel would gain without one of its parts, as experiments measured it.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use super::{Avoidable, Fault, KernelLines};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum SavingKind {
    /// Without a loop.
    Loop,
    /// Without a call, of the program's own function or of a built-in one.
    Call,
    /// Without a group of atomics.
    Atomics,
    /// If an access were coalesced.
    Coalesced,
    /// If an access always hit the cache.
    Cached,
}

#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Saving {
    pub what: SavingKind,
    pub file: String,
    pub first_line: u32,
    pub last_line: u32,
    /// The loop's keyword, the function's name, or the access.
    pub text: String,
    /// How many parts like it were switched together.
    pub count: usize,
    /// The share of the kernel's time that is saved; `None` if the experiment could not be made.
    pub share: Option<f64>,
    /// How far off the share may be, either way.
    pub error: Option<f64>,
    /// That share of the replayed dispatch's time.
    pub time_ns: Option<u64>,
    /// Whether the change made the kernel slower. The share is then 0.
    pub is_slower: bool,
    /// Why there is no share.
    pub reason: Option<String>,
    /// Whether the reason is that there is nothing to gain, as for an access that is coalesced already.
    pub is_needless: bool,
    /// The savings that were found not to add up with this one.
    pub overlaps: Vec<Overlap>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "SavingOverlap"))]
pub struct Overlap {
    /// The other's place among the kernel's savings.
    pub with: usize,
    /// What both save together.
    pub share: f64,
}

/// The dispatch on which savings were measured.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Experimented {
    pub dispatch: u64,
    /// The time of its unedited replay.
    pub replay_ns: u64,
}

impl KernelLines {
    /// Adds the savings. What coalescing was measured to save takes the place of what it was estimated to, and other
    /// savings limit the estimates that remain.
    pub fn set_savings(&mut self, savings: Vec<Saving>, experimented: Option<Experimented>) {
        let coalesced =
            || savings.iter().filter(|saving| saving.what == SavingKind::Coalesced && saving.share.is_some());
        self.avoidable.retain(|known| known.fault != Fault::Uncoalesced || !coalesced().any(|it| it.holds(known)));
        savings.iter().filter(|saving| saving.what == SavingKind::Loop).for_each(|saving| self.limit_estimates(saving));
        self.avoidable.extend(coalesced().map(|saving| Avoidable {
            fault: Fault::Uncoalesced,
            file: saving.file.clone(),
            line: saving.first_line,
            share: saving.share.unwrap_or(0.0),
            is_measured: true,
        }));
        (self.savings, self.experimented) = (savings, experimented);
    }

    /// No fault in a loop can cost more than the loop saves.
    fn limit_estimates(&mut self, saving: &Saving) {
        let Some(most) = saving.share.zip(saving.error).map(|(share, error)| share + error) else { return };
        for fault in [Fault::Uncoalesced, Fault::Divergence, Fault::Doubles] {
            let inside = Vec::from_iter(self.avoidable.iter_mut().filter(|it| it.fault == fault && saving.holds(it)));
            let sum: f64 = inside.iter().map(|it| it.share).sum();
            inside.into_iter().filter(|_| sum > most).for_each(|it| it.share *= most / sum);
        }
    }
}

impl Saving {
    fn holds(&self, avoidable: &Avoidable) -> bool {
        self.file == avoidable.file && (self.first_line..=self.last_line).contains(&avoidable.line)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn savings_replace_and_limit_estimates() {
        let saving = |what: &str, first_line: u32, last_line: u32, share: f64| {
            let fields = json!({"what": what, "file": "k", "first_line": first_line, "last_line": last_line, "text": "",
                "count": 1, "share": share, "error": 0.0, "is_slower": false, "is_needless": false, "overlaps": []});
            serde_json::from_value(fields).unwrap()
        };
        let estimate = |fault, line| Avoidable { fault, file: "k".to_owned(), line, share: 0.5, is_measured: false };
        let avoidable =
            vec![estimate(Fault::Uncoalesced, 2), estimate(Fault::Divergence, 5), estimate(Fault::Doubles, 9)];
        let mut kernel = KernelLines { avoidable, ..KernelLines::default() };
        kernel.set_savings(vec![saving("coalesced", 1, 2, 0.75), saving("loop", 4, 6, 0.25)], None);
        let found = Vec::from_iter(kernel.avoidable.iter().map(|it| (it.line, it.share, it.is_measured)));
        assert_eq!(found, [(5, 0.25, false), (9, 0.5, false), (1, 0.75, true)]);
    }
}
