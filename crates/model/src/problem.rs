use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::problem::{Code, REPORT_ONLY_NOTES};
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, BorshSerialize, BorshDeserialize,
)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// Something that went wrong or is missing: what, how we know, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Problem {
    /// A [`Code`]'s text. A manifest from a later release may hold codes that this one lacks.
    pub code: String,
    pub severity: Severity,
    pub message: String,
    /// Lines to show as they are, such as a compiler's.
    #[serde(default)]
    pub evidence: Vec<String>,
    pub fix: String,
}

impl Problem {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            code: code.as_str().to_owned(),
            severity,
            message: message.into(),
            evidence: Vec::new(),
            fix: fix.into(),
        }
    }

    pub fn error(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message, fix)
    }

    pub fn warning(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message, fix)
    }

    pub fn note(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message, fix)
    }

    pub fn with_evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.as_str()
    }

    /// Whether `record` leaves this problem out of its summary. A warning or an error is never left out.
    pub fn is_report_only(&self) -> bool {
        self.severity == Severity::Note && REPORT_ONLY_NOTES.iter().any(|&code| self.is(code))
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// `1 call`, `12,000 calls`, `2 processes`; with no noun, just the number.
pub fn count_of(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let number = groups.join(",");
    match noun {
        "" => number,
        _ if count == 1 => format!("1 {noun}"),
        _ if noun.ends_with('s') || noun.ends_with("ch") => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// The first `limit` characters, and a mark if there were more.
pub fn clipped(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
