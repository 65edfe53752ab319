//! Numbers as spreadsheets save them, with either decimal mark and perhaps with thousands set apart.

/// A decimal or grouping mark: a point or a comma.
pub type Mark = char;

const MARKS: [Mark; 2] = ['.', ','];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unclear {
    NotANumber,
    EitherMark,
    /// A spreadsheet that expects decimal commas reads 9201.38933 as 920.138.933.
    PointLost,
}

impl Unclear {
    pub fn words(self) -> &'static str {
        match self {
            Self::NotANumber => "is not a number",
            Self::EitherMark => {
                "could have decimals or thousands, and the file's other numbers do not tell. Save it without \
                 separators of thousands, and with more or fewer than three decimals"
            }
            Self::PointLost => {
                "looks like a number whose decimal point a spreadsheet took for a separator of thousands. Use the \
                 original file, or save it without such separators"
            }
        }
    }
}

fn other(mark: Mark) -> Mark {
    if mark == '.' { ',' } else { '.' }
}

fn is_numeral(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_digit() || b".,+-eE".contains(&byte))
}

/// Whether digits are grouped in thousands: `1,234,567`, but not `0,234` or `1234,567`.
fn is_grouped(digits: &str, mark: Mark) -> bool {
    let mut groups = digits.trim_start_matches(['-', '+']).split(mark);
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The decimal mark, if the cell alone shows it.
fn evident_mark(cell: &str) -> Option<Mark> {
    let last = cell.chars().rfind(|c| MARKS.contains(c))?;
    (cell.contains(other(last)) || !is_grouped(cell, last)).then_some(last)
}

/// The decimal marks that a file's cells show.
#[derive(Default)]
pub struct Marks([bool; 2]);

impl Marks {
    pub fn note(&mut self, cell: &str) {
        if let Some(mark) = Some(cell).filter(|cell| is_numeral(cell)).and_then(evident_mark) {
            self.0[usize::from(mark == ',')] = true;
        }
    }

    /// The file's one decimal mark. Where commas part the cells, it is a point unless a cell shows otherwise.
    pub fn only(&self, has_commas_between_cells: bool) -> Option<Mark> {
        match self.0 {
            [true, false] => Some('.'),
            [false, true] => Some(','),
            [false, false] if has_commas_between_cells => Some('.'),
            _ => None,
        }
    }
}

pub fn parse(cell: &str, files_mark: Option<Mark>, is_whole: bool) -> Result<f64, Unclear> {
    let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(Unclear::NotANumber);
    let cell = cell.trim_end_matches('%').replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "").replace('−', "-");
    let Some(last) = cell.chars().rfind(|c| MARKS.contains(c)) else { return finite(&cell) };
    let mark = match evident_mark(&cell) {
        _ if !is_numeral(&cell) => return Err(Unclear::NotANumber),
        Some(mark) => mark,
        None if is_whole => other(last),
        None if cell.matches('.').count() > 1 && files_mark != Some(',') => return Err(Unclear::PointLost),
        None if cell.matches(last).count() > 1 => other(last),
        None => files_mark.ok_or(Unclear::EitherMark)?,
    };
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, "0"));
    if whole.contains(other(mark)) && !is_grouped(whole, other(mark)) {
        return Err(Unclear::NotANumber);
    }
    finite(&format!("{}.{fraction}", whole.replace(other(mark), "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_only_where_its_meaning_is_sure() {
        for (cell, mark, expected) in [
            ("89,14544", None, Ok(89.14544)),
            ("0,125", Some('.'), Ok(0.125)),
            ("1.234,5", None, Ok(1234.5)),
            ("1,234.5", None, Ok(1234.5)),
            ("1\u{a0}234,5", None, Ok(1234.5)),
            ("7,73E+08", None, Ok(7.73e8)),
            ("1,234", Some('.'), Ok(1234.0)),
            ("1,234", Some(','), Ok(1.234)),
            ("1,234", None, Err(Unclear::EitherMark)),
            ("920.138.933", Some('.'), Err(Unclear::PointLost)),
            ("12.05.2020", None, Err(Unclear::NotANumber)),
            ("1e999", None, Err(Unclear::NotANumber)),
        ] {
            assert_eq!(parse(cell, mark, false), expected, "{cell}");
        }
        assert_eq!(parse("32.768", None, true), Ok(32768.0));
    }
}
