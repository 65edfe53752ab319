//! The report's tables of ranks and of ranges.

use std::cmp::Reverse;

use clscope_analysis::summary::{Cluster, RankRow};
use clscope_analysis::{Report, exception_name, signal_name};
use clscope_model::count_of;

use super::marked::{cell, cells, phrase};
use super::sections::Sections;
use super::units::{bar, count, share, time};
use super::{Table, shortened};

const BAR_WIDTH: usize = 10;

impl Sections<'_> {
    /// The ranks that failed come first, and then the busiest.
    pub(super) fn ranks(&mut self, cluster: &Cluster, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let columns = [
            number("rank"),
            text("host"),
            number("dispatches").optional(),
            number("kernels"),
            text(""),
            number("transfers").optional(),
            number("blocked").optional(),
            number("ran for"),
            text("end"),
        ];
        let kernel_ns = |row: &RankRow| report.rank_figures(row).kernel_ns;
        let load = |row: &RankRow| kernel_ns(row).unmarked().unwrap_or(0);
        let mut rows = Vec::from_iter(&cluster.ranks);
        rows.sort_by_key(|row| (row.exit_code == Some(0), Reverse(load(row))));
        let most_ns = rows.iter().map(|row| load(row)).max().unwrap_or(0).max(1);
        self.section("Ranks", columns, &rows, |row| {
            cells![
                row.rank.to_string(),
                shortened(&row.host),
                count(row.load.dispatches),
                cell(&kernel_ns(row), time),
                bar(load(row) as f64 / most_ns as f64, BAR_WIDTH),
                time(row.load.transfer_ns),
                time(row.load.blocked_ns),
                time(row.end_ns.map(|end_ns| end_ns.saturating_sub(row.start_ns))),
                ending(row),
            ]
        });
        if let Some(rank) = cluster.busiest_rank {
            let show = |imbalance| format!("{} ({})", time((imbalance * most_ns as f64) as u64), share(imbalance));
            let saving = phrase(&report.cluster_figures(cluster).imbalance, show);
            self.page.line(&format!("  Rank {rank} has most kernel time. An even division would spare it {saving}."));
        }
        if let Some(error_ns) = cluster.alignment_error_ns.filter(|_| rows.len() > 1) {
            let hosts = count_of(cluster.hosts as u64, "host");
            self.page.line(&format!("  The ranks, on {hosts}, are aligned to within {}.", time(error_ns)));
        }
    }

    pub(super) fn ranges(&mut self, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("name"),
            number("count"),
            number("on host"),
            number("calls").optional(),
            number("dispatches").optional(),
            number("kernels"),
            number("transfers"),
            text("most in").optional(),
        ];
        self.section("Ranges", columns, &report.ranges, |row| {
            let group = row.group.as_ref().map(|group| format!(" ({group})")).unwrap_or_default();
            cells![
                "· ".repeat(row.depth.min(8)) + &shortened(&(row.name.clone() + &group)),
                count(row.count),
                time(row.total_ns),
                count(row.calls),
                count(row.dispatches),
                cell(&report.range_figures(row).kernel_ns, time),
                time(row.transfer_ns),
                row.kernels.first().map(|kernel| super::names::brief(&kernel.display_name)).unwrap_or_default(),
            ]
        });
    }
}

fn ending(row: &RankRow) -> String {
    match (row.signal, row.exit_code) {
        (Some(signal), _) => signal_name(signal).to_string(),
        (None, Some(0)) => String::new(),
        (None, Some(code)) => exception_name(code).unwrap_or_else(|| format!("status {code}")),
        (None, None) => "unknown".to_owned(),
    }
}
