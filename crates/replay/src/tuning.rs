//! Tries work-group sizes, and keeps those that give the same output.

use std::cmp::Reverse;

use clscope_model::Problem;
use serde::{Deserialize, Serialize};

use crate::{Effort, Launch, Reference, Rigour, TrialError, Variant, keeps_groups, legal_sizes};

/// The most sizes that are tried. CPU runtimes compile the kernel anew for each.
const MOST_TRIED: usize = 48;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    /// How many sizes divide the global size and suit the device.
    pub legal: usize,
    pub tried: Vec<Tried>,
    /// The fastest size whose output does not differ. Unless another is clearly faster, that is the program's own, or
    /// `None` if it leaves the choice to the driver.
    pub best: Option<Vec<u64>>,
    /// Whether the global size follows the local one, so that there are always as many groups. `None` until that is known.
    pub keeps_groups: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    pub local: Vec<u64>,
    pub median_ns: Option<u64>,
    pub output_matches: Option<bool>,
    /// Why this size has no time.
    pub failure: Option<String>,
}

impl Tuning {
    /// Tries the sizes that remain, and returns the best launch. A size may take the process down, so `tell` is first
    /// given it as failed.
    pub(crate) fn proceed(
        &mut self,
        variant: Variant<'_>,
        reference: &mut Reference<'_>,
        tell: &mut dyn FnMut(&Self),
    ) -> Result<Launch, Problem> {
        let (own, required) = (variant.launch, variant.kernel.required_size(variant.launch.global.len()));
        let mut screen =
            |launch: &Launch| match reference.evaluate(Variant { launch, rigour: Rigour::Screening, ..variant }) {
                Ok(trial) => Ok(Some(trial)),
                Err(TrialError::SizeRefused(_)) => Ok(None),
                Err(TrialError::Failed(problem)) => Err(problem),
            };
        if self.keeps_groups.is_none() {
            self.keeps_groups = Some(false);
            tell(self);
            let matches =
                |launch| Ok::<_, Problem>(screen(&launch)?.is_some_and(|trial| trial.output_matches == Some(true)));
            self.keeps_groups = Some(required.is_none() && keeps_groups(own, matches)?);
        }
        let keeps_groups = self.keeps_groups == Some(true);
        let legal = required.map_or_else(|| legal_sizes(own, keeps_groups, variant.buffers.device), |size| vec![size]);
        self.legal = legal.len();
        for local in likeliest(legal).into_iter().skip(self.tried.len()) {
            let untimed = |failure: &str| Tried {
                local: local.clone(),
                median_ns: None,
                output_matches: None,
                failure: Some(failure.into()),
            };
            self.tried.push(untimed("crashed or hung"));
            tell(self);
            self.tried.pop();
            self.tried.push(match screen(&own.regrouped(&local, keeps_groups))? {
                Some(trial) => Tried {
                    local,
                    median_ns: Some(trial.timing.median_ns),
                    output_matches: trial.output_matches,
                    failure: None,
                },
                None => untimed("refused by the driver"),
            });
        }
        let sound = self.tried.iter().filter(|tried| tried.median_ns.is_some() && tried.output_matches != Some(false));
        let fastest = sound.min_by_key(|tried| tried.median_ns).map(|tried| own.regrouped(&tried.local, keeps_groups));
        let best = match fastest.filter(|fastest| fastest != own) {
            Some(fastest) if beats(&fastest, variant, reference)? => fastest,
            _ => own.clone(),
        };
        self.best.clone_from(&best.local);
        Ok(best)
    }
}

/// Whether a launch is clearly faster than the variant's own. The least of many noisy times is usually too low.
fn beats(launch: &Launch, variant: Variant<'_>, reference: &mut Reference<'_>) -> Result<bool, Problem> {
    let own = reference.evaluate(Variant { rigour: Rigour::Screening, ..variant });
    if !own.is_ok_and(|trial| trial.output_matches != Some(false)) {
        return Ok(true);
    }
    let [own, other] =
        [variant.launch, launch].map(|launch| Variant { launch, ..variant }.runner(reference.replayable));
    let [own, other] = Effort::default().time(|| Ok([own.time()?, other.time()?]))?;
    Ok(other.p75_ns < own.p25_ns)
}

/// The sizes most worth trying: whole waves first, then sizes near 256, and wide before tall.
fn likeliest(mut sizes: Vec<Vec<u64>>) -> Vec<Vec<u64>> {
    sizes.sort_by_key(|size| {
        let items: u64 = size.iter().product();
        (!items.is_multiple_of(32), items.ilog2().abs_diff(8), Reverse(size.clone()))
    });
    sizes.truncate(MOST_TRIED);
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_waves_near_256_come_first() {
        assert_eq!(likeliest(Vec::from_iter((0..11).map(|power| vec![1 << power])))[..3], [[256], [512], [128]]);
    }
}
