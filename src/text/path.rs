//! The critical path and the idle gaps, as text.

use clscope_analysis::path::{CriticalPath, Idle, Part, Parts};
use clscope_model::count_of;

use super::advice::place;
use super::sections::Sections;
use super::units::{share, time};
use super::{Table, names, style};

const KERNELS_NAMED: usize = 3;
const GAPS_SHOWN: usize = 5;

impl Sections<'_> {
    /// `outside_ns` of the paused time lies outside the report's limit, and is left out.
    pub fn critical_path(&mut self, path: &CriticalPath, idle: &Idle, outside_ns: u64) {
        let counted =
            |parts: &Parts, part| parts.get(part).saturating_sub(if part == Part::Paused { outside_ns } else { 0 });
        let (text, number) = (Table::text, Table::number);
        let mut table = Table::new(&[
            text(""),
            number("on the path"),
            number("share"),
            number("device idle").optional(),
            text("").optional(),
        ]);
        let total_ns = Part::ALL.map(|part| counted(&path.parts, part)).iter().sum::<u64>();
        let mut parts = Part::ALL.to_vec();
        parts.retain(|&part| counted(&path.parts, part).max(counted(&idle.parts, part)) > total_ns / 2000);
        parts.sort_by_key(|&part| std::cmp::Reverse(counted(&path.parts, part)));
        let kernels = path
            .kernels
            .iter()
            .take(KERNELS_NAMED)
            .map(|row| format!("{} {}", names::brief(&row.display_name), time(row.total_ns)));
        let kernels = kernels.collect::<Vec<_>>().join(", ");
        for part in parts {
            let (ns, idle_ns) = (counted(&path.parts, part), counted(&idle.parts, part));
            table.row([
                part.name().to_owned(),
                time(ns),
                share(ns as f64 / total_ns as f64),
                if idle_ns > 0 { time(idle_ns) } else { String::new() },
                if part == Part::Kernels { kernels.clone() } else { part.meaning().to_owned() },
            ]);
        }
        self.page.heading("Critical path").table(&table);
        if path.left_out > 0 {
            let note = format!("  It leaves out {} that ended only very much later.", count_of(path.left_out, "call"));
            self.page.styled(style::DIM, &note);
        }
    }

    pub fn idle_gaps(&mut self, idle: &Idle) {
        let (text, number) = (Table::text, Table::number);
        let columns = [number("from"), number("for"), text("spent on"), text("until").optional()];
        let shown = if self.top == usize::MAX { self.top } else { self.top.min(GAPS_SHOWN) };
        let gaps: Vec<_> = idle.longest.iter().take(shown).collect();
        self.section(&format!("Longest of {}", count_of(idle.gaps, "idle gap")), columns, &gaps, |gap| {
            let call = gap.longest_call.map(|call| format!(" ({call})")).unwrap_or_default();
            let until = gap.ended_by.as_ref().map_or("the end".to_owned(), place);
            [time(gap.start_ns), time(gap.duration_ns), main_parts(&gap.parts) + &call, until]
        });
    }
}

fn main_parts(parts: &Parts) -> String {
    let main = parts.ranked().into_iter().filter(|&(_, ns)| ns >= parts.total() / 10).take(3);
    let main = main.map(|(part, ns)| format!("{} {:.0}%", part.name(), 100.0 * ns as f64 / parts.total() as f64));
    main.collect::<Vec<_>>().join(", ")
}
