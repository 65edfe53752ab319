//! What `tune` found for a kernel, as the trace keeps it. The field names are those of `tunings.json`.

use serde::{Deserialize, Serialize};

use crate::Problem;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Tuning {
    pub name: String,
    pub build: Option<String>,
    pub device: Option<String>,
    pub dispatch: u64,
    pub tried: usize,
    /// 1 if there are no changes.
    pub speedup: f64,
    /// The largest relative error of an element. `None` if the output cannot vouch for a variant.
    pub error: Option<f64>,
    pub is_confirmed: bool,
    pub changes: Vec<TunedChange>,
    #[serde(default)]
    pub near_misses: Vec<NearMiss>,
    pub patch: Option<String>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct TunedChange {
    pub text: String,
    pub gain: Option<f64>,
    pub assumes: Option<String>,
    /// What to change in the host's code.
    pub host: Option<String>,
}

/// A faster variant that a wider tolerance would allow.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct NearMiss {
    pub text: String,
    pub gain: f64,
    pub error: f64,
}
