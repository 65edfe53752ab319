//! The counter `.csv` and the `.occupancy` file: comments, a row of names, and rows of cells.

pub mod counters;
mod numbers;
pub mod occupancy;

use std::rc::Rc;

use clscope_model::clipped;
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use numbers::{Mark, Unclear};
use rustc_hash::FxHashMap;

use crate::error::{BadLine, Faults};
use crate::header::{Header, LONGEST_NAME};
use crate::lines::{self, Line, SEPARATORS};

const MOST_COLUMNS: usize = 1024;

/// How to recognise one kind of table by its row of names.
pub struct Kind {
    /// The columns' names, as [`key`] gives them. The table has the first, and at least one of the rest.
    pub columns: &'static [&'static str],
}

/// A column's name without its case, spaces and punctuation, which differ between versions.
fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

#[derive(Clone)]
pub struct Columns {
    pub names: Vec<String>,
    positions: FxHashMap<String, usize>,
    separator: char,
}

struct Splitter {
    reader: Reader,
    separator: char,
    cell: Vec<u8>,
}

impl Splitter {
    fn new(separator: char) -> Self {
        Self { reader: ReaderBuilder::new().delimiter(separator as u8).build(), separator, cell: Vec::new() }
    }

    /// A line's cells, trimmed, and without the empty ones at the end. Each line is read alone, so a stray quote costs
    /// only its own.
    fn cells(&mut self, line: &str) -> Vec<String> {
        let (mut rest, mut cells, mut length) = (line.as_bytes(), Vec::<String>::new(), 0);
        self.reader.reset();
        self.cell.resize(self.cell.len().max(line.len() + 1), 0);
        let mut in_braces = false;
        while cells.len() <= MOST_COLUMNS {
            let (result, read, written) = self.reader.read_field(rest, &mut self.cell[length..]);
            (rest, length) = (&rest[read..], length + written);
            match result {
                ReadFieldResult::InputEmpty => continue,
                ReadFieldResult::End | ReadFieldResult::OutputFull => break,
                ReadFieldResult::Field { .. } => {}
            }
            let cell = String::from_utf8_lossy(&self.cell[..std::mem::take(&mut length)]);
            let cell = cell.trim().trim_matches('"').trim();
            // The oldest files have semicolons in their sizes, and no quotes.
            match cells.last_mut().filter(|_| in_braces) {
                Some(size) => size.extend([" ", cell]),
                None => cells.push(cell.to_owned()),
            }
            in_braces = (in_braces || cell.starts_with('{')) && !cell.ends_with('}');
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        cells
    }
}

impl Kind {
    /// The table's columns, if this line is the row of names.
    pub fn columns_in(&self, line: &str) -> Option<Columns> {
        let words = key(line);
        let could_be = words.contains(self.columns[0]) && self.columns[1..].iter().any(|name| words.contains(name));
        // `-s` allows any separator, and that is the first punctuation.
        let chosen = line.chars().find(|&c| c.is_ascii_punctuation() && c != '"');
        could_be.then_some(())?;
        SEPARATORS.into_iter().chain(chosen).find_map(|separator| {
            let is_name = |name: &str| self.columns.contains(&&*key(name));
            line.split(separator).filter(|name| is_name(name)).nth(1)?;
            let names =
                Vec::from_iter(Splitter::new(separator).cells(line).iter().map(|name| clipped(name, LONGEST_NAME)));
            let positions: FxHashMap<_, _> = names.iter().enumerate().rev().map(|(at, name)| (key(name), at)).collect();
            positions.contains_key(self.columns[0]).then_some(Columns { names, positions, separator })
        })
    }
}

pub struct Row<'a> {
    pub line: usize,
    text: &'a str,
    pub columns: &'a Rc<Columns>,
    pub cells: Vec<String>,
    /// The row is the file's last, with no newline after it.
    pub is_open: bool,
    decimal_mark: Option<Mark>,
}

/// Shows `each` the rows, whatever lies before and between them. The names may come again, and differ.
pub fn read(
    text: &str,
    kind: &Kind,
    faults: &mut Faults,
    mut each: impl FnMut(Row<'_>, &Header, &mut Faults) -> Result<(), BadLine>,
) -> Result<Header, BadLine> {
    let (mut marks, mut is_plain) = (numbers::Marks::default(), true);
    scan(text, kind, |row, _| {
        row.cells.iter().for_each(|cell| marks.note(cell));
        is_plain &= row.columns.separator == ',';
        Ok(())
    })?;
    let decimal_mark = marks.only(is_plain);
    scan(text, kind, |mut row, header| {
        if row.is_open && row.text.split(row.columns.separator).count() < row.columns.names.len() {
            faults.cut(format!("line {}: the row stops after {} of its cells", row.line, row.cells.len()));
            row.cells.pop_if(|_| !row.text.trim_end().ends_with(row.columns.separator));
        } else if row.text.matches('"').count() % 2 == 1 {
            faults.skip(row.line, "a quote is left open");
            return Ok(());
        }
        each(Row { decimal_mark, ..row }, header, faults)
    })
}

fn scan(
    text: &str,
    kind: &Kind,
    mut each: impl FnMut(Row<'_>, &Header) -> Result<(), BadLine>,
) -> Result<Header, BadLine> {
    let (mut header, mut current) = (Header::default(), None::<(Rc<Columns>, Splitter)>);
    for line @ Line { number, is_open, .. } in lines::of(text) {
        let bad = |cause| Err(BadLine { line: number, cause });
        if line.text.trim_start_matches(|c: char| c == '"' || c == ' ' || SEPARATORS.contains(&c)).starts_with('#') {
            header.add(line.whole().trim_start_matches(['#', ' ']));
        } else if let Some(columns) = kind.columns_in(line.text) {
            if columns.names.len() > MOST_COLUMNS {
                return bad(format!("there are more columns than the limit of {MOST_COLUMNS}"));
            }
            let splitter =
                current.take().map(|(_, splitter)| splitter).filter(|old| old.separator == columns.separator);
            let splitter = splitter.unwrap_or_else(|| Splitter::new(columns.separator));
            current = Some((Rc::new(columns), splitter));
        } else if let Some((columns, splitter)) = &mut current {
            let cells = splitter.cells(line.text);
            if cells.len() > columns.names.len() {
                return bad(format!(
                    "the row has {} cells, under {} names. If a number or a name holds {:?}, put it in quotes",
                    cells.len(),
                    columns.names.len(),
                    columns.separator
                ));
            }
            each(Row { line: number, text: line.text, columns, cells, is_open, decimal_mark: None }, &header)?;
        }
    }
    Ok(header)
}

impl Columns {
    /// The position of the first of these keys that the table has.
    pub fn position(&self, keys: &[&str]) -> Option<usize> {
        keys.iter().find_map(|&key| self.positions.get(key).copied())
    }
}

impl Row<'_> {
    fn cell(&self, position: usize) -> Option<&str> {
        let is_unknown = |cell: &str| {
            ["", "NA", "N/A", "#N/A", "NULL", "nan", "-nan", "inf", "-"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(cell))
        };
        self.cells.get(position).map(String::as_str).filter(|cell| !is_unknown(cell))
    }

    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        self.cell(self.columns.position(keys)?)
    }

    pub fn bad(&self, position: usize, cause: &str) -> BadLine {
        let (name, cell) = (clipped(&self.columns.names[position], 40), clipped(&self.cells[position], 40));
        BadLine { line: self.line, cause: format!("{name} is {cell:?}, which {cause}") }
    }

    /// Reads a cell as a number. `is_whole` is for a column that can have no fractions.
    fn parse(&self, position: usize, is_whole: bool) -> Result<Option<f64>, Unclear> {
        self.cell(position).map(|cell| numbers::parse(cell, self.decimal_mark, is_whole)).transpose()
    }

    fn checked(&self, keys: &[&str], is_whole: bool) -> Result<Option<f64>, BadLine> {
        let Some(position) = self.columns.position(keys) else { return Ok(None) };
        match self.parse(position, is_whole) {
            Ok(Some(..0.0)) => Err(self.bad(position, "is below zero")),
            parsed => parsed.map_err(|unclear| self.bad(position, unclear.words())),
        }
    }

    pub fn decimal(&self, keys: &[&str]) -> Result<Option<f64>, BadLine> {
        self.checked(keys, false)
    }

    pub fn whole(&self, keys: &[&str]) -> Result<Option<u64>, BadLine> {
        Ok(self.checked(keys, true)?.map(|number| number as u64))
    }

    /// Reads a cell as a number if it is one, for a column that may be someone's notes.
    pub fn number_if_any(&self, position: usize) -> Result<Option<f64>, BadLine> {
        match self.parse(position, false) {
            Err(Unclear::NotANumber) => Ok(None),
            parsed => parsed.map_err(|unclear| self.bad(position, unclear.words())),
        }
    }
}
