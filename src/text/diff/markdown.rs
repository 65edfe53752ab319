//! GitHub's flavour, for a comment on a pull request.

use clscope_analysis::diff::{Comparison, Gate, Verdict};

use super::Section;
use crate::text::{marked, safe};

pub fn render(comparison: &Comparison, gate: Option<&Gate>, top: usize) -> String {
    let mut blocks = vec![format!("### {}", code(&super::title(comparison)))];
    if let Some(gate) = gate {
        blocks.extend([format!("**{}**", super::outcome(gate)), list(super::findings(gate))]);
    }
    for section in super::sections(comparison, top) {
        blocks.extend([format!("#### {}", section.title), table(&section)]);
        let cells = section.rows.iter().flat_map(|(_, cells)| section.columns.iter().zip(cells));
        blocks.push(list(marked::footnotes(cells).into_iter()));
        blocks.extend((section.left_out > 0).then(|| format!("And {} more, which `--all` shows.", section.left_out)));
    }
    blocks.push(list(super::notes(comparison)));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn list(sentences: impl Iterator<Item = String>) -> String {
    Vec::from_iter(sentences.map(|sentence| format!("- {}", code(&sentence)))).join("\n")
}

fn table(Section { columns, rows, .. }: &Section) -> String {
    let kept =
        Vec::from_iter((0..columns.len()).filter(|&at| rows.iter().any(|(_, cells)| !cells[at].text.is_empty())));
    let line =
        |cell: &dyn Fn(usize) -> String| format!("| {} |", Vec::from_iter(kept.iter().map(|&at| cell(at))).join(" | "));
    let head =
        [line(&|at| columns[at].title.into()), line(&|at| if columns[at].is_number { "--:" } else { "---" }.into())];
    let body = rows.iter().map(|(verdict, cells)| {
        line(&|at| match (columns[at].title, &cells[at].text) {
            ("verdict", word) if matches!(verdict, Verdict::Worse | Verdict::Better) => format!("**{word}**"),
            // A bar ends a cell even within code.
            (_, text) if !columns[at].is_number && !matches!(columns[at].title, "verdict" | "figure") => {
                code(text).replace('|', r"\|")
            }
            (_, own_words) => own_words.replace('~', r"\~"),
        })
    });
    Vec::from_iter(head.into_iter().chain(body)).join("\n")
}

/// Sets text from a trace as code, since only there does GitHub leave @names, #numbers and URLs alone.
fn code(text: &str) -> String {
    let text = safe(text);
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.trim().is_empty() { String::new() } else { format!("{fence}{pad}{text}{pad}{fence}") }
}
