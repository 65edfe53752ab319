//! The user's macros, and the sizes of a launch that depend on them.

use std::ops::Range;

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_preprocess::{defined_by, evaluate};
use clscope_replay::Launch;
use serde::{Deserialize, Serialize};

use crate::Define;
use crate::source::Source;

/// A macro as the program has it.
pub struct Macro<'a> {
    pub define: &'a Define,
    /// `None` if the program leaves it undefined.
    pub original: Option<String>,
    /// Where its value is in the source, unless that comes from the build options.
    pub bytes: Option<Range<usize>>,
}

/// What happens to one dimension of a launch when a macro's value is multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scaling {
    /// The groups grow, as with a tile's size.
    Local,
    None,
    /// There are fewer work-items, as with the work that each one does.
    Global,
    /// There are fewer work-items in each of the same groups.
    BothShrink,
    /// There are more in each of the same groups.
    BothGrow,
}

impl Scaling {
    /// The powers of the macro's factor by which the global and the local size change.
    fn powers(self) -> [i32; 2] {
        match self {
            Self::Local => [0, 1],
            Self::None => [0, 0],
            Self::Global => [-1, 0],
            Self::BothShrink => [-1, -1],
            Self::BothGrow => [1, 1],
        }
    }

    pub fn changes_local(self) -> bool {
        self.powers()[1] != 0
    }
}

impl<'a> Macro<'a> {
    pub fn find(define: &'a Define, source: &Source<'_>, options: &str, is_in_headers: bool) -> Result<Self, Problem> {
        let (name, bytes) = (&define.name, source.value_of_macro(&define.name));
        if bytes.is_none() && !is_in_headers && !source.mentions(name) {
            let message = format!("The kernel's source does not use the macro {name}.");
            return Err(Problem::error(
                Code::BadChange,
                message,
                "Check its spelling. `clscope builds` shows the source.",
            ));
        }
        let original = bytes.clone().map(|bytes| source.text[bytes].to_owned()).or_else(|| defined_by(options, name));
        Ok(Self { define, original, bytes })
    }

    /// How many times the original this value is, if both are positive numbers.
    pub fn factor(&self, value: &str) -> Option<f64> {
        Some(number(value)? as f64 / number(self.original.as_ref()?)? as f64)
    }

    /// The ways in which a launch may depend on this macro, for one of its values. Those with fewer groups come first,
    /// since a launch with too many may write outside its buffers and still look right.
    pub fn scalings(&self, value: &str, launch: &Launch) -> Vec<Vec<Scaling>> {
        let (Some(factor), Some(original)) = (self.factor(value), self.original.as_deref().and_then(number)) else {
            return vec![Vec::new()];
        };
        let mut all = vec![Vec::new()];
        for (dimension, &global) in launch.global.iter().enumerate() {
            let local = launch.local.as_ref().map(|local| local[dimension]);
            let ways = [
                (Scaling::Local, local == Some(original)),
                (Scaling::None, true),
                (Scaling::Global, global > 1),
                (Scaling::BothShrink, local > Some(1)),
                (Scaling::BothGrow, local == Some(original)),
            ];
            let ways = Vec::from_iter(ways.into_iter().filter_map(|(way, is_possible)| is_possible.then_some(way)));
            all = all.iter().flat_map(|known| ways.iter().map(move |&way| [&known[..], &[way]].concat())).collect();
        }
        let rank = |ways: &Vec<Scaling>| {
            let total =
                |side: usize| ways.iter().map(|way| way.powers()[side]).sum::<i32>() * factor.ln().signum() as i32;
            let is_tile = ways.iter().all(|way| matches!(way, Scaling::Local | Scaling::None));
            (total(0) - total(1), !is_tile, total(0), ways.clone())
        };
        all.retain(|ways| scaled(launch, [(factor, &ways[..])]).is_some());
        all.sort_by_key(rank);
        all
    }
}

fn number(text: &str) -> Option<u64> {
    evaluate(text, &|_| None)?.try_into().ok().filter(|&number| number > 0)
}

/// A launch after macros have changed by these factors. `None` unless it has whole groups of whole work-items.
pub fn scaled<'a>(launch: &Launch, changes: impl IntoIterator<Item = (f64, &'a [Scaling])>) -> Option<Launch> {
    let mut factors = vec![[1.0; 2]; launch.global.len()];
    for (factor, ways) in changes {
        for (own, way) in factors.iter_mut().zip(ways) {
            *own = [0, 1].map(|side| own[side] * factor.powi(way.powers()[side]));
        }
    }
    let resized = |sizes: &[u64], side: usize| -> Option<Vec<u64>> {
        let sizes = sizes.iter().zip(&factors).map(|(&size, factors)| size as f64 * factors[side]);
        sizes.map(|size| (size >= 0.5 && (size - size.round()).abs() < 1e-4).then_some(size.round() as u64)).collect()
    };
    let (global, local) =
        (resized(&launch.global, 0)?, launch.local.as_ref().map_or(Some(None), |local| resized(local, 1).map(Some))?);
    let is_as_before = global == launch.global && local == launch.local;
    let is_whole = global.iter().zip(local.iter().flatten()).all(|(global, local)| global.is_multiple_of(*local));
    (is_whole || is_as_before).then(|| Launch { global, local, settings: launch.settings.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tiles_groups_are_tried_first_and_more_work_items_last() {
        let define = Define { name: "T".into(), values: Vec::new() };
        let tile = Macro { define: &define, original: Some("16".into()), bytes: None };
        let launch = Launch { global: vec![64, 64], local: Some(vec![16, 16]), settings: Vec::new() };
        let ways = tile.scalings("32", &launch);
        assert_eq!((&ways[0][..], &ways[ways.len() - 1][..]), (&[Scaling::Local; 2][..], &[Scaling::BothGrow; 2][..]));
        assert_eq!(scaled(&launch, [(2.0, &ways[0][..])]).unwrap().local, Some(vec![32, 32]));
        assert_eq!(scaled(&launch, [(1.5, &ways[0][..])]), None);
    }
}
