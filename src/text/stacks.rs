//! Time by host stack, as text and as folded stacks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use clscope_analysis::stack_times::StackTimes;
use clscope_model::Basis;
use clscope_model::manifest::Site;
use clscope_model::profile::Hotspot;

use super::marked::{cell, cells};
use super::units::{share, time};
use super::{Page, Table, safe, shortened};

/// The least share of a branch that the call tree shows.
const LEAST_SHARE: f64 = 0.05;

pub fn lines(page: &mut Page, times: &StackTimes, top: usize) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[number("time"), number("share"), text("line"), text("most in").optional()]);
    for row in times.lines().iter().take(top) {
        table.row(cells![
            cell(&Basis::Sampled.of(row.cpu_ns), time),
            cell(&Basis::Sampled.of(row.share), share),
            row.site.as_ref().map_or("(none of yours)".to_owned(), |site| shortened(&site.label())),
            shortened(row.most_in.as_deref().unwrap_or_default()),
        ]);
    }
    page.heading("Lines of your code, with the libraries that they call").table(&table);
}

/// A function under one chain of callers.
#[derive(Default)]
struct Branch {
    cpu_ns: u64,
    callees: BTreeMap<String, Branch>,
}

pub fn call_tree(page: &mut Page, times: &StackTimes) {
    let mut root = Branch::default();
    for time in &times.host {
        // A function's lines are taken together, or a loop's body would fall below the least share.
        let names = time.stack.iter().rev().map(|frame| match (frame.short_function(), &frame.file) {
            (Some(function), Some(file)) => format!("{function} ({})", clscope_model::manifest::file_name(file)),
            _ => frame.label(),
        });
        names.fold(&mut root, |branch, name| {
            let callee = branch.callees.entry(name).or_default();
            callee.cpu_ns = callee.cpu_ns.saturating_add(time.cpu_ns);
            callee
        });
    }
    let mut table = Table::new(&[Table::number("time"), Table::number("share"), Table::text("function")]);
    add_callees(&mut table, &root, 0, times.cpu_ns().max(1));
    page.heading("Call tree of the host's code").table(&table);
}

impl Branch {
    fn shown_callees(&self, all_ns: u64) -> Vec<(&String, &Self)> {
        let mut shown =
            Vec::from_iter(self.callees.iter().filter(|(_, it)| it.cpu_ns as f64 >= LEAST_SHARE * all_ns as f64));
        shown.sort_by_key(|(_, callee)| std::cmp::Reverse(callee.cpu_ns));
        shown
    }
}

/// A chain of calls that hardly branches takes one row, with its first and its last function.
fn add_callees(table: &mut Table, caller: &Branch, depth: usize, all_ns: u64) {
    for (name, branch) in caller.shown_callees(all_ns) {
        let (mut last, mut steps) = ((name, branch), 0);
        while let [only] = last.1.shown_callees(all_ns)[..]
            && only.1.cpu_ns >= branch.cpu_ns / 10 * 9
        {
            (last, steps) = (only, steps + 1);
        }
        let chain = match steps {
            0 => shortened(name),
            _ => format!("{} {} {}", shortened(name), if steps == 1 { "›" } else { "›…›" }, shortened(last.0)),
        };
        table.row(cells![
            cell(&Basis::Sampled.of(branch.cpu_ns), time),
            cell(&Basis::Sampled.of(branch.cpu_ns as f64 / all_ns as f64), share),
            "· ".repeat(depth.min(16)) + &chain,
        ]);
        add_callees(table, last.1, depth + 1, all_ns);
    }
}

/// Writes a line for each stack, outermost first, with its microseconds. `flat` are the hotspots that `times` lacks.
pub fn folded(out: &mut impl Write, flat: &[Hotspot], times: &StackTimes) -> io::Result<()> {
    let line = |root: &str, frames: &[String]| {
        String::from_iter(
            std::iter::once(root.to_owned()).chain(frames.iter().map(|it| format!(";{}", safe(it).replace(';', ",")))),
        )
    };
    flat.iter().try_for_each(|it| writeln!(out, "{} {}", line(it.part.name(), &it.stack), it.cpu_ns / 1000))?;
    let mut lines = BTreeMap::<String, u64>::new();
    let mut add = |root: &str, frames: Vec<String>, ns: u64| {
        let sum = lines.entry(line(root, &frames)).or_default();
        *sum = sum.saturating_add(ns);
    };
    let labels = |stack: &[Site]| {
        let mut labels = Vec::from_iter(stack.iter().rev().map(Site::label));
        labels.dedup_by(|one, other| one == other && one.starts_with('['));
        labels
    };
    times.host.iter().for_each(|time| add(time.part.name(), labels(&time.stack), time.cpu_ns));
    for time in &times.device {
        add("device", [labels(&time.stack), vec![time.name.clone()]].concat(), time.device_ns);
    }
    lines.into_iter().try_for_each(|(stack, ns)| writeln!(out, "{stack} {}", ns / 1000))
}
