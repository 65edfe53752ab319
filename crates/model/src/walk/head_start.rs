//! Makes a short kernel's times in streaks comparable with those of bursts and of a full recording.
//!
//! NVIDIA's driver stamps a launch's start before it sends the kernel. On an idle device the stamp has a head start of
//! about 2 µs, and behind other work it has none. Timing every command slows the host and leaves the device idle, but a
//! streak does not.

use super::taper::Timed;

/// A greater difference is in the kernel's own work.
const LONGEST_NS: f64 = 3000.0;
/// Fewer launches than this do not show how often bursts find the device idle.
const LEAST_IN_BURSTS: u64 = 8;

#[derive(Default)]
pub struct HeadStart {
    /// The count and the time of the launches that found the device idle, and of those that were queued behind other work.
    prompt: (u64, f64),
    queued: (u64, f64),
    /// The launches of bursts, and how many of those were queued.
    in_bursts: u64,
    queued_in_bursts: u64,
}

pub fn was_queued(launch: Timed) -> bool {
    // On an idle device the stamp comes about half way through the enqueue.
    launch.latency_ns > launch.enqueue_ns / 3 * 2
}

impl HeadStart {
    pub fn add(&mut self, launch: Timed, is_in_burst: bool) {
        let (count, total_ns) = if was_queued(launch) { &mut self.queued } else { &mut self.prompt };
        (*count, *total_ns) = (*count + 1, *total_ns + launch.ns as f64);
        self.in_bursts += u64::from(is_in_burst);
        self.queued_in_bursts += u64::from(is_in_burst && was_queued(launch));
    }

    /// How much longer so many launches would be together, had only as many of them been queued as in bursts.
    pub fn lacking_ns(&self, launches: u64, queued: u64) -> f64 {
        if self.prompt.0 == 0 || self.queued.0 == 0 || self.in_bursts < LEAST_IN_BURSTS {
            return 0.0;
        }
        let [prompt_ns, queued_ns] = [self.prompt, self.queued].map(|(count, total_ns)| total_ns / count as f64);
        let as_in_bursts = launches as f64 * self.queued_in_bursts as f64 / self.in_bursts as f64;
        (prompt_ns - queued_ns).clamp(0.0, LONGEST_NS) * (queued as f64 - as_in_bursts)
    }
}
