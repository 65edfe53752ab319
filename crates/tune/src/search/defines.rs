//! Tunes the user's macros, by the moves that take fewest trials first: steps in one macro, then trades between two, since
//! sizes have a best product and a best shape. Then come all values of each, steps in pairs, and leaps, since a compiler may
//! unroll or vectorise only far from the program's own values.

use super::{Attempt, Search};
use crate::change::{Change, Variant};
use crate::defines::Scaling;
use crate::journal::Stop;

/// How many of a macro's values are used to find how the launch depends on it.
const VALUES_PROBED: usize = 2;
/// A value that is this much slower than the best ends the search in its direction.
const FAR_SLOWER: f64 = 0.7;
/// A trade that is this near the best is followed further.
const AS_FAST: f64 = 0.97;
const MOST_LEAPS: u32 = 10_000;
/// So many leaps for each combination reach them all.
const LEAPS_FOR_EACH: u32 = 24;

impl Search<'_, '_> {
    pub(super) fn tune_defines(&mut self) -> Result<(), Stop> {
        let count = self.space.macros.len();
        let scalings = (0..count).map(|define| self.find_scaling(define)).collect::<Result<Vec<_>, _>>()?;
        self.is_local_tied |= scalings.iter().flatten().any(|way| way.changes_local());
        let mut leaps = spread(Vec::from_iter(self.space.macros.iter().map(|it| it.define.values.len())));
        loop {
            let before = self.best.clone();
            for define in 0..count {
                self.climb(define, &scalings)?;
            }
            for pair in pairs(count) {
                self.trade(pair, &scalings)?;
            }
            if self.best != before {
                continue;
            }
            for define in 0..count {
                self.sweep(define, &scalings)?;
            }
            if self.best == before && !self.step_pairs(&scalings)? && !self.leap(&mut leaps, &scalings)? {
                return Ok(());
            }
        }
    }

    /// The first way that gives the right output. The user's formulas leave nothing to find.
    fn find_scaling(&mut self, define: usize) -> Result<Vec<Scaling>, Stop> {
        let (found, formulas) = (&self.space.macros[define], &self.job.formulas);
        let mut values =
            Vec::from_iter(found.define.values.iter().filter_map(|value| Some((found.factor(value)?, value))));
        values.retain(|&(factor, _)| {
            factor != 1.0 && formulas.global.is_none() && formulas.local.is_none() && !self.space.is_blind
        });
        values.sort_by_key(|&(factor, _)| (factor < 1.0, (factor.ln().abs() * 1e3) as u64));
        // If the greater values do not run, a smaller one may.
        let smaller = values.iter().skip(VALUES_PROBED).find(|(factor, _)| *factor < 1.0);
        for &(_, value) in values.iter().take(VALUES_PROBED).chain(smaller) {
            for scaling in found.scalings(value, &self.space.own_launch()) {
                let change = Change::Define { define, value: value.clone(), scaling: scaling.clone() };
                if self.is_right(&Variant::default().with(&[change]))? {
                    return Ok(scaling);
                }
            }
        }
        Ok(Vec::new())
    }

    /// A macro's values that lie above its best one, or below, the nearest first.
    fn values_beyond(&self, define: usize, is_upward: bool) -> Vec<String> {
        let (found, own) = (&self.space.macros[define], self.space.value_of(define, &self.best));
        let mut values = found.define.values.clone();
        values.extend(found.original.clone().filter(|original| !values.contains(original)));
        values.sort_by_key(|value| number(value));
        let place = values.iter().position(|value| Some(value) == own);
        match is_upward {
            true => values.split_off(place.map_or(0, |place| place + 1)),
            false => values.into_iter().take(place.unwrap_or(0)).rev().collect(),
        }
    }

    fn with_value(&self, variant: &Variant, define: usize, value: String, scalings: &[Vec<Scaling>]) -> Variant {
        let is_original = self.space.macros[define].original.as_ref() == Some(&value);
        let change = Change::Define { define, value, scaling: scalings[define].clone() };
        if is_original { variant.without(|old| change.excludes(old)) } else { variant.with(&[change]) }
    }

    /// Steps a macro up, or else down, for as long as that wins.
    fn climb(&mut self, define: usize, scalings: &[Vec<Scaling>]) -> Result<(), Stop> {
        for is_upward in [true, false] {
            let before = self.best.clone();
            for value in self.values_beyond(define, is_upward) {
                if self.attempt(self.with_value(&self.best, define, value, scalings))? != Attempt::Won {
                    break;
                }
            }
            if self.best != before {
                break;
            }
        }
        Ok(())
    }

    /// Raises one macro and lowers the other, keeping their product, for as long as that does not clearly lose.
    fn trade(&mut self, [one, other]: [usize; 2], scalings: &[Vec<Scaling>]) -> Result<(), Stop> {
        for [raised, lowered] in [[one, other], [other, one]] {
            let before = self.best.clone();
            let own = [raised, lowered].map(|define| self.space.value_of(define, &before).and_then(|it| number(it)));
            let Some(product) = own[0].zip(own[1]).and_then(|(a, b)| a.checked_mul(b)) else { return Ok(()) };
            for [high, low] in
                with_product(self.values_beyond(raised, true), &self.values_beyond(lowered, false), product)
            {
                let variant =
                    self.with_value(&self.with_value(&before, raised, high, scalings), lowered, low, scalings);
                if !matches!(self.attempt(variant)?, Attempt::Won | Attempt::Lost(AS_FAST..)) {
                    break;
                }
            }
            if self.best != before {
                break;
            }
        }
        Ok(())
    }

    fn sweep(&mut self, define: usize, scalings: &[Vec<Scaling>]) -> Result<(), Stop> {
        for values in [true, false].map(|is_upward| self.values_beyond(define, is_upward)) {
            let are_ordered =
                values.len() > 2 && values.iter().all(|value| self.space.macros[define].factor(value).is_some());
            for value in values {
                let attempt = self.attempt(self.with_value(&self.best, define, value, scalings))?;
                if are_ordered && matches!(attempt, Attempt::Lost(..FAR_SLOWER)) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether a step in two macros at once has won.
    fn step_pairs(&mut self, scalings: &[Vec<Scaling>]) -> Result<bool, Stop> {
        for directions in [[true, false], [false, true], [true, true], [false, false]] {
            for pair in pairs(scalings.len()) {
                let stepped =
                    pair.iter().zip(directions).try_fold(self.best.clone(), |variant, (&define, is_upward)| {
                        Some(self.with_value(
                            &variant,
                            define,
                            self.values_beyond(define, is_upward).into_iter().next()?,
                            scalings,
                        ))
                    });
                if stepped.map(|variant| self.attempt(variant)).transpose()? == Some(Attempt::Won) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Tries combinations until one wins, and returns whether one has.
    fn leap(&mut self, leaps: &mut impl Iterator<Item = Vec<usize>>, scalings: &[Vec<Scaling>]) -> Result<bool, Stop> {
        while let Some(places) = leaps.next().filter(|_| self.has_time()) {
            let variant = places.into_iter().enumerate().fold(self.best.clone(), |variant, (define, place)| {
                self.with_value(&variant, define, self.space.macros[define].define.values[place].clone(), scalings)
            });
            if self.attempt(variant)? == Attempt::Won {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn number(value: &str) -> Option<i128> {
    clscope_preprocess::evaluate(value, &|_| None)
}

fn pairs(count: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| [a, b]))
}

/// Each of the first values that has this product with one of the second.
fn with_product(first: Vec<String>, second: &[String], product: i128) -> Vec<[String; 2]> {
    let partnered = |value: String| {
        let factor = number(&value)?;
        let partner = second.iter().find(|it| number(it).and_then(|it| it.checked_mul(factor)) == Some(product))?;
        Some([value, partner.clone()])
    };
    first.into_iter().filter_map(partnered).collect()
}

/// Combinations of a place in each of some lists of these lengths, in an order that covers them evenly: each list steps by
/// its own power of the generalised golden ratio. Combinations may repeat.
fn spread(lengths: Vec<usize>) -> impl Iterator<Item = Vec<usize>> {
    let ratio = (0..32).fold(2.0_f64, |ratio, _| (1.0 + ratio).powf(1.0 / (lengths.len() + 1) as f64));
    let leaps = lengths.iter().fold(LEAPS_FOR_EACH, |leaps, &length| leaps.saturating_mul(length as u32));
    (1..=leaps.min(MOST_LEAPS)).map(move |step| {
        let place = |(&length, power): (&usize, i32)| {
            ((0.5 + f64::from(step) / ratio.powi(power)).fract() * length as f64) as usize
        };
        lengths.iter().zip(1..).map(place).collect()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_trade_passes_over_values_that_have_no_partner() {
        let [across, down] = [["32", "48", "wide", "64"], ["8", "(2*2)", "2", "1"]].map(|all| all.map(str::to_owned));
        assert_eq!(with_product(across.to_vec(), &down, 256), [["32", "8"], ["64", "(2*2)"]]);
    }

    #[test]
    fn leaps_soon_reach_every_pair_of_values_and_in_the_end_every_combination() {
        let early = Vec::from_iter(spread(vec![8, 6, 3, 3]).take(40));
        assert_eq!(BTreeSet::from_iter(early.iter().map(|places| (places[2], places[3]))).len(), 9);
        assert_eq!(BTreeSet::from_iter(spread(vec![8, 6, 3, 3])).len(), 432);
    }
}
