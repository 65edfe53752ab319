//! Why a kernel's most expensive lines cost what they do.

use clscope_model::count_of;
use clscope_model::profile::{Access, Branch, Hardware, KernelLines, Line, Trips};

use super::{SHOWN_WHOLE, View, WORTH_SHOWING, line_name, weight};
use crate::text::marked::{cell, cells};
use crate::text::units::{count, large_count, share};
use crate::text::{Page, Table, shortened};

const STALLS_SHOWN: usize = 2;

pub fn hardware(page: &mut Page, kernel: &KernelLines, view: View) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[
        number("line"),
        number("share"),
        number("its loads"),
        number("sectors / ideal"),
        number("lanes").optional(),
        number("instructions").optional(),
        text("spent on"),
    ]);
    let bases = kernel.bases();
    let is_shown = |(line, hardware): &(&Line, &Hardware)| {
        view.every_line || weight(&line.own, &bases).max(hardware.load_wait_share) >= WORTH_SHOWING * 2.0
    };
    let lines: Vec<_> =
        kernel.lines.iter().filter_map(|line| Some((line, line.hardware.as_ref()?))).filter(is_shown).collect();
    for (line, hardware) in &lines {
        let waste = hardware.sectors.zip(hardware.ideal_sectors).filter(|&(_, ideal)| ideal > 0);
        table.row(cells![
            line_name(kernel, &line.file, line.line),
            cell(&bases.figures(&line.own).share, share),
            if hardware.load_wait_share > 0.0 { share(hardware.load_wait_share) } else { String::new() },
            waste.map(|(sectors, ideal)| format!("{:.1}×", sectors as f64 / ideal as f64)).unwrap_or_default(),
            hardware.active_lanes.map(|lanes| format!("{lanes:.0}")).unwrap_or_default(),
            hardware.instructions.map(large_count).unwrap_or_default(),
            stalls(kernel, line, hardware),
        ]);
    }
    if !lines.is_empty() {
        page.gap().table(&table);
    }
}

fn stalls(kernel: &KernelLines, line: &Line, hardware: &Hardware) -> String {
    let stalls =
        hardware.stalls.iter().take(STALLS_SHOWN).map(|stall| format!("{:.0}% {}", stall.share * 100.0, stall.meaning));
    let load = hardware.waits_for.first().filter(|load| (&load.file, load.line) != (&line.file, line.line));
    let load = load.map(|load| format!("the load on line {}: ", line_name(kernel, &load.file, load.line)));
    load.unwrap_or_default() + &stalls.collect::<Vec<_>>().join(", ")
}

/// The most branches, loops or accesses listed for a line. One that a macro fills can have hundreds.
const SHOWN_OF_A_KIND: usize = 4;

pub fn counted(page: &mut Page, kernel: &KernelLines, view: View) {
    let mut table = Table::new(&[Table::number("line"), Table::text("what"), Table::text("how it went")]);
    let is_whole = view.every_line || kernel.lines.len() <= SHOWN_WHOLE;
    let (limit, mut is_empty) = (if view.every_line { usize::MAX } else { SHOWN_OF_A_KIND }, true);
    for line in
        kernel.lines.iter().filter(|line| line.executions != Some(0) && (is_whole || is_near_cost(kernel, line)))
    {
        let loops = line.counted.loops.iter().take(limit).map(|trips| ("loop".to_owned(), describe_loop(trips)));
        let branches =
            line.counted.branches.iter().take(limit).map(|branch| ("if".to_owned(), describe_branch(branch)));
        let access = |access: &Access| {
            (
                format!("{} {}", if access.writes { "write" } else { "read" }, shortened(&access.text)),
                describe_access(access),
            )
        };
        for (what, how) in loops.chain(branches).chain(line.counted.accesses.iter().take(limit).map(access)) {
            table.row([line_name(kernel, &line.file, line.line), what, how]);
            is_empty = false;
        }
    }
    if !is_empty {
        page.gap().table(&table);
    }
    let never: Vec<_> = kernel.lines.iter().filter(|line| line.executions == Some(0)).collect();
    if !is_whole && !never.is_empty() {
        let first: Vec<_> = never.iter().take(12).map(|line| line_name(kernel, &line.file, line.line)).collect();
        let more = if never.len() > first.len() {
            format!(", and {} more, which --all shows", never.len() - first.len())
        } else {
            String::new()
        };
        page.gap().line(&format!("  Lines that never ran: {}{more}.", first.join(", ")));
    }
}

/// Whether the line costs something, or heads a loop that does.
fn is_near_cost(kernel: &KernelLines, line: &Line) -> bool {
    let mut loops = kernel.loops.iter().filter(|region| (&region.file, region.first_line) == (&line.file, line.line));
    let is_costly = |cost| weight(cost, &kernel.bases()) >= WORTH_SHOWING;
    is_costly(&line.own) || loops.any(|region| is_costly(&region.inclusive))
}

fn disagreement(divergence: Option<f64>) -> String {
    divergence
        .filter(|&part| part > 0.0)
        .map(|part| format!("; neighbours disagree in {} of tests", share(part)))
        .unwrap_or_default()
}

fn describe_loop(trips: &Trips) -> String {
    match trips.mean_trips.unwrap_or(0.0) {
        mean if mean == trips.max_trips as f64 => format!("always {}", count_of(trips.max_trips, "trip")),
        mean => {
            format!("{mean:.1} trips on average, {} at most{}", count(trips.max_trips), disagreement(trips.divergence))
        }
    }
}

fn describe_branch(branch: &Branch) -> String {
    match (branch.taken, branch.not_taken) {
        (0, _) => "never true".to_owned(),
        (_, 0) => "always true".to_owned(),
        (taken, other) => {
            format!("true {} times, false {}{}", count(taken), count(other), disagreement(branch.divergence))
        }
    }
}

fn describe_access(access: &Access) -> String {
    match (access.bytes.zip(access.line_use), access.stride_bytes) {
        (None, _) => "not sampled".to_owned(),
        (Some((bytes, _)), Some(0)) => format!("{bytes} B, the same for neighbours"),
        (Some((bytes, used)), Some(stride)) => {
            format!("{bytes} B, stride {stride} B; uses {:.0}% of each cache line", used * 100.0)
        }
        (Some((bytes, used)), None) => {
            format!("{bytes} B, no steady stride; uses {:.0}% of each cache line", used * 100.0)
        }
    }
}
