//! Makes a short kernel's times in streaks comparable with those of bursts and of a full recording.
//!
//! NVIDIA's driver stamps a launch's start before it sends the kernel. On an idle device the stamp has a head start of
//! about 2 µs, which it loses as far as it waits behind other work. Timing every command slows the host and leaves the
//! device idle, but a streak does not.

use super::line_fit::LineFit;
use super::taper::Timed;

const USUAL_NS: f64 = 2000.0;
/// A greater difference is in the kernel's own work.
const LONGEST_NS: f64 = 3000.0;
/// How much a launch's latency varies on an idle device.
const JITTER_NS: u64 = 500;
/// Fewer launches than this do not show how bursts find the device.
const LEAST_IN_BURSTS: u64 = 8;

/// A launch's loss is the share of the head start that it has lost.
#[derive(Default)]
pub struct HeadStart {
    least_latency_ns: Option<u64>,
    /// Of times against losses.
    fit: LineFit,
    in_bursts: u64,
    losses_in_bursts: f64,
}

impl HeadStart {
    /// Returns the least latency so far. The first burst's count too, or a streak that begins queued would seem prompt.
    pub fn note_latency(&mut self, latency_ns: u64) -> u64 {
        *self.least_latency_ns.insert(self.least_latency_ns.unwrap_or(u64::MAX).min(latency_ns))
    }

    /// Returns the launch's loss.
    pub fn add(&mut self, Timed { ns, latency_ns, .. }: Timed, is_in_burst: bool) -> f64 {
        let least_ns = self.note_latency(latency_ns);
        let loss = ((latency_ns - least_ns).saturating_sub(JITTER_NS) as f64 / USUAL_NS).min(1.0);
        self.fit.add(loss, ns as f64);
        if is_in_burst {
            (self.in_bursts, self.losses_in_bursts) = (self.in_bursts + 1, self.losses_in_bursts + loss);
        }
        loss
    }

    /// How much longer so many launches would be together, had their losses been as in bursts.
    pub fn lacking_ns(&self, launches: u64, losses: f64) -> f64 {
        let Some(slope) = self.fit.slope().filter(|_| self.in_bursts >= LEAST_IN_BURSTS) else { return 0.0 };
        let as_in_bursts = launches as f64 * self.losses_in_bursts / self.in_bursts as f64;
        (-slope).clamp(0.0, LONGEST_NS) * (losses - as_in_bursts)
    }
}
