use clscope_analysis::diff::{Comparison, Gate, Verdict};

use crate::text::sections::more;
use crate::text::{Page, Table, style};

pub fn render(page: &mut Page, comparison: &Comparison, gate: Option<&Gate>, top: usize) {
    page.heading(&super::title(comparison));
    for section in super::sections(comparison, top) {
        let mut table = Table::new(&section.columns);
        for (verdict, cells) in section.rows {
            let style = match verdict {
                Verdict::Worse => style::ERROR,
                Verdict::Better => style::GOOD,
                _ => style::PLAIN,
            };
            table.styled_row(style, cells);
        }
        more(page.heading(section.title).table(&table), section.left_out);
    }
    page.gap();
    super::notes(comparison).for_each(|note| _ = page.line(&note));
    if let Some(gate) = gate {
        page.gap().styled(if gate.passed { style::GOOD } else { style::ERROR }, &super::outcome(gate));
        super::findings(gate).for_each(|finding| _ = page.line(&format!("  {finding}")));
    }
}
