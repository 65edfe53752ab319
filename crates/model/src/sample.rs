use serde::{Deserialize, Serialize};

/// The launches of one kernel on one device that were timed, standing for those that `--time-every` skipped.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// Always timed and often slow, so it stands for the rest only if nothing else can.
    first_ns: Option<u64>,
    /// These are of the later ones, by Welford's method.
    count: u64,
    mean_ns: f64,
    squares: f64,
    /// Whether only the start was timed, which says nothing sure of the rest.
    #[serde(default)]
    pub(crate) is_of_start: bool,
    /// If some launches stand for more than others, how many of equal weight would tell as much.
    #[serde(default)]
    pub(crate) effective_count: Option<f64>,
    /// The mean's error, going by how bursts differ from one another. Launches in one burst are more alike than others.
    #[serde(default)]
    pub(crate) error_between_bursts_ns: f64,
    /// Whether that stands alone, since the scatter within bursts is mostly a cycle that cancels.
    #[serde(default)]
    pub(crate) has_cycle: bool,
    /// The mean's error that more timing would not cure: from other sizes than were skipped, and from the host's pace.
    #[serde(default)]
    pub(crate) systematic_error_ns: f64,
}

impl Sample {
    pub(crate) fn add(&mut self, ns: u64) {
        if self.first_ns.is_none() {
            self.first_ns = Some(ns);
            return;
        }
        let before = ns as f64 - self.mean_ns;
        self.count += 1;
        self.mean_ns += before / self.count as f64;
        self.squares += before * (ns as f64 - self.mean_ns);
    }

    pub(crate) fn count(&self) -> u64 {
        self.count + u64::from(self.first_ns.is_some())
    }

    /// The standard deviation, as a share of the mean.
    pub(crate) fn variation(&self) -> f64 {
        (self.squares / self.count.max(1) as f64).sqrt() / self.mean_ns.max(1.0)
    }

    pub fn mean_ns(&self) -> Option<u64> {
        if self.count > 0 { Some(self.mean_ns.round() as u64) } else { self.first_ns }
    }

    /// Half the width of a 95% interval for the sum of so many launches. `None` if those that were timed cannot tell.
    pub fn error_ns(&self, skipped: u64) -> Option<u64> {
        let count = self.effective_count.unwrap_or(self.count as f64);
        let (skipped, freedom) = (skipped as f64, self.count as f64 - 1.0);
        let variance =
            if self.has_cycle { 0.0 } else { self.squares / freedom * (skipped * skipped / count + skipped) };
        let error_ns = (students_t(freedom) * variance.sqrt()).max(self.error_between_bursts_ns * skipped);
        let error_ns = error_ns.hypot(self.systematic_error_ns * skipped);
        (self.count >= 3 && !self.is_of_start).then(|| error_ns.round() as u64)
    }
}

/// For a 95% interval, to within 2% from two degrees of freedom.
pub(crate) fn students_t(freedom: f64) -> f64 {
    1.96 + 2.37 / freedom + 2.82 / freedom.powi(2) + 3.5 / freedom.powi(3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_launch_stands_for_the_rest_only_when_it_is_alone() {
        let mut sample = Sample::default();
        assert_eq!(sample.mean_ns(), None);
        sample.add(9000);
        assert_eq!((sample.mean_ns(), sample.error_ns(6)), (Some(9000), None));
        [100, 200, 300].into_iter().for_each(|ns| sample.add(ns));
        // 4.303 * 100 * sqrt(36 / 3 + 6)
        assert_eq!(sample.mean_ns(), Some(200));
        assert!(sample.error_ns(6).unwrap().abs_diff(1826) < 20, "{:?}", sample.error_ns(6));
    }
}
