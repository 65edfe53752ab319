//! Windows' own rules for text: `%NAME%`, and the splitting of a command line.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use clscope_os::Environment;

use crate::launch::env_file::Variable;

/// The limit on all expansions together. Windows allows 32,767 characters in a command line or a variable.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

pub struct Variables {
    /// The variables by name in upper case, each with the name as it is spelled.
    known: HashMap<String, (String, String)>,
    pub unset: BTreeSet<String>,
    expanded_bytes: usize,
}

impl Variables {
    pub fn of(environment: &Environment) -> Self {
        let entries = environment.entries().map(|(name, value)| {
            let (name, value) = (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned());
            (name.to_uppercase(), (name, value))
        });
        Self { known: entries.collect(), unset: BTreeSet::new(), expanded_bytes: 0 }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.known.get(&name.to_uppercase()).map(|(_, value)| &**value)
    }

    /// Takes a `NAME=VALUE` from each line. A value may use those above it.
    pub fn assign(&mut self, lines: &str) -> Result<Vec<Variable>> {
        let lines = lines.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        let assign = |line: &str| {
            let assignment = line.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) = assignment.with_context(|| format!("expected NAME=VALUE, and not {line:?}"))?;
            let (name, value) = (name.trim_end(), self.expand(value)?);
            let known = self.known.entry(name.to_uppercase()).or_insert_with(|| (name.to_owned(), String::new()));
            known.1 = value;
            Ok((known.0.clone().into(), known.1.clone().into()))
        };
        lines.map(assign).collect()
    }

    pub fn expand(&mut self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once('%')
            && let Some((name, after)) = rest.split_once('%')
        {
            expanded += before;
            if let Some(value) = self.get(name) {
                expanded += value;
                (self.expanded_bytes, text) = (self.expanded_bytes + value.len(), after);
                ensure!(self.expanded_bytes <= MAX_EXPANDED_BYTES, "it expands past {} MiB", MAX_EXPANDED_BYTES >> 20);
            } else {
                // A format such as %d%s is not meant as a variable.
                let is_name =
                    name.len() > 2 && name.chars().all(|c| c.is_ascii_uppercase() || "_0123456789".contains(c));
                self.unset.extend(is_name.then(|| name.to_owned()));
                expanded.push('%');
                text = rest;
            }
        }
        Ok(expanded + text)
    }
}

/// Splits a command line as Microsoft's C runtime does: backslashes are special only before a quote.
pub fn split(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&'\\')).count();
                let (word, is_special) = (word.get_or_insert_default(), characters.peek() == Some(&'"'));
                *word += &"\\".repeat(if is_special { count / 2 } else { count });
                word.extend(characters.next_if(|_| is_special && count % 2 == 1));
            }
            '"' => {
                let doubled = characters.next_if(|&next| is_quoted && next == '"');
                word.get_or_insert_default().extend(doubled);
                is_quoted ^= doubled.is_none();
            }
            '<' | '>' if !is_quoted => {
                bail!("it has a redirection ({character}). Take that out, and redirect clscope itself in the same way")
            }
            ' ' | '\t' | '\r' | '\n' if !is_quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_line_is_split_as_the_c_runtime_does() {
        let cases: [(&str, &[&str]); 7] = [
            (r#""a b c" d e"#, &["a b c", "d", "e"]),
            (r#""ab\"c" "\\" d"#, &["ab\"c", "\\", "d"]),
            (r#"a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
            (r#"a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
            (r#"a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
            (r#"a"b"" c d"#, &["ab\" c d"]),
            (" \"\"\tC:\\in\\ \">\" ", &["", "C:\\in\\", ">"]),
        ];
        for (line, words) in cases {
            assert_eq!(super::split(line).unwrap(), words, "{line}");
        }
    }
}
