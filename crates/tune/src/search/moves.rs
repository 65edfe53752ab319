//! The changes of clscope's own, the most promising first.

use clscope_model::profile::SavingKind;

use super::{Attempt, Search};
use crate::change::Change;
use crate::journal::Stop;
use crate::source::{Edit, EditKind};

/// One change can make room for another, so all are tried again after a win.
const MOST_PASSES: usize = 3;
const LOOPS_TRIED: usize = 3;
/// A part whose measured saving is less cannot give a gain that would be kept.
const LEAST_SAVING: f64 = 0.02;

enum Move {
    /// Edits that are tried together, and one by one if together they are wrong.
    Edits(Vec<usize>),
    /// What tells the compiler more often pays only in combination.
    Knowledge,
    Unroll(usize),
    Option(usize),
    GroupSizes,
}

impl Search<'_, '_> {
    pub(super) fn make_moves(&mut self) -> Result<(), Stop> {
        let moves = self.moves();
        for _ in 0..MOST_PASSES {
            let speedup = self.outcome.speedup;
            moves.iter().try_for_each(|it| self.make(it))?;
            if self.outcome.speedup < speedup * 1.1 {
                break;
            }
        }
        Ok(())
    }

    fn edits_of(&self, kinds: &[EditKind]) -> Vec<usize> {
        let is_wanted =
            |edit: &Edit| kinds.contains(&edit.kind) && self.saving_of(edit).is_none_or(|share| share >= LEAST_SAVING);
        (0..self.space.edits.len()).filter(|&edit| is_wanted(&self.space.edits[edit])).collect()
    }

    /// What `--lines` has measured for the part that an edit concerns.
    fn saving_of(&self, edit: &Edit) -> Option<f64> {
        let fitting = self.job.hints.iter().filter(|hint| match (edit.kind, hint.what) {
            (EditKind::Power | EditKind::Native, SavingKind::Call) => {
                hint.text.starts_with(&edit.subject) && edit.lines.iter().any(|it| hint.lines.contains(it))
            }
            (EditKind::Unroll, SavingKind::Loop) => edit.lines.first() == Some(hint.lines.start()),
            _ => false,
        });
        fitting.map(|hint| hint.share).reduce(|a, b| a + b)
    }

    fn moves(&self) -> Vec<Move> {
        let saving =
            |edits: &[usize]| edits.iter().filter_map(|&edit| self.saving_of(&self.space.edits[edit])).sum::<f64>();
        // Without a tolerance, what changes the rounding seldom stands, and is tried last.
        let rounding = if self.job.tolerance > 0.0 { 0.4 } else { 0.04 };
        let mut moves = vec![(0.36, Move::Knowledge), (0.35, Move::GroupSizes)];
        for (kind, promise) in
            [(EditKind::Swap, 2.0), (EditKind::Power, 0.5), (EditKind::Floats, 0.45), (EditKind::Native, rounding)]
        {
            let edits = self.edits_of(&[kind]);
            moves.push((saving(&edits).max(promise), Move::Edits(edits)));
        }
        let mut loops = self.edits_of(&[EditKind::Unroll]);
        loops.sort_by(|&a, &b| saving(&[b]).total_cmp(&saving(&[a])));
        moves.extend(loops.into_iter().take(LOOPS_TRIED).map(|edit| (0.1 + saving(&[edit]) / 5.0, Move::Unroll(edit))));
        for (index, option) in self.space.options.iter().enumerate() {
            let promise = match (option.forms, option.changes_rounding) {
                ([""], _) => 3.0,
                (_, true) => rounding * 0.75,
                _ => 0.05,
            };
            moves.push((promise, Move::Option(index)));
        }
        moves.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        moves.into_iter().map(|(_, it)| it).collect()
    }

    fn make(&mut self, wanted: &Move) -> Result<(), Stop> {
        let first_forms = |edits: &[usize]| Vec::from_iter(edits.iter().map(|&edit| Change::Edit { edit, form: 0 }));
        match wanted {
            Move::Edits(edits) => {
                self.add_together_or_apart(first_forms(edits).into_iter().map(|it| vec![it]).collect())
            }
            Move::Knowledge => {
                let mut groups = Vec::from(
                    [EditKind::Qualifiers, EditKind::Constant].map(|kind| first_forms(&self.edits_of(&[kind]))),
                );
                groups.extend(
                    self.space.allows(&self.best.with(&[Change::RequiredSize])).then(|| vec![Change::RequiredSize]),
                );
                self.add_together_or_apart(groups)
            }
            &Move::Unroll(edit) => {
                self.add_any((0..self.space.edits[edit].forms.len()).map(|form| Change::Edit { edit, form }))
            }
            &Move::Option(option) => {
                self.add_any((0..self.space.options[option].forms.len()).map(|form| Change::Option { option, form }))
            }
            Move::GroupSizes => self.tune_group_size(),
        }
    }

    fn add_together_or_apart(&mut self, groups: Vec<Vec<Change>>) -> Result<(), Stop> {
        match self.add(&groups.concat())? {
            Attempt::Wrong | Attempt::Lost(..0.95) => groups.iter().try_for_each(|group| self.add(group).map(drop)),
            _ => Ok(()),
        }
    }

    fn add_any(&mut self, mut forms: impl Iterator<Item = Change>) -> Result<(), Stop> {
        forms.try_for_each(|form| self.add(&[form]).map(drop))
    }
}
