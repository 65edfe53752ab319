//! Shows a figure with how it was obtained, in a table's cell or in a sentence.

use clscope_model::{Basis, Marked};

use super::table::Column;
use super::units::{UNKNOWN, share};

/// A table's cell. An estimate is marked in its text. A sampled or unknown figure is explained under the table.
#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    basis: Option<Basis>,
    /// What a footnote calls the cell, if not by its column's title.
    name: Option<String>,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Cell {
    /// Names the cell for footnotes, in a column whose rows are different figures.
    pub fn named(self, name: String) -> Self {
        Self { name: Some(name), ..self }
    }

    /// `old → new`, or just the one if they read the same.
    pub fn transition(old: Self, new: Self) -> Self {
        let text = if old.text == new.text { new.text } else { format!("{} → {}", old.text, new.text) };
        Self { text, basis: [old.basis, new.basis].into_iter().flatten().find(is_explained_under_table), name: None }
    }
}

/// A row of cells, from any mixture of text and [`Cell`]s.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { [$($crate::text::marked::Cell::from($cell)),*] };
}
pub(super) use cells;

pub fn cell<T: Copy>(figure: &Marked<T>, show: impl FnOnce(T) -> String) -> Cell {
    let text = match (figure.unmarked().map(show), figure.basis()) {
        (None, _) => UNKNOWN.to_owned(),
        (Some(value), &Basis::Estimated { error }) => format!("~{value}{}", margin(error)),
        (Some(value), _) => value,
    };
    Cell { text, basis: Some(figure.basis().clone()), name: None }
}

/// An empty cell for an unknown figure, in a column where most rows have none.
pub fn cell_if_known<T: Copy>(figure: &Marked<T>, show: impl FnOnce(T) -> String) -> Cell {
    if figure.basis().is_known() { cell(figure, show) } else { Cell::default() }
}

/// The figure as part of a sentence.
pub fn phrase<T: Copy>(figure: &Marked<T>, show: impl FnOnce(T) -> String) -> String {
    let value = figure.unmarked().map(show).unwrap_or_default();
    match figure.basis() {
        Basis::Measured => value,
        Basis::Sampled => format!("{value} (sampled)"),
        Basis::Estimated { error } => format!("about {value}{}", margin(*error)),
        Basis::Unknown { reason } => format!("an unknown amount ({})", reason.trim_end_matches('.')),
    }
}

fn margin(error: Option<f64>) -> String {
    error.map(|error| format!(" ±{}", share(error))).unwrap_or_default()
}

fn is_explained_under_table(basis: &Basis) -> bool {
    matches!(basis, Basis::Sampled | Basis::Unknown { .. })
}

/// The lines under a table: which of its columns have sampled figures, and why any are unknown.
pub fn footnotes<'a>(cells: impl Iterator<Item = (&'a Column, &'a Cell)>) -> Vec<String> {
    let mut groups = Vec::<(&Basis, Vec<&str>)>::new();
    for (column, cell) in cells {
        let Some(basis) = cell.basis.as_ref().filter(|basis| is_explained_under_table(basis)) else { continue };
        let title = cell.name.as_deref().unwrap_or(column.title);
        match groups.iter_mut().find(|(known, _)| *known == basis) {
            Some((_, titles)) => titles.extend((!titles.contains(&title)).then_some(title)),
            None => groups.push((basis, vec![title])),
        }
    }
    let footnote = |(basis, titles): (&Basis, Vec<&str>)| match (basis, titles.join(", ")) {
        (Basis::Unknown { reason }, titles) if titles.is_empty() => reason.to_string(),
        (Basis::Unknown { reason }, titles) => format!("Unknown ({titles}): {reason}"),
        (_, titles) if titles.is_empty() => "Sampled.".to_owned(),
        (_, titles) => format!("Sampled: {titles}."),
    };
    groups.into_iter().map(footnote).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Table;
    use crate::text::units::time;

    #[test]
    fn every_basis_shows_in_a_table_and_in_a_sentence() {
        let bases = [Basis::Measured, Basis::Sampled, Basis::Estimated { error: Some(0.05) }, Basis::unknown("Lost.")];
        let figures = bases.map(|basis| basis.of(2000));
        assert_eq!(
            figures.each_ref().map(|figure| phrase(figure, time)),
            ["2.00 µs", "2.00 µs (sampled)", "about 2.00 µs ±5.0%", "an unknown amount (Lost)"]
        );
        let (columns, row) = (["a", "b", "c", "d"].map(Table::number), figures.map(|figure| cell(&figure, time)));
        assert_eq!(row.each_ref().map(|cell| &*cell.text), ["2.00 µs", "2.00 µs", "~2.00 µs ±5.0%", "-"]);
        assert_eq!(footnotes(columns.iter().zip(&row).cycle().take(8)), ["Sampled: b.", "Unknown (d): Lost."]);
    }
}
