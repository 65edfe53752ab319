//! A file for each table, in UTF-8, that a spreadsheet opens without running any of it.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use clscope_model::{Problem, Progress, Trace};
use csv::{QuoteStyle, Writer, WriterBuilder};

use super::{Cell, Sink, Table, rows};
use crate::Draft;

pub fn write(
    trace: &Trace,
    problems: &[Problem],
    files: &[(Table, PathBuf)],
    draft: &mut Draft,
    progress: Progress<'_>,
) -> io::Result<()> {
    let mut sheets = Sheets(Table::ALL.iter().map(|_| None).collect());
    for (table, path) in files {
        // Spreadsheets may also split at semicolons and tabs, and unquoted text could start a formula there.
        let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(draft.create(path)?);
        writer.write_record(table.columns().iter().map(|column| column.name))?;
        sheets.0[*table as usize] = Some(writer);
    }
    rows::write(trace, problems, &mut sheets, progress)?;
    sheets.0.iter_mut().flatten().try_for_each(Writer::flush)
}

/// The writer of each table that is wanted.
struct Sheets(Vec<Option<Writer<File>>>);

impl Sink for Sheets {
    fn wants(&self, table: Table) -> bool {
        self.0[table as usize].is_some()
    }

    fn row(&mut self, table: Table, cells: &[Cell<'_>]) -> io::Result<()> {
        let Some(writer) = &mut self.0[table as usize] else { return Ok(()) };
        for cell in cells {
            let field = match *cell {
                Cell::Null => "".into(),
                Cell::Integer(number) => number.to_string().into(),
                Cell::Real(number) => number.to_string().into(),
                Cell::Flag(flag) => if flag { "1" } else { "0" }.into(),
                Cell::Text(text) => inert(text),
            };
            writer.write_field(&*field)?;
        }
        Ok(writer.write_record(None::<&[u8]>)?)
    }
}

/// Puts an apostrophe before text that a spreadsheet would take for a formula. Text that starts with one gains
/// another, so that removing the first always gives the original.
fn inert(text: &str) -> Cow<'_, str> {
    let is_risky = text.starts_with(['\'', '\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_risky { format!("'{text}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_a_formula_is_marked() {
        let marked = ["=1+1", "  -x", "@a", "+b", "\tc", "'d'"];
        assert_eq!(marked.map(inert), marked.map(|text| format!("'{text}")));
        assert_eq!(["a = b", "", "{}"].map(inert), ["a = b", "", "{}"]);
    }
}
