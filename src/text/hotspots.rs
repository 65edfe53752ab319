//! Where the CPU time went, as text.

use clscope_analysis::profile::PartRow;

use super::marked::{cell, cells};
use super::report::BAR_WIDTH;
use super::units::{bar, share, time};
use super::{Page, Table, shortened};

pub fn cpu_time(page: &mut Page, parts: &[PartRow]) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[text(""), number(""), number(""), text(""), text("").optional()]);
    for row in parts {
        let detail = match row.functions.first() {
            Some(top) if top.name.starts_with('(') => format!("most in {}", top.within),
            Some(top) => format!("most in {}", shortened(&top.name)),
            None => "in the system, or out of the sampler's reach".to_owned(),
        };
        let figures = row.figures();
        table.row(cells![
            row.part.name().to_owned(),
            cell(&figures.cpu_ns, time).named("time".to_owned()),
            cell(&figures.share, share).named("share".to_owned()),
            bar(figures.share.unmarked().unwrap_or(0.0), BAR_WIDTH),
            detail,
        ]);
    }
    page.heading("CPU time").table(&table);
}

pub fn top_functions(page: &mut Page, parts: &[PartRow]) {
    let (text, number) = (Table::text, Table::number);
    for part in parts.iter().filter(|part| !part.functions.is_empty()) {
        let mut table = Table::new(&[number("time"), number("share"), text("function"), text("in").optional()]);
        for (row, figures) in part.functions.iter().map(|row| (row, row.figures())) {
            table.row(cells![
                cell(&figures.cpu_ns, time),
                cell(&figures.share, share),
                shortened(&row.name),
                row.within.clone()
            ]);
        }
        page.heading(&format!("Top functions: {}", part.part.name())).table(&table);
    }
}
