//! Tries a few group sizes that are far apart, and then climbs from the best.

use clscope_replay::{Launch, keeps_groups};

use super::{Attempt, Search};
use crate::change::{Change, Variant};
use crate::journal::Stop;

/// After this many sizes in a row give another output, the kernel is taken to need its own.
const MOST_WRONG: usize = 3;

/// The sizes to start from, in two dimensions. A launch of one dimension takes their products.
const STARTS: [[u64; 2]; 7] = [[32, 8], [128, 1], [1024, 1], [16, 4], [16, 16], [32, 1], [128, 4]];

impl Search<'_, '_> {
    pub(super) fn tune_group_size(&mut self) -> Result<(), Stop> {
        if self.is_local_tied || self.space.other_group_sizes(&self.best, false).is_empty() {
            return Ok(());
        }
        let keeps_groups = self.find_whether_groups_are_kept()?;
        let legal = self.space.other_group_sizes(&self.best, keeps_groups);
        let nearest = |wanted: &[u64]| {
            let distance = |size: &&Vec<u64>| {
                (size.iter().zip(wanted).map(|(&a, &b)| (a as f64 / b as f64).ln().abs()).sum::<f64>() * 1e3) as u64
            };
            legal.iter().min_by_key(distance).cloned()
        };
        let mut wrong = 0;
        let mut attempt = |search: &mut Self, size: Option<Vec<u64>>| {
            if wrong >= MOST_WRONG {
                return Ok(false);
            }
            let attempt = search.attempt(search.with_group_size(size, keeps_groups))?;
            wrong = match attempt {
                Attempt::Wrong => wrong + 1,
                Attempt::Skipped => wrong,
                _ => 0,
            };
            Ok(attempt == Attempt::Won)
        };

        let dimensions = self.space.own_launch().global.len();
        for [x, y] in STARTS {
            let start = if dimensions == 1 { vec![x * y] } else { vec![x, y, 1] };
            nearest(&start).map(|size| attempt(self, Some(size))).transpose()?;
        }
        if self.space.allows_any_group() {
            attempt(self, None)?;
        }
        'climb: while let Some(Launch { local: Some(size), .. }) = self.space.main_launch(&self.best) {
            for size in neighbours(&size).iter().filter_map(|wanted| nearest(wanted)) {
                if attempt(self, Some(size))? {
                    continue 'climb;
                }
            }
            break;
        }
        Ok(())
    }

    /// The best variant at another size. A required size that no longer suits every launch is dropped.
    fn with_group_size(&self, size: Option<Vec<u64>>, keeps_groups: bool) -> Variant {
        let plain = self.best.without(|change| matches!(change, Change::Local { .. }));
        let is_own = self.space.main_launch(&plain).is_some_and(|launch| launch.local == size);
        let variant = if is_own { plain } else { plain.with(&[Change::Local { size, keeps_groups }]) };
        if self.space.allows(&variant) { variant } else { variant.without(|change| *change == Change::RequiredSize) }
    }

    fn find_whether_groups_are_kept(&mut self) -> Result<bool, Stop> {
        if self.keeps_groups.is_none() && !self.space.is_blind && !self.space.allows_any_group() {
            let own = self.space.own_launch();
            let is_right = |launch: Launch| {
                let local = Change::Local { size: launch.local, keeps_groups: true };
                self.is_right(&Variant::default().with(&[local, Change::Global(launch.global)]))
            };
            self.keeps_groups = Some(keeps_groups(&own, is_right)?);
        }
        Ok(self.keeps_groups == Some(true))
    }
}

/// Twice and half the size in each dimension, and the same number of work-items in a wider or a taller group.
fn neighbours(size: &[u64]) -> Vec<Vec<u64>> {
    let steps: &[[i32; 3]] =
        &[[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [1, -1, 0], [-1, 1, 0], [0, 0, 1], [0, 0, -1]];
    let stepped = |step: &[i32; 3]| {
        size.iter().zip(step).map(|(&size, &step)| ((size as f64 * 2_f64.powi(step)) as u64).max(1)).collect()
    };
    steps.iter().map(stepped).collect()
}
