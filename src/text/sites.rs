//! The report's tables of places in the host code.

use clscope_analysis::Report;

use super::marked::{cell, cell_if_known, cells};
use super::sections::Sections;
use super::units::{bytes, count, time};
use super::{Table, shortened};

impl Sections<'_> {
    pub(super) fn host_lines(&mut self, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("line"),
            number("on device"),
            number("bytes"),
            number("waiting"),
            number("in calls"),
            number("calls").optional(),
            text("function").optional(),
        ];
        self.section("Host lines", columns, &report.host_lines, |row| {
            let (figures, site) = (report.host_line_figures(row), row.site.as_ref());
            let function = site.filter(|site| site.line.is_some()).and_then(|site| site.short_function());
            cells![
                site.map_or("(no stack)".to_owned(), |site| shortened(&site.to_string())),
                cell_if_known(&figures.device_ns, time),
                cell_if_known(&figures.bytes, bytes),
                cell_if_known(&figures.waiting_ns, time),
                cell_if_known(&figures.total_ns, time),
                cell(&figures.count, count),
                shortened(&function.unwrap_or_default()),
            ]
        });
    }

    /// Only `--call-sites` gives every function its sites.
    pub(super) fn call_sites(&mut self, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("site"),
            text("call"),
            number("count"),
            number("failed"),
            number("on host"),
            number("on device").optional(),
        ];
        let rows = if report.run.sampled_stacks { &[] } else { &report.call_sites[..] };
        self.section("Call sites", columns, rows, |row| {
            let figures = report.site_figures(row);
            cells![
                row.site.to_string(),
                row.display_name.as_ref().map_or_else(|| row.name.to_owned(), |kernel| format!("launch {kernel}")),
                cell(&figures.count, count),
                if row.cost.errors > 0 { count(row.cost.errors) } else { String::new() },
                cell_if_known(&figures.total_ns, time),
                cell_if_known(&figures.device_ns, time),
            ]
        });
    }
}
