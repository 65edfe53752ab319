//! Foretells the coming variants, by running the search on guessed verdicts.

use clscope_model::Problem;

use crate::Job;
use crate::change::Variant;
use crate::journal::{Journal, Judge, Recorder, Trial, Verdict};
use crate::ratio::Ratio;
use crate::search::Search;
use crate::space::Space;

const WIN: f64 = 1.2;
const LOSS: f64 = 0.9;

struct Guesser {
    next_speedup: f64,
    variants: Vec<Variant>,
    most: usize,
}

impl Judge for Guesser {
    fn judge(&mut self, trial: Trial<'_>) -> Result<Verdict, Problem> {
        // A crash ends the search.
        if trial.is_final || self.variants.len() == self.most {
            return Ok(Verdict::Crashed);
        }
        self.variants.push(trial.variant.clone());
        let speedup = std::mem::replace(&mut self.next_speedup, LOSS);
        let ratio = Ratio { median: speedup, low: speedup, high: speedup, ..Ratio::EVEN };
        Ok(Verdict::Ran { error: 0.0, ratio, captures: Vec::new() })
    }
}

/// The variants that follow the next one, the likeliest first: up to `most` if all lose, and the first if that one wins.
pub fn variants_ahead(job: &Job, space: &Space<'_>, journal: &Journal, most: usize) -> Vec<Variant> {
    let following = |next_speedup, most: usize| {
        let (mut guesser, now) = (Guesser { next_speedup, variants: Vec::new(), most: most + 1 }, journal.last_end());
        let _ = Search::new(job, space, &mut Recorder::new(journal.clone(), &mut guesser, &|| now, &mut |_| {})).run();
        guesser.variants.into_iter().skip(1)
    };
    let mut after_losses = following(LOSS, most);
    after_losses.next().into_iter().chain(following(WIN, 1)).chain(after_losses).collect()
}
