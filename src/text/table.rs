//! A table that fits a narrow terminal by dropping optional columns, and then cutting text short.

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Row, presets};

use super::marked::{self, Cell};
use super::names::abbreviated;
use super::{safe, style};

/// Text columns keep this many cells before any other column is dropped for their sake.
const ENOUGH_FOR_TEXT: u16 = 22;
/// The same for a column of kernels' names.
const ENOUGH_FOR_NAMES: u16 = 32;
const GAP: u16 = 2;

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<(Style, Vec<Cell>)>,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub(super) title: &'static str,
    pub(super) is_number: bool,
    is_optional: bool,
    has_names: bool,
}

impl Column {
    /// The last optional column is the first to go.
    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }
}

impl Table {
    pub const fn text(title: &'static str) -> Column {
        Column { title, is_number: false, is_optional: false, has_names: false }
    }

    /// A column of kernels' names, which stay distinct when they are cut short. A table has at most one.
    pub const fn names(title: &'static str) -> Column {
        Column { has_names: true, ..Self::text(title) }
    }

    pub const fn number(title: &'static str) -> Column {
        Column { title, is_number: true, is_optional: false, has_names: false }
    }

    /// Columns in which every cell is empty are left out.
    pub fn new(columns: &[Column]) -> Self {
        let titles = columns.iter().map(|column| column.title.to_owned().into()).collect();
        let has_titles = columns.iter().any(|column| !column.title.is_empty());
        Self { columns: columns.to_vec(), rows: Vec::from_iter(has_titles.then_some((style::DIM, titles))) }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.styled_row(style::PLAIN, cells);
    }

    pub fn styled_row(&mut self, style: Style, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push((style, cells.into_iter().map(Into::into).collect()));
    }

    /// The footnotes to these columns.
    pub(super) fn footnotes(&self, columns: impl IntoIterator<Item = usize>) -> Vec<String> {
        let cells = |at: usize| self.rows.iter().map(move |(_, cells)| (&self.columns[at], &cells[at]));
        marked::footnotes(columns.into_iter().flat_map(cells))
    }

    /// The table's lines, and the footnotes to the columns that fit.
    pub(super) fn lines(&self, width: Option<usize>) -> (Vec<(Style, String)>, Vec<String>) {
        let body = &self.rows[usize::from(self.columns.iter().any(|column| !column.title.is_empty()))..];
        let mut kept: Vec<_> =
            (0..self.columns.len()).filter(|&at| body.iter().any(|(_, cells)| !cells[at].text.is_empty())).collect();
        let mut table = self.layout(&kept, None);
        if let Some(width) = width {
            while self.width_needed(&table, &kept) > width
                && let Some(last) = kept.iter().rposition(|&at| self.columns[at].is_optional)
            {
                kept.remove(last);
                table = self.layout(&kept, None);
            }
            let spare = width.checked_sub(self.width_needed(&table, &kept));
            table = self.layout(&kept, spare.map(|spare| spare + usize::from(ENOUGH_FOR_NAMES)));
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width.try_into().unwrap_or(u16::MAX));
        }
        let lines = self.rows.iter().zip(table.lines()).map(|((style, _), line)| (*style, line.trim_end().to_owned()));
        (lines.collect(), self.footnotes(kept))
    }

    fn width_needed(&self, table: &comfy_table::Table, kept: &[usize]) -> usize {
        let widths = table.column_max_content_widths().into_iter().zip(kept);
        let needed = widths.map(|(width, &at)| match self.columns[at] {
            Column { is_number: true, .. } => width,
            Column { has_names: true, .. } => width.min(ENOUGH_FOR_NAMES),
            _ => width.min(ENOUGH_FOR_TEXT),
        });
        needed.map(|width| usize::from(width + GAP)).sum()
    }

    /// `room` is what a column of names may take.
    fn layout(&self, kept: &[usize], room: Option<usize>) -> comfy_table::Table {
        let names = self.columns.iter().position(|column| column.has_names).zip(room).map(|(at, room)| {
            let names = Vec::from_iter(self.rows.iter().map(|(_, cells)| safe(&cells[at].text)));
            abbreviated(&Vec::from_iter(names.iter().map(|name| &**name)), room)
        });
        let mut table = comfy_table::Table::new();
        // No cell holds a newline, so with that as the only place to break, text is cut at the edge.
        table.load_style(presets::NOTHING).set_truncation_indicator("…").set_delimiter('\n');
        for (index, (_, cells)) in self.rows.iter().enumerate() {
            let mut row = Row::from(kept.iter().map(|&at| match &names {
                Some(names) if self.columns[at].has_names => names[index].as_str().into(),
                _ => safe(&cells[at].text),
            }));
            row.max_height(1);
            table.add_row(row);
        }
        for (column, &at) in table.column_iter_mut().zip(kept) {
            column.set_padding((GAP, 0));
            if self.columns[at].is_number {
                column.set_constraint(ColumnConstraint::ContentWidth).set_cell_alignment(CellAlignment::Right);
            } else if self.columns[at].has_names && names.is_some() {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        table
    }
}
