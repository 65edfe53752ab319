//! What tuning has found. The field names are those of its JSON.

use clscope_model::{NearMiss, Problem};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// How many times faster the tuned dispatch is with all the changes; 1 if there are none.
    pub speedup: f64,
    /// The same for all the captured sizes together, by their time in the program. `None` until it is confirmed.
    pub overall_speedup: Option<f64>,
    /// Whether the output is the same, or within the tolerance. `None` if it cannot tell.
    pub output_matches: Option<bool>,
    /// The largest relative error of an element; 0 if the output is the same, bit for bit.
    pub error: f64,
    /// Whether the result has been timed again in a fresh process, and checked on every capture.
    pub is_confirmed: bool,
    pub changes: Vec<Kept>,
    pub captures: Vec<Checked>,
    /// How many variants were tried; those with another output; and those that crashed or hung.
    pub tried: usize,
    pub differing: usize,
    pub crashed: usize,
    /// What a wider tolerance would allow.
    pub near_misses: Vec<NearMiss>,
    /// The kernel's source with the changes, if they touch it.
    pub source: Option<String>,
    pub problems: Vec<Problem>,
}

impl Default for Outcome {
    fn default() -> Self {
        let (changes, captures, near_misses, problems, [tried, differing, crashed]) = Default::default();
        Self {
            speedup: 1.0,
            overall_speedup: None,
            output_matches: Some(true),
            error: 0.0,
            is_confirmed: false,
            changes,
            captures,
            tried,
            differing,
            crashed,
            near_misses,
            source: None,
            problems,
        }
    }
}

/// A change that the winner has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub kind: String,
    pub text: String,
    /// The lines of the source that it touches.
    pub lines: Vec<u32>,
    /// How many times faster the winner is than without this change. `None` if it does not run without, or that was not
    /// tried.
    pub gain: Option<f64>,
    /// Whether the output is another without this change. `None` if that was not tried, or cannot be told.
    pub changes_output: Option<bool>,
    /// What must hold for the change to be right.
    pub assumes: Option<String>,
    /// What to change in the host's code.
    pub host: Option<String>,
}

/// The winner on one capture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub dispatch: u64,
    pub global: Vec<u64>,
    pub original_ns: u64,
    pub tuned_ns: u64,
    pub speedup: f64,
    pub error: f64,
}
