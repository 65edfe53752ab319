//! The report's section on memory, and `clscope memory`, as text.

use clscope_analysis::memory::{Amount, BlockRow, Listing, Memory, Point, Selection};
use clscope_model::{Basis, count_of};

use super::advice::place;
use super::marked::{Cell, cell, cells, phrase};
use super::sections::{Sections, more};
use super::units::{UNKNOWN, bar, bytes, count, time};
use super::{Page, Table, shortened, style};

const CURVE_ROWS: u64 = 16;
const BAR_WIDTH: usize = 40;
const SHARES_IN_REPORT: usize = 3;
const SIZE_COLUMN: usize = 1;

fn has_allocations(memory: &Memory) -> bool {
    memory.figures().allocations.unmarked() > Some(0)
}

pub fn summary(page: &mut Page, memory: &Memory) {
    if !has_allocations(memory) && memory.leaks.as_ref().is_none_or(Vec::is_empty) {
        return;
    }
    let mut table = Table::new(&[Table::text(""), Table::number(""), Table::text(""), Table::text("").optional()]);
    let mut row = |name: &str, size: Cell, what: String, at: String| table.row(cells![name.to_owned(), size, what, at]);
    let creator = |amount: &Amount| amount.places.first().map(place).unwrap_or_default();
    let figures = memory.figures();

    let when = memory.peak_ns.map(|ns| format!("at {}", time(ns))).unwrap_or_default();
    row("peak", cell(&figures.peak_bytes, bytes), when, String::new());
    for share in memory.at_peak.iter().take(SHARES_IN_REPORT) {
        row("  of which", bytes(share.bytes).into(), count_of(share.count, share.kind.into()), place(&share.creator));
    }
    let unsized_note =
        (memory.unsized_count > 0).then(|| format!("and {} of unknown size", count(memory.unsized_count)));
    let sized = phrase(&figures.allocations, |all| count_of(all.saturating_sub(memory.unsized_count), "object"));
    row("allocated", cell(&figures.allocated_bytes, bytes), sized, unsized_note.unwrap_or_default());
    for (name, amount) in [("  again", &memory.churn), ("  never used", &memory.never_used)] {
        if let Some(amount) = amount.as_ref().filter(|amount| amount.count > 0) {
            row(name, bytes(amount.bytes).into(), count_of(amount.count, "object"), creator(amount));
        }
    }
    match memory.leaks.as_deref() {
        None => row("held at the end", cell(&figures.held_at_end_bytes, bytes), String::new(), String::new()),
        Some([]) => row("leaked", cell(&figures.leaked_bytes, bytes), String::new(), String::new()),
        Some(leaks) => leaks.iter().for_each(|leak| {
            let size = leak.amount.bytes.map(bytes).unwrap_or_default();
            row("leaked", size.into(), count_of(leak.amount.count, leak.kind), creator(&leak.amount));
        }),
    }
    page.heading("Memory").table(&table);
    // The other reasons explain rows that are left out.
    let explained = table.footnotes([SIZE_COLUMN]);
    let others = memory.reasons.iter().filter(|&reason| !explained.iter().any(|footnote| footnote == reason));
    others.for_each(|reason| _ = page.styled(style::DIM, &format!("  {reason}")));
}

pub fn render(page: &mut Page, listing: &Listing, selection: Selection, top: usize) {
    if !has_allocations(&listing.memory) {
        match listing.memory.figures().peak_bytes.basis() {
            Basis::Unknown { reason } => page.line(&format!("The trace shows no memory object. {reason}")),
            _ => page.line("The program created no memory object."),
        };
    }
    summary(page, &listing.memory);
    let title = match selection {
        Selection::All => {
            overview(&mut Sections { page, top }, listing);
            "Objects".to_owned()
        }
        Selection::At(ns) => format!(
            "Live at {}: {} in {}",
            time(ns),
            bytes(listing.selected_bytes),
            count_of(listing.selected, "object")
        ),
        Selection::Between(from, to) => format!("Created or released between {} and {}", time(from), time(to)),
    };
    if has_allocations(&listing.memory) {
        page.heading(&title);
    }
    if let Some(change) = &listing.change {
        page.line(&format!(
            "  From {} to {}: {} added and {} removed. Besides, {} came and went.",
            bytes(change.before_bytes),
            bytes(change.after_bytes),
            bytes(change.added_bytes),
            bytes(change.removed_bytes),
            count_of(change.transient, "object")
        ));
    }
    objects(page, &listing.objects);
    more(page, listing.selected as usize - listing.objects.len());
}

fn overview(sections: &mut Sections<'_>, listing: &Listing) {
    let (memory, number) = (&listing.memory, Table::number);
    if let Some(peak) = memory.figures().peak_bytes.unmarked().filter(|&peak| peak > 0) {
        let mut table = Table::new(&[number("from"), number("most live"), Table::text("")]);
        for (ns, most) in highest_in_each_stretch(&listing.curve) {
            table.row([time(ns), bytes(most), bar(most as f64 / peak as f64, BAR_WIDTH)]);
        }
        sections.page.heading("Over time").table(&table);
    }
    let contexts = if memory.contexts.len() > 1 { &memory.contexts[..] } else { &[] };
    sections.section("Contexts", [number("pid"), number("context"), number("peak"), number("at")], contexts, |row| {
        [
            row.process.to_string(),
            row.context.map_or(UNKNOWN.to_owned(), count),
            bytes(row.peak_bytes),
            time(row.peak_ns),
        ]
    });
}

fn highest_in_each_stretch(curve: &[Point]) -> impl Iterator<Item = (u64, u64)> {
    let (first, last) = curve.first().zip(curve.last()).map_or((0, 0), |(first, last)| (first.ns, last.ns));
    let width = (last - first) / CURVE_ROWS + 1;
    (0..CURVE_ROWS).map(move |row| first.saturating_add(row * width)).map(move |start| {
        let (before, after) = curve.split_at(curve.partition_point(|point| point.ns < start));
        let within = after.iter().take_while(|point| point.ns - start < width).map(|point| point.peak_bytes);
        (start, within.chain(before.last().map(|point| point.live_bytes)).max().unwrap_or(0))
    })
}

fn objects(page: &mut Page, rows: &[BlockRow]) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[
        number("pid"),
        text("object"),
        text("kind"),
        number("size"),
        number("created"),
        number("released"),
        number("uses").optional(),
        text("kernels").optional(),
        text("creator").optional(),
        text("flags").optional(),
    ]);
    let many_processes = rows.iter().any(|row| row.process != rows[0].process);
    for row in rows {
        let kind: &str = row.kind.into();
        table.row([
            if many_processes { row.process.to_string() } else { String::new() },
            row.name.clone(),
            row.parent.as_ref().map_or(kind.to_owned(), |parent| format!("{kind} of {parent}")),
            bytes(row.bytes),
            time(row.created_ns),
            if row.leaked == Some(true) { "leaked".to_owned() } else { time(row.released_ns) },
            row.uses.map_or(UNKNOWN.to_owned(), count),
            shortened(&super::names::listed(&row.kernels)),
            place(&row.creator),
            row.flags.as_deref().unwrap_or_default().replace("CL_MEM_", ""),
        ]);
    }
    if !rows.is_empty() {
        page.table(&table);
    }
}
