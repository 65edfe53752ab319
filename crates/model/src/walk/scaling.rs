//! How a kernel's time follows its size, which lets a timed launch stand for one of another size.

use serde::{Deserialize, Serialize};

use super::line_fit::LineFit;
use crate::sample::students_t;

/// Times are seldom quite linear in the size, however well the timed ones fit a line.
const LEAST_DOUBT: f64 = 0.1;

/// A time that is part fixed, and part proportional to the size.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Scaling {
    fixed_ns: f64,
    ns_per_item: f64,
    /// How far out the proportional part's share may be, from 0 to 1.
    pub doubt: f64,
}

impl Scaling {
    /// `fit` is of times against sizes.
    pub fn of(fit: &LineFit) -> Self {
        let Some(slope) = fit.slope().filter(|_| fit.freedom() >= 2.0 && fit.mean_ns > 0.0) else {
            return Self { fixed_ns: 1.0, ns_per_item: 0.0, doubt: 1.0 };
        };
        let steepest = fit.mean_ns / fit.mean_x;
        let ns_per_item = slope.clamp(0.0, steepest);
        let doubt = (students_t(fit.freedom()) * fit.error_of(slope) + (slope - ns_per_item).abs()) / steepest;
        Self { fixed_ns: fit.mean_ns - ns_per_item * fit.mean_x, ns_per_item, doubt: doubt.clamp(LEAST_DOUBT, 1.0) }
    }

    /// How many times as long a launch of `size` takes as one of `timed_size`.
    pub fn ratio(&self, size: f64, timed_size: f64) -> f64 {
        let [ns, timed_ns] = [size, timed_size].map(|size| self.fixed_ns + self.ns_per_item * size);
        if timed_ns > 0.0 { ns / timed_ns } else { 1.0 }
    }
}
