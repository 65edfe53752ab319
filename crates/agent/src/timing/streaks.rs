//! Which kernel `--overhead` times in its next streak: launches in a row, between bursts.
//!
//! A few bursts cannot tell the total of a kernel whose time varies, such as one that works only in some steps. Timing
//! that kernel alone costs a fraction of timing its iterations whole.

use super::kernel_times::{Kernel, KernelTimes};
use super::launch_sampling::Kind;

/// A kernel gets streaks until its mean has about this standard error.
const ENOUGH_ERROR: f64 = 0.008;
/// It must also have this share of all kernels' time.
const LEAST_SHARE: f64 = 0.02;
/// A kernel that looked steady in a few launches may not be, so its differences start at this many times its mean.
const DOUBT: f64 = 4.0;
/// A kernel that is shorter on average gets none. On NVIDIA's driver its time is mostly stamping, which a streak changes.
const LEAST_NS: f64 = 10_000.0;

/// How much one launch's time may differ from the last one's, as a share of the mean.
fn variation(kernel: &Kernel) -> f64 {
    (kernel.differences_ns + DOUBT * kernel.mean_ns()) / kernel.total_ns.max(1.0)
}

fn is_known(kernel: &Kernel) -> bool {
    kernel.streaks > 0 && kernel.differences_ns < kernel.total_ns * ENOUGH_ERROR * (kernel.count as f64).sqrt()
}

/// Shares streaks out by the square root of how much each kernel's time varies. Without the root, the error of the sum
/// would be least, but one kernel could take them all.
pub fn choose(times: &mut KernelTimes, is_free: impl Fn(Kind) -> bool) -> Option<Kind> {
    let least_ns = times.kernels.values().map(Kernel::in_bursts_ns).sum::<f64>() * LEAST_SHARE;
    let is_wanted = |it: &Kernel| it.mean_ns() >= LEAST_NS && it.in_bursts_ns() > least_ns && !is_known(it);
    let claim = |it: &Kernel| (it.in_bursts_ns() * variation(it)).sqrt() / (it.streaks + 1) as f64;
    let candidates = times.kernels.iter_mut().filter(|(kind, it)| is_wanted(it) && is_free(**kind));
    let (&kind, kernel) = candidates.max_by(|(_, a), (_, b)| claim(a).total_cmp(&claim(b)))?;
    kernel.streaks += 1;
    Some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kinds that get the first streaks, after a burst of 12 steps. `ns` gives a time by kind and launch.
    fn chosen(ns: impl Fn(Kind, u64) -> u64) -> Vec<Kind> {
        let (mut times, mut launches) = (KernelTimes::default(), [0; 4]);
        let mut time = |times: &mut KernelTimes, kind: Kind| {
            times.expect(8, kind);
            times.learn(8, ns(kind, launches[usize::from(kind)]));
            launches[usize::from(kind)] += 1;
        };
        for kind in (0..48).map(|launch| launch % 4) {
            times.count_in_burst(kind);
            time(&mut times, kind);
        }
        Vec::from_iter((0..20).map_while(|_| {
            let kind = choose(&mut times, |_| true)?;
            (0..32).for_each(|_| time(&mut times, kind));
            Some(kind)
        }))
    }

    #[test]
    fn steady_kernels_get_one_streak_and_trifling_ones_none() {
        let us = |kind, launch| [5000, 9000, 20, 20 + launch % 2 * 10][usize::from(kind)];
        assert_eq!(chosen(|kind, launch| 1000 * us(kind, launch)), [1, 0]);
    }

    #[test]
    fn kernels_that_are_little_more_than_their_stamps_get_none() {
        assert_eq!(chosen(|_, launch| 4000 + launch % 2 * 3000), []);
    }

    #[test]
    fn a_kernel_that_varies_a_little_gets_a_few_beside_one_that_varies_much() {
        let us = |kind, launch| [5 + launch % 4 / 3 * 200, 14 + launch % 2 * 2, 5, 5][usize::from(kind)];
        let chosen = chosen(|kind, launch| 1000 * us(kind, launch));
        assert!((2..=4).contains(&chosen.iter().filter(|&&kind| kind == 1).count()), "{chosen:?}");
    }

    #[test]
    fn a_kernel_that_begins_to_vary_after_the_burst_gets_most() {
        let chosen = chosen(|kind, launch| if kind == 2 && launch > 12 && launch % 4 > 0 { 7000 } else { 200_000 });
        assert!(chosen.len() == 20 && chosen.iter().filter(|&&kind| kind == 2).count() >= 17, "{chosen:?}");
    }
}
