//! A file's lines, without what an editor or a spreadsheet has put around them.

use std::borrow::Cow;

pub const SEPARATORS: [char; 3] = [',', ';', '\t'];

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The line's number, from 1.
    pub number: usize,
    pub text: &'a str,
    /// The file ends with no newline after this line, so it may be cut.
    pub is_open: bool,
}

/// The lines of a text that hold anything.
pub fn of(text: &str) -> impl Iterator<Item = Line<'_>> {
    let newline = if text.contains('\n') { '\n' } else { '\r' };
    let line = move |(text, number)| Line {
        number,
        text: str::trim_end_matches(text, ['\r', '\n']),
        is_open: !str::ends_with(text, newline),
    };
    // Files that are joined keep their byte order marks.
    let texts = text.split_inclusive(newline).map(|text| text.trim_start_matches('\u{feff}'));
    texts.zip(1..).map(line).filter(|line| !line.text.chars().all(|c| is_padding(c) || c == '"'))
}

fn is_padding(character: char) -> bool {
    character.is_whitespace() || SEPARATORS.contains(&character)
}

impl<'a> Line<'a> {
    /// The line as one piece of text, where a spreadsheet has taken it for a row of cells.
    pub fn whole(self) -> Cow<'a, str> {
        let mut text = self.text.trim_start_matches(is_padding);
        loop {
            text = text.trim_end_matches(is_padding);
            match text.strip_suffix("\"\"").filter(|before| before.ends_with(SEPARATORS)) {
                Some(before) => text = before,
                None => break,
            }
        }
        if !text.starts_with('"') {
            return text.into();
        }
        let mut characters = text.chars().peekable();
        let (mut plain, mut is_quoted) = (String::new(), false);
        while let Some(character) = characters.next() {
            if character != '"' || is_quoted && characters.next_if_eq(&'"').is_some() {
                plain.push(character);
            } else {
                is_quoted = !is_quoted;
            }
        }
        plain.trim().to_owned().into()
    }
}
