//! `clscope report`, as text.

use clscope_analysis::summary::KernelRow;
use clscope_analysis::{Report, WallPart};
use clscope_model::{Marked, Origin, Severity, Shape, count_of};

use super::marked::{cell, cells, phrase};
use super::sections::Sections;
use super::units::{bar, bytes, count, rate, share, time};
use super::{Page, Table, advice, command_line, memory, replay, shortened, style};

pub(super) const BAR_WIDTH: usize = 20;

/// Shows at most `top` rows of each table.
pub fn render(page: &mut Page, report: &Report, top: usize) {
    let (notes, alarms): (Vec<_>, Vec<_>) =
        report.problems.iter().partition(|problem| problem.severity == Severity::Note);
    headline(page, report);
    alarms.into_iter().for_each(|problem| _ = page.gap().problem(problem));
    Sections { page, top }.iterations(report);
    if report.run.processes > 0 && report.has_timeline() {
        wall_time(page, report);
    }
    advice::render(page, &report.advice, top);
    let mut sections = Sections { page, top };
    if let Some((path, idle)) = report.known_path().filter(|_| report.totals.commands > 0) {
        sections.critical_path(path, idle, report.limit.as_ref().map_or(0, |limit| limit.outside_ns));
        sections.idle_gaps(idle);
    }
    report.cluster.iter().for_each(|cluster| sections.ranks(cluster, report));
    sections.ranges(report);
    sections.kernels(report);
    lines_hint(report).into_iter().for_each(|hint| _ = sections.page.styled(style::DIM, &format!("  {hint}")));
    if report.run.imported.is_some() {
        sections.imported_counters(report);
    } else {
        sections.counters(report);
    }
    sections.occupancy(report);
    sections.transfers(report);
    sections.host_lines(report);
    if report.has_calls() {
        memory::summary(sections.page, &report.memory);
    }
    if report.limit.is_none() || report.wall.builds_ns > 0 {
        sections.builds(report);
    }
    sections.calls(report);
    sections.call_sites(report);
    sections.processes(report);
    if !report.hotspots.is_empty() {
        super::hotspots::cpu_time(page, &report.hotspots);
    }
    notes.into_iter().for_each(|problem| _ = page.gap().problem(problem));
}

pub fn totals(report: &Report) -> String {
    let totals = &report.totals;
    let processes = if report.run.processes > 1 {
        format!(" in {}", count_of(report.run.processes as u64, "process"))
    } else {
        String::new()
    };
    let calls = report.totals_figures().calls;
    let calls =
        if calls.basis().is_known() { phrase(&calls, |calls| count_of(calls, "call")) + ", " } else { String::new() };
    format!(
        "{calls}{} and {}{processes}",
        count_of(totals.commands, "command"),
        count_of(totals.dispatches, "dispatch")
    )
}

/// A hint to use `--lines`, if kernels take the time and the trace has no line costs.
pub fn lines_hint(report: &Report) -> Option<String> {
    let is_unexplained = report.run.imported.is_none() && report.hotspots.is_empty() && !report.run.has_lines;
    let is_untried = report.problems.iter().all(|problem| problem.severity == Severity::Note);
    let hottest = report
        .kernels
        .first()
        .filter(|_| report.wall_figures().kernels_ns.unmarked() > Some(report.counted_ns() / 3))?;
    (is_unexplained && is_untried)
        .then(|| format!("record with --lines for the cost of each line of {}", super::names::brief(&hottest.name)))
}

pub fn share_of_wall(ns: &Marked<u64>, report: &Report) -> Marked<f64> {
    ns.map(|ns| ns as f64 / report.counted_ns().max(1) as f64)
}

fn headline(page: &mut Page, report: &Report) {
    let end = match (report.run.killed_by.as_ref(), report.run.exit_code) {
        (Some(killer), _) => format!("Killed by {killer} after"),
        (None, Some(code)) => format!("Exited with status {code} after"),
        (None, None) if report.run.imported.is_some() || report.run.is_excerpt => "Ran for".to_owned(),
        (None, None) => "No end on record after".to_owned(),
    };
    page.styled(style::BOLD, &command_line(&report.run.command));
    if !report.has_timeline() {
        let devices: Vec<_> = report.devices.iter().map(|row| &*row.device.label).collect();
        page.line(&format!("{}, on {}.", totals(report), shortened(&devices.join(", "))));
        return;
    }
    let (whole, wall) = (if report.limit.is_some() { "that" } else { "the run" }, time(report.wall.total_ns));
    page.line(&match &report.limit {
        Some(limit) => format!(
            "{end} {wall}. Only {} is counted: {}, with {}.",
            limit.name,
            time(limit.counted_ns),
            totals(report)
        ),
        None => format!("{end} {wall}, with {}.", totals(report)),
    });
    let used = report.devices.iter().filter(|row| row.commands > 0);
    let are_many = used.clone().count() > 1;
    for row in used {
        let tag =
            if are_many { format!("Device {}, ", device_number(report, &row.device.label)) } else { String::new() };
        let busy_ns = report.device_figures(row).busy_ns;
        let busy = phrase(&share_of_wall(&busy_ns, report), share);
        let platform = row.device.platform.as_deref().unwrap_or("unknown platform");
        page.line(&format!(
            "{tag}{} ({platform}){} was busy for {}, {busy} of {whole}.",
            row.device.label,
            if are_many { "," } else { "" },
            phrase(&busy_ns, time)
        ));
    }
    if let Some(overhead) = report.overhead.as_ref().filter(|_| report.run.processes > 0) {
        let cost = overhead.figures();
        let (ns, part) = (phrase(&cost.total_ns, time), phrase(&cost.share, share));
        let slower = phrase(&cost.slowdown, |slowdown| share(slowdown - 1.0));
        page.styled(
            style::DIM,
            &match (cost.slowdown.basis().is_known(), &report.limit) {
                (true, _) if overhead.slowdown_is_lower_bound => {
                    format!("clscope made the steady state slower by at least {slower}; queues were profiled all through, at a cost that is unknown.")
                }
                (true, _) if overhead.slowdown_measured => {
                    format!("clscope made the steady state slower by {slower}; of that, the logging of calls is only priced.")
                }
                (true, _) if overhead.added_ns > 0 => format!("clscope made the steady state slower by {slower}."),
                (true, _) => {
                    format!("clscope's own cost is estimated at {ns}, and slowed the steady state by {slower}.")
                }
                (false, None) => format!("clscope's own cost is estimated at {ns}, {part} of the run."),
                (false, Some(_)) => format!("clscope's own cost is estimated at {ns}."),
            },
        );
    }
}

/// A number to show for a device, since labels are long, and often differ only at their ends.
fn device_number(report: &Report, label: &str) -> usize {
    1 + report.devices.iter().filter(|row| row.commands > 0).take_while(|row| row.device.label != label).count()
}

fn wall_time(page: &mut Page, report: &Report) {
    let mut table = Table::new(&[
        Table::text(""),
        Table::number(""),
        Table::number(""),
        Table::text(""),
        Table::text("").optional(),
    ]);
    let parts = report.wall_parts();
    let largest = parts.iter().map(|part| part.ns.unmarked()).max();
    for WallPart { name, ns, meaning } in parts {
        let part = share_of_wall(&ns, report);
        let style = if Some(ns.unmarked()) == largest { style::BOLD } else { style::PLAIN };
        let bar = bar(part.unmarked().unwrap_or(0.0), BAR_WIDTH);
        table.styled_row(style, cells![name.to_owned(), cell(&ns, time), cell(&part, share), bar, meaning.to_owned()]);
    }
    let is_estimated = report.section_bases().wall.is_estimated();
    page.heading(if is_estimated { "Where the time went, by estimate" } else { "Where the time went" }).table(&table);
}

impl Sections<'_> {
    fn kernels(&mut self, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let many_devices = report.kernels.iter().any(|row| row.device != report.kernels[0].device);
        let columns = [
            Table::names("name"),
            number("device"),
            number("count"),
            number("total"),
            number("share"),
            text("launched at"),
            number("median").optional(),
            number("p95").optional(),
            text("global / local size").optional(),
        ];
        self.section("Kernels", columns, &report.kernels, |row| {
            let figures = report.kernel_figures(row);
            cells![
                row.display_name.clone(),
                if many_devices { device_number(report, &row.device).to_string() } else { String::new() },
                if row.untimed == 0 {
                    count(row.count)
                } else {
                    format!("{} ({} untimed)", count(row.count), count(row.untimed))
                },
                cell(&figures.total_ns, time),
                cell(&figures.share, share),
                launched_at(row).unwrap_or_default(),
                cell(&figures.median_ns, time),
                cell(&figures.p95_ns, time),
                sizes(row),
            ]
        });
    }

    fn transfers(&mut self, report: &Report) {
        let number = Table::number;
        let columns = [Table::text("kind"), number("count"), number("bytes"), number("total"), number("rate")];
        self.section("Transfers", columns, &report.transfers, |row| {
            let at_least = if row.unsized_count > 0 && row.bytes.is_some() { "over " } else { "" };
            cells![
                row.kind.to_owned(),
                count(row.count),
                format!("{at_least}{}", bytes(row.bytes)),
                cell(&row.figures().total_ns, time),
                rate(row.bytes_per_second),
            ]
        });
    }

    fn builds(&mut self, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("build"),
            number("count"),
            number("total"),
            text("kernels"),
            text("differs in"),
            text("from").optional(),
            text("options").optional(),
        ];
        self.section("Builds", columns, &report.builds, |row| {
            let kernels =
                if row.failed { "(failed)".to_owned() } else { shortened(&super::names::listed(&row.kernels)) };
            [
                row.build.clone(),
                count(row.count),
                time(row.total_ns),
                kernels,
                row.variant.as_deref().filter(|&variant| variant != row.build).map(shortened).unwrap_or_default(),
                origin(row.origin).to_owned(),
                shortened(row.options.trim()),
            ]
        });
    }

    fn calls(&mut self, report: &Report) {
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("function"),
            number("count"),
            number("total"),
            number("mean").optional(),
            number("longest").optional(),
        ];
        self.section("API calls", columns, &report.calls, |row| {
            [
                row.name.to_owned(),
                match row.repeats {
                    0 => count(row.count),
                    repeats => format!("{} (+{} only counted)", count(row.count), count(repeats)),
                },
                time(row.total_ns),
                time(row.total_ns.and_then(|ns| ns.checked_div(row.count))),
                time(row.max_ns),
            ]
        });
        self.section("Failed calls", [text("function"), text("error"), number("count")], &report.failed_calls, |row| {
            [row.name.to_owned(), row.error.clone(), count(row.count)]
        });
    }

    fn processes(&mut self, report: &Report) {
        let columns = [Table::number("pid"), Table::number("calls"), Table::text("command")];
        let rows = if report.processes.len() > report.cluster.as_ref().map_or(1, |cluster| cluster.ranks.len()) {
            &report.processes[..]
        } else {
            &[]
        };
        self.section("Processes", columns, rows, |row| {
            cells![row.pid.to_string(), cell(&report.process_figures(row).calls, count), command_line(&row.command)]
        });
    }
}

/// The place of most of a kernel's launches, and how many more were seen.
pub fn launched_at(row: &KernelRow) -> Option<String> {
    let others = if row.other_sites > 0 { format!(" +{} more", row.other_sites) } else { String::new() };
    Some(shortened(&row.site.as_ref()?.to_string()) + &others)
}

pub fn origin(origin: Origin) -> &'static str {
    match origin {
        Origin::Source => "source",
        Origin::Binary => "a binary",
        Origin::Il => "IL",
        Origin::BuiltIn => "built-in kernels",
        Origin::Linked => "a link",
        Origin::Unknown => "unknown",
    }
}

fn sizes(row: &KernelRow) -> String {
    let others = match (row.sizes.len().saturating_sub(1), row.other_sizes) {
        (0, _) => String::new(),
        (others, 0) => format!(" +{others} more"),
        (others, _) => format!(" +over {others} more"),
    };
    row.sizes.first().map(|size| shape(&size.shape) + &others).unwrap_or_default()
}

fn shape(shape: &Shape) -> String {
    format!("{} / {}", replay::sizes(Some(shape.global())), replay::sizes(shape.local()))
}
