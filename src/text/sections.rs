//! Tables with a heading, cut to their first rows.

use super::marked::Cell;
use super::table::Column;
use super::{Page, Table, style};

pub struct Sections<'a> {
    pub page: &'a mut Page,
    pub top: usize,
}

impl Sections<'_> {
    pub fn section<R, C: Into<Cell>, const N: usize>(
        &mut self,
        title: &str,
        columns: [Column; N],
        rows: &[R],
        cells: impl Fn(&R) -> [C; N],
    ) {
        if rows.is_empty() {
            return;
        }
        let mut table = Table::new(&columns);
        rows.iter().take(self.top).for_each(|row| table.row(cells(row)));
        more(self.page.heading(title).table(&table), rows.len().saturating_sub(self.top));
    }
}

pub fn more(page: &mut Page, left_out: usize) {
    if left_out > 0 {
        page.styled(style::DIM, &format!("  and {left_out} more, which --all shows"));
    }
}
