//! Presentation for terminals and pipes.
//!
//! Names, logs and sources come from the program, or from a stranger's trace. All of it goes
//! through [`safe`] on its way out, and colour is added only afterwards.

// A figure that may be estimated, sampled or unknown is shown through `marked`. `clippy.toml` lists their bare fields.
#![deny(clippy::disallowed_fields)]

mod advice;
mod counters;
pub mod diff;
pub mod doctor;
mod groups;
pub mod hotspots;
mod iterations;
mod json;
pub mod lines;
pub mod machine_code;
mod marked;
pub mod memory;
pub mod names;
mod occupancy;
mod page;
mod path;
mod progress;
pub mod replay;
pub mod report;
mod sections;
mod sites;
pub mod stacks;
pub mod summary;
mod table;
pub mod tune;
pub mod units;

use std::borrow::Cow;
use std::io::Write;

use clscope_model::{Problem, clipped};
pub use clscope_os::wording::quoted;
pub use json::{write_json, write_json_line};
pub use page::{Page, style};
pub use progress::ProgressBar;
pub use table::Table;

/// Whether this is a control character, or one that reorders or hides what is around it.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// The text on one line, with whatever could act on a terminal spelled out.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Clips text that can run to pages, such as options, lists of kernels and C++ functions. JSON has it whole.
pub fn shortened(text: &str) -> String {
    clipped(text, 60)
}

pub fn command_line(words: &[String]) -> String {
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// Writes to stderr, where the program's own output is too, so each line says whose it is.
pub fn tell_page(page: &Page) {
    let prefix = style::DIM;
    let lines =
        page.as_str().lines().map(|line| format!("{prefix}clscope:{prefix:#} {line}").trim_end().to_owned() + "\n");
    // A closed stderr must not change the exit status.
    let _ = anstream::stderr().write_all(lines.collect::<String>().as_bytes());
}

pub fn tell(message: &str) {
    tell_page(Page::for_stderr().line(message));
}

pub fn tell_error(message: &str) {
    tell_page(Page::for_stderr().labelled(style::ERROR, "error:", message));
}

pub fn tell_problem(problem: &Problem) {
    tell_page(Page::for_stderr().problem(problem));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_spelled_out() {
        assert_eq!(safe("a\x1b[2J\u{9b}\r\n\u{202e}é漢"), r"a\u{1b}[2J\u{9b}\r\n\u{202e}é漢");
    }

    #[test]
    #[cfg(unix)]
    fn words_are_quoted_for_a_shell() {
        assert_eq!(command_line(&["./a".into(), "it's $x".into(), String::new()]), r"./a 'it'\''s $x' ''");
    }
}
