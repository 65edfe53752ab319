//! The few lines that `clscope record` prints when the program has ended.

use std::path::Path;

use clscope_analysis::Report;
use clscope_model::count_of;

use super::advice::{headline, host_line};
use super::marked::phrase;
use super::report::{launched_at, lines_hint, share_of_wall, totals};
use super::units::{share, time};
use super::{Page, iterations, quoted, style};

const KERNELS_SHOWN: usize = 3;

pub fn render(page: &mut Page, report: &Report, trace: &Path) {
    let trace = quoted(&trace.to_string_lossy());
    if report.totals_figures().calls.unmarked() == Some(0) {
        page.line(&format!("no call was recorded; {trace} holds the reason"));
        return;
    }
    let (wall, whose) = (&report.wall, if report.cluster.is_some() { "rank 0 " } else { "" });
    page.styled(style::BOLD, &format!("{whose}recorded {} over {}", totals(report), time(wall.total_ns)));
    iterations::headline(report).into_iter().for_each(|headline| _ = page.line(&headline));
    if let Some(found) = &report.iterations {
        let parts = iterations::typical_parts(report, found)
            .into_iter()
            .map(|(name, _, part)| format!("{name} {}", phrase(&part, share)));
        let parts = Some(Vec::from_iter(parts).join(", ")).filter(|parts| !parts.is_empty());
        let lines = parts
            .map(|parts| format!("a typical one: {parts}"))
            .into_iter()
            .chain(iterations::phases(report, found))
            .chain(iterations::other_work(found));
        lines.for_each(|line| _ = page.line(&format!("  {line}")));
    }
    let parts = report
        .wall_parts()
        .into_iter()
        .map(|part| format!("{} {}", part.name, phrase(&share_of_wall(&part.ns, report), share)));
    page.line(&format!("the whole run: {}", Vec::from_iter(parts).join(", ")));
    for row in report.kernels.iter().take(KERNELS_SHOWN) {
        let total = phrase(&report.kernel_figures(row).total_ns, time);
        let from = launched_at(row).map(|site| format!(", from {site}")).unwrap_or_default();
        page.line(&format!(
            "  {}: {total} in {}{from}",
            super::names::brief(&row.display_name),
            count_of(row.count, "dispatch")
        ));
    }
    if let Some(best) = report.advice.first().filter(|finding| finding.figures().saving_ns.basis().is_known()) {
        let at = host_line(&best.place).map(|line| format!(" See {line}.")).unwrap_or_default();
        page.labelled(style::NOTE, &format!("advice[{}]:", best.rule.name()), &(headline(best) + &at));
    }
    lines_hint(report).into_iter().for_each(|hint| _ = page.line(&hint));
    let lines = if report.run.has_lines { format!(", or clscope lines {trace}") } else { String::new() };
    page.line(&format!("for more: clscope report {trace}{lines}"));
}
