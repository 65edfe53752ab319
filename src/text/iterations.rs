//! The program's loop, as text.

use clscope_analysis::Report;
use clscope_analysis::iterations::{Difference, DifferenceKind, Iterations};
use clscope_model::{Marked, count_of};

use super::marked::{cell, cells, phrase};
use super::report::BAR_WIDTH;
use super::sections::Sections;
use super::units::{bar, count, share, time};
use super::{Table, names, style};

const COMMANDS_NAMED: usize = 3;
const OUTLIERS_SHOWN: usize = 5;
const LEAST_KERNEL_SHARE: f64 = 0.75;

/// A sentence about the loop, or about there being none.
pub fn headline(report: &Report) -> Option<String> {
    let Some(iterations) = &report.iterations else {
        return (report.totals.commands > 0 && report.has_timeline())
            .then(|| "No loop: no unit of commands repeats through the run.".to_owned());
    };
    let figures = report.iteration_figures(iterations);
    let (commands, each) =
        (count_of(iterations.commands_in_each(), "command"), count_of(iterations.count, "iteration"));
    let source = if iterations.is_undisturbed { " where not timed" } else { "" };
    let (median, p95) = (time(iterations.median_ns), iterations.p95_ns.map(time));
    let times = match p95 {
        Some(p95) => format!("median {median}, p95 {p95}{source}"),
        None => format!("{median} on average, since the host does not wait for each"),
    };
    // An untimed iteration differs too little from one without clscope to need both.
    let differs =
        !iterations.is_undisturbed && figures.alone_ns.unmarked().is_some_and(|ns| ns != iterations.median_ns);
    let alone = differs.then(|| format!("; {} without clscope", phrase(&figures.alone_ns, time)));
    Some(format!("{each} of {commands}: {times}{}.", alone.unwrap_or_default()))
}

/// The run's time before, in and after the loop.
pub fn phases(report: &Report, iterations: &Iterations) -> Option<String> {
    let warm_up = (iterations.warm_up > 0).then(|| {
        format!(
            ", warm-up {} ({})",
            time(iterations.steady_from_ns - iterations.start_ns),
            count_of(iterations.warm_up, "iteration")
        )
    });
    let [before, steady] = [iterations.start_ns, iterations.end_ns - iterations.steady_from_ns].map(time);
    let after = time(report.wall.total_ns.saturating_sub(iterations.end_ns));
    report
        .limit
        .is_none()
        .then(|| format!("Start-up {before}{}, steady state {steady}, then {after}.", warm_up.unwrap_or_default()))
}

/// Says so if much of the work is elsewhere, as in a program that has one loop after another.
pub fn other_work(iterations: &Iterations) -> Option<String> {
    let part = share(iterations.kernel_share.filter(|&share| share < LEAST_KERNEL_SHARE)?);
    Some(format!("This loop has only {part} of the kernels' time. --from and --to look for one in another part."))
}

/// The name and the time of each part of a typical iteration. There are none if no iteration was timed whole.
pub fn typical_parts(report: &Report, iterations: &Iterations) -> Vec<(&'static str, Marked<u64>, Marked<f64>)> {
    let Some(figures) = report.typical_figures(iterations) else { return Vec::new() };
    let parts =
        [("kernels", figures.kernels_ns), ("transfers", figures.transfers_ns), ("device idle", figures.idle_ns)];
    let total_ns = parts.iter().filter_map(|(_, ns)| ns.unmarked()).sum::<u64>().max(1);
    parts.into_iter().map(|(name, ns)| (name, ns.clone(), ns.map(|ns| ns as f64 / total_ns as f64))).collect()
}

impl Sections<'_> {
    pub fn iterations(&mut self, report: &Report) {
        let Some(headline) = headline(report) else { return };
        self.page.heading("Iterations").line(&format!("  {headline}"));
        let Some(iterations) = &report.iterations else { return };
        if let Some(phases) = phases(report, iterations) {
            self.page
                .line(&format!("  {phases}"))
                .styled(style::DIM, "  --steady limits all that follows to the steady state.");
        }
        if let Some(other_work) = other_work(iterations) {
            self.page.line(&format!("  {other_work}"));
        }
        self.typical(report, iterations);
        let shown = if self.top == usize::MAX { self.top } else { self.top.min(OUTLIERS_SHOWN) };
        let columns =
            [Table::number("number"), Table::number("at"), Table::number("took"), Table::text("what was different")];
        let title = format!("Longest of {}", count_of(iterations.outlier_count, "slow iteration"));
        self.section(&title, columns, &Vec::from_iter(iterations.outliers.iter().take(shown)), |row| {
            [
                count(row.number),
                time(row.start_ns),
                time(row.duration_ns),
                Vec::from_iter(row.differences.iter().map(difference)).join(", "),
            ]
        });
    }

    fn typical(&mut self, report: &Report, iterations: &Iterations) {
        let most = |is_kernel: bool| {
            let rows = iterations.commands.iter().filter(|row| row.is_kernel == is_kernel && row.total_ns > Some(0));
            Vec::from_iter(
                rows.take(COMMANDS_NAMED).map(|row| format!("{} {}", names::brief(&row.name), time(row.total_ns))),
            )
            .join(", ")
        };
        let (text, number) = (Table::text, Table::number);
        let parts =
            Vec::from_iter(typical_parts(report, iterations).into_iter().zip([most(true), most(false), String::new()]));
        let top = std::mem::replace(&mut self.top, usize::MAX);
        self.section(
            "A typical iteration",
            [text(""), number(""), number(""), text(""), text("").optional()],
            &parts,
            |((name, ns, part), detail)| {
                let bar = bar(part.unmarked().unwrap_or(0.0), BAR_WIDTH);
                cells![(*name).to_owned(), cell(ns, time), cell(part, share), bar, detail.clone()]
            },
        );
        self.top = top;
        if let Some(typical) = iterations.typical {
            let [enqueues, calls, waiting] = [typical.enqueues_ns, typical.calls_ns, typical.waiting_ns].map(time);
            let host = format!(
                "  As recorded it took {}. The host was in enqueues for {enqueues}, in other calls for {calls}, and blocked for {waiting}.",
                time(typical.total_ns)
            );
            self.page.styled(style::DIM, &host);
        }
    }
}

fn difference(Difference { kind, name, count: more, extra_ns }: &Difference) -> String {
    let (name, extra) =
        (names::brief(name.as_deref().unwrap_or_default()), extra_ns.map(|ns| format!(" +{}", time(ns))));
    let what = match kind {
        DifferenceKind::ExtraCommands => format!("{} more {name}", count(*more)),
        DifferenceKind::SlowerCommands => name,
        DifferenceKind::Builds => "builds".to_owned(),
        DifferenceKind::Waiting => "waiting".to_owned(),
        DifferenceKind::Calls => "calls".to_owned(),
        DifferenceKind::Host => "the program's own code".to_owned(),
    };
    what + &extra.unwrap_or_default()
}
