//! Decides whether a comparison should fail a build.

use serde::Serialize;

use super::{Change, Comparison, Unit, Verdict};

#[derive(Debug, Default, Serialize)]
pub struct Gate {
    /// The growth that is allowed, as a share.
    pub limit: f64,
    pub passed: bool,
    pub regressions: Vec<Excess>,
    /// The changes that are over the limit, but within the noise.
    pub inconclusive: Vec<Excess>,
    /// Why the new run cannot be vouched for, whatever its figures.
    pub obstacles: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Excess {
    /// `kernels`, `totals` or `memory`.
    pub section: &'static str,
    pub name: String,
    pub unit: Unit,
    #[serde(flatten)]
    pub value: Change,
}

impl Comparison {
    pub fn gate(&self, limit: f64) -> Gate {
        let kernels = self.kernels.iter().map(|row| ("kernels", &*row.name, Unit::Ns, row.typical_ns));
        let figures = [("totals", &self.totals), ("memory", &self.memory)].into_iter().flat_map(|(section, rows)| {
            rows.iter().filter(|row| row.gates).map(move |row| (section, row.name, row.unit, row.value))
        });
        let over = kernels.chain(figures).filter(|(.., value)| value.exceeds(limit));
        let excesses = over.map(|(section, name, unit, value)| Excess { section, name: name.to_owned(), unit, value });
        let (regressions, inconclusive): (Vec<_>, _) = excesses.partition(|over| over.value.verdict == Verdict::Worse);
        let obstacles = self.obstacles();
        Gate { limit, passed: regressions.is_empty() && obstacles.is_empty(), regressions, inconclusive, obstacles }
    }

    /// The signs that the new run stopped early, which would make it look fast.
    fn obstacles(&self) -> Vec<String> {
        let (old, new) = (&self.old, &self.new);
        let failure = new.failure.as_ref().filter(|_| old.failure.is_none());
        let failure = failure.map(|ending| format!("The new run {ending}."));
        let is_timed =
            |side: fn(&Change) -> Option<u64>| self.kernels.iter().any(|row| side(&row.typical_ns).is_some());
        let untimed = (is_timed(|time| time.old) && !is_timed(|time| time.new))
            .then(|| "The new run has no timed dispatch.".to_owned());
        let cut = (new.is_cut && !old.is_cut).then(|| "Part of the new run is missing from its trace.".to_owned());
        [failure, untimed, cut].into_iter().flatten().collect()
    }
}
