//! How a kernel's time follows its size, which lets a timed launch stand for one of another size.

use serde::{Deserialize, Serialize};

use crate::sample::students_t;

/// Times are seldom quite linear in the size, however well the timed ones fit a line.
const LEAST_DOUBT: f64 = 0.1;

/// A least-squares line through sizes and times, by Welford's method.
#[derive(Default)]
pub struct SizeFit {
    count: f64,
    mean_size: f64,
    mean_ns: f64,
    size_squares: f64,
    ns_squares: f64,
    products: f64,
}

/// A time that is part fixed, and part proportional to the size.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Scaling {
    fixed_ns: f64,
    ns_per_item: f64,
    /// How far out the proportional part's share may be, from 0 to 1.
    pub doubt: f64,
}

impl SizeFit {
    pub fn add(&mut self, size: f64, ns: f64) {
        let (size_before, ns_before) = (size - self.mean_size, ns - self.mean_ns);
        self.count += 1.0;
        self.mean_size += size_before / self.count;
        self.mean_ns += ns_before / self.count;
        self.size_squares += size_before * (size - self.mean_size);
        self.ns_squares += ns_before * (ns - self.mean_ns);
        self.products += size_before * (ns - self.mean_ns);
    }

    pub fn mean_size(&self) -> f64 {
        self.mean_size
    }

    pub fn scaling(&self) -> Scaling {
        let freedom = self.count - 2.0;
        if freedom < 2.0 || self.size_squares <= 0.0 || self.mean_ns <= 0.0 {
            return Scaling { fixed_ns: 1.0, ns_per_item: 0.0, doubt: 1.0 };
        }
        let (slope, steepest) = (self.products / self.size_squares, self.mean_ns / self.mean_size);
        let variance = (self.ns_squares - slope * self.products).max(0.0) / freedom / self.size_squares;
        let ns_per_item = slope.clamp(0.0, steepest);
        let doubt = (students_t(freedom) * variance.sqrt() + (slope - ns_per_item).abs()) / steepest;
        Scaling {
            fixed_ns: self.mean_ns - ns_per_item * self.mean_size,
            ns_per_item,
            doubt: doubt.clamp(LEAST_DOUBT, 1.0),
        }
    }
}

impl Scaling {
    /// How many times as long a launch of `size` takes as one of `timed_size`.
    pub fn ratio(&self, size: f64, timed_size: f64) -> f64 {
        let [ns, timed_ns] = [size, timed_size].map(|size| self.fixed_ns + self.ns_per_item * size);
        if timed_ns > 0.0 { ns / timed_ns } else { 1.0 }
    }
}
