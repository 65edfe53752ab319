//! Fits the estimated costs to the measured savings.
//!
//! A part costs at least what it saves. It may cost more, since other work can hide under it and then take its place.

use serde::{Deserialize, Serialize};

use crate::profile::{Frame, SavingKind};

/// The part of an estimate's excess over a saving that is put down to hidden work, and so is kept.
pub const HIDDEN: f64 = 0.4;
/// The same, for an estimate from machine code, which is less often too high.
pub const HIDDEN_IN_MACHINE_CODE: f64 = 0.7;
/// Each fit disturbs the others, less and less.
const SWEEPS: usize = 20;

/// A cost, with the lines that lead to it, innermost first.
pub type Stacked = (Vec<Frame>, f64);

#[derive(Clone, Debug, Serialize, Deserialize)]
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
    fn target(&self, estimated: f64, hidden: f64) -> f64 {
        // Only a loop or a function is all that its lines hold.
        let is_whole = self.kind == SavingKind::Loop || self.has_callee;
        let [least, most] = self.share;
        if is_whole && estimated > most { most + hidden * (estimated - most) } else { estimated.max(least) }
    }
}

/// What to multiply some accesses' waits by, given their estimated share and what they were measured to save if cached.
pub fn factor_for_waits(now: f64, [least, most]: [f64; 2]) -> f64 {
    factor_from(now, if now > most { most + HIDDEN * (now - most) } else { now.max(least) })
}

/// What some costs must be multiplied by, for their share to go from one value to another.
fn factor_from(now: f64, target: f64) -> f64 {
    let target = target.clamp(1e-4, 0.995);
    if (1e-9..1.0 - 1e-9).contains(&now) { target / now * (1.0 - now) / (1.0 - target) } else { 1.0 }
}

pub fn fit(costs: &mut [Stacked], measured: &[Measured], hidden: f64) {
    let share = |costs: &[Stacked], is_inside: &[bool]| {
        let inside: f64 =
            costs.iter().zip(is_inside).filter(|(_, is_inside)| **is_inside).map(|(cost, _)| cost.1).sum();
        inside / costs.iter().map(|(_, ns)| ns).sum::<f64>()
    };
    let aims = Vec::from_iter(measured.iter().map(|measured| {
        let is_inside = Vec::from_iter(costs.iter().map(|(stack, _)| measured.holds(stack)));
        let estimated = share(costs, &is_inside);
        (measured, measured.target(estimated, hidden), estimated, is_inside)
    }));
    for _ in 0..SWEEPS {
        for (measured, target, estimated, is_inside) in &aims {
            let now = share(costs, is_inside);
            // One that was not too high at first may rise with the others' fits.
            let most = if target < estimated { *target } else { 1.0 };
            if !(measured.share[0]..=most).contains(&now) {
                let factor = factor_from(now, now.min(most).max(measured.share[0]));
                let inside = costs.iter_mut().zip(is_inside).filter(|(_, is_inside)| **is_inside);
                inside.for_each(|(cost, _)| cost.1 *= factor);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_costs_at_least_its_saving_and_not_much_more() {
        let frame = |line| Frame { file: 0, line };
        let saving = |line, share| Measured {
            kind: SavingKind::Loop,
            first: frame(line),
            last: frame(line),
            has_callee: false,
            share,
        };
        let shares = |measured: &[Measured]| {
            // The second line's cost is in a function that it calls.
            let mut costs = [(vec![frame(1)], 10.0), (vec![frame(9), frame(2)], 80.0), (vec![frame(3)], 10.0)];
            fit(&mut costs, measured, HIDDEN);
            let total: f64 = costs.iter().map(|(_, ns)| ns).sum();
            costs.map(|(_, ns)| (100.0 * ns / total).round())
        };
        assert_eq!(shares(&[saving(1, [0.55, 0.55])]), [55.0, 40.0, 5.0]);
        assert_eq!(shares(&[saving(2, [0.3, 0.3])]), [25.0, 50.0, 25.0]);
        assert_eq!(shares(&[saving(1, [0.0, 0.9]), saving(2, [0.3, 0.9])]), [10.0, 80.0, 10.0]);
    }
}
