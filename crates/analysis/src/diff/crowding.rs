//! How much of a difference between two runs may be due to other processes on the machine.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::Trace;

use super::Change;

/// Crowding explains no more than this many times as long, so that a gross regression fails on any machine.
const MOST_SLOWDOWN: f64 = 4.0;
const NOTABLE_SLOWDOWN: f64 = 1.1;

/// The cores that other processes left to a run, on average, as far as it could use them. `None` if that is not known.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct FreeCores(Option<f64>);

impl FreeCores {
    /// Kernels on a CPU use every core. Any other program has enough with one to spare.
    pub fn of(trace: &Trace, is_on_cpus: bool) -> Self {
        let each = trace.launchers.iter().map(|launcher| {
            let manifest = &launcher.manifest;
            let own = manifest.cpu_ns? as f64 / manifest.end?.ns.saturating_sub(manifest.start?.ns).max(1) as f64;
            let free = f64::from(manifest.cores?) - manifest.cores_taken?;
            Some(if is_on_cpus { free } else { free.min(own.ceil() + 1.0) }).filter(|&cores| cores > 0.0)
        });
        Self(each.flatten().reduce(f64::min))
    }

    /// Times are the best of the reruns', which are most likely those of the least crowded.
    pub fn with_rerun(self, rerun: Self) -> Self {
        Self(self.0.into_iter().chain(rerun.0).reduce(f64::max))
    }
}

/// The old run's free cores, and the new one's.
pub(super) struct Crowding(pub [FreeCores; 2]);

impl Crowding {
    /// How many times as long the run on this side may have taken, for having fewer cores than the other.
    fn slowdown(&self, side: usize) -> f64 {
        let both = self.0[side].0.zip(self.0[1 - side].0);
        both.map_or(1.0, |(own, other)| (other / own).clamp(1.0, MOST_SLOWDOWN))
    }

    /// Adds to the noise of a time that depends on the host's cores.
    pub fn allow_for(&self, time: &mut Change) {
        let slowdown = self.slowdown(usize::from(time.new > time.old));
        if slowdown > 1.0 {
            time.revise_noise(|[old, new], noise_ns| noise_ns + old.min(new) * (slowdown - 1.0));
        }
    }

    pub fn note(&self) -> Option<String> {
        let side = (0..2).find(|&side| self.slowdown(side) > NOTABLE_SLOWDOWN)?;
        let (name, own, other) = (["old", "new"][side], self.0[side].0?, self.0[1 - side].0?);
        let effect = ["That may hide a regression.", "The noise allows for that."][side];
        Some(format!("Other processes left the {name} run {own:.1} cores, against {other:.1} for the other. {effect}"))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Verdict::{self, *};
    use super::*;

    fn verdict(cores: [Option<f64>; 2], [old, new]: [u64; 2]) -> Verdict {
        let mut time = Change::beyond(Some(old), Some(new), old as f64 / 10.0);
        Crowding(cores.map(FreeCores)).allow_for(&mut time);
        time.verdict
    }

    #[test]
    fn only_the_slower_runs_lack_of_cores_excuses_it_and_only_so_far() {
        let (crowded_new, crowded_old) = ([Some(2.0), Some(1.25)], [Some(1.25), Some(2.0)]);
        assert_eq!([165, 175].map(|new| verdict(crowded_new, [100, new])), [Same, Worse]);
        assert_eq!([verdict(crowded_old, [100, 120]), verdict(crowded_old, [160, 100])], [Worse, Same]);
        assert_eq!([verdict([None, Some(0.1)], [100, 120]), verdict([Some(9.0), Some(0.1)], [100, 420])], [Worse; 2]);
    }
}
