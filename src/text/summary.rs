//! The few lines that `clscope record` prints when the program has ended.

use std::path::Path;

use clscope_analysis::Report;
use clscope_model::count_of;

use super::advice::headline;
use super::report::{kernel_total, lines_hint, totals, wall_parts};
use super::units::{share, time};
use super::{Page, quoted, style};

const KERNELS_SHOWN: usize = 3;

pub fn render(page: &mut Page, report: &Report, trace: &Path) {
    let trace = quoted(&trace.to_string_lossy());
    if report.totals.calls == 0 {
        page.line(&format!("no call was recorded; {trace} holds the reason"));
        return;
    }
    let (wall, whose) = (&report.wall, if report.cluster.is_some() { "rank 0 " } else { "" });
    page.styled(style::BOLD, &format!("{whose}recorded {} over {}", totals(report), time(wall.total_ns)));
    let parts = wall_parts(wall).map(|(name, ns, _)| format!("{name} {}", share(ns as f64 / wall.total_ns as f64)));
    page.line(&parts.collect::<Vec<_>>().join(", "));
    for row in report.kernels.iter().take(KERNELS_SHOWN) {
        page.line(&format!("  {}: {} in {}", row.name, kernel_total(row), count_of(row.count, "dispatch")));
    }
    if let Some(best) = report.advice.first().filter(|finding| finding.saving_ns.is_some()) {
        page.labelled(style::NOTE, &format!("advice[{}]:", best.rule.name()), &headline(best));
    }
    lines_hint(report).into_iter().for_each(|hint| _ = page.line(&hint));
    let lines = if report.run.has_lines { format!(", or clscope lines {trace}") } else { String::new() };
    page.line(&format!("for more: clscope report {trace}{lines}"));
}
