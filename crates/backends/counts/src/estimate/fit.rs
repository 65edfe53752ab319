//! Fits the estimated costs to the measured savings.
//!
//! A part costs at least what it saves. It may cost more, since other work can hide under it and then take its place.

use clscope_model::profile::{Frame, SavingKind};

/// The part of the estimate's excess over a saving that is put down to hidden work, and so is kept.
const HIDDEN: f64 = 0.4;
/// Each fit disturbs the others, less and less.
const SWEEPS: usize = 20;

/// A cost, with the lines that lead to it, innermost first.
pub type Stacked = (Vec<Frame>, f64);

pub struct Measured {
    pub kind: SavingKind,
    pub first: Frame,
    pub last: Frame,
    /// Whether it is a call of one of the program's functions, whose cost is on that function's lines.
    pub has_callee: bool,
    /// The share of the kernel's work that it saves, at the least and at the most.
    pub share: [f64; 2],
}

impl Measured {
    fn holds(&self, stack: &[Frame]) -> bool {
        let frames = match self.kind {
            SavingKind::Loop => stack,
            _ if self.has_callee => &stack[1..],
            _ => &stack[..1],
        };
        frames.iter().any(|frame| (self.first..=self.last).contains(frame))
    }

    /// The share that it should have, where the estimate gives it this one.
    fn target(&self, estimated: f64) -> f64 {
        // Only a loop or a function is all that its lines hold.
        let is_whole = self.kind == SavingKind::Loop || self.has_callee;
        let [least, most] = self.share;
        if is_whole && estimated > most { most + HIDDEN * (estimated - most) } else { estimated.max(least) }
    }
}

pub fn fit(costs: &mut [Stacked], measured: &[Measured]) {
    let share = |costs: &[Stacked], is_inside: &[bool]| {
        let inside: f64 =
            costs.iter().zip(is_inside).filter(|(_, is_inside)| **is_inside).map(|(cost, _)| cost.1).sum();
        inside / costs.iter().map(|(_, ns)| ns).sum::<f64>()
    };
    let aims = Vec::from_iter(measured.iter().map(|measured| {
        let is_inside = Vec::from_iter(costs.iter().map(|(stack, _)| measured.holds(stack)));
        let estimated = share(costs, &is_inside);
        (measured, measured.target(estimated), estimated, is_inside)
    }));
    for _ in 0..SWEEPS {
        for (measured, target, estimated, is_inside) in &aims {
            let now = share(costs, is_inside);
            // One that was not too high at first may rise or fall with the others, as far as its saving allows.
            let target =
                if target < estimated { now.clamp(measured.share[0], *target) } else { now.max(measured.share[0]) };
            let target = target.clamp(1e-4, 0.995);
            if (1e-9..1.0 - 1e-9).contains(&now) && (measured.share[0] > now || target < now) {
                let factor = target / now * (1.0 - now) / (1.0 - target);
                costs
                    .iter_mut()
                    .zip(is_inside)
                    .filter(|(_, is_inside)| **is_inside)
                    .for_each(|(cost, _)| cost.1 *= factor);
            }
        }
    }
}
