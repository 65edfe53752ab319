//! What a kernel would gain without each of its hot parts.

use clscope_model::profile::{KernelLines, Saving, SavingKind};

use super::{View, heat, line_name};
use crate::text::units::{bar, share, time};
use crate::text::{Page, Table, shortened, style};

/// Smaller savings are summed up in one line.
const WORTH_SHOWING: f64 = 0.02;
const OVERLAPS_SHOWN: usize = 2;
const REFUSALS_SHOWN: usize = 4;

pub fn render(page: &mut Page, kernel: &KernelLines, view: View) {
    let (mut measured, refused): (Vec<_>, Vec<_>) = kernel.savings.iter().partition(|saving| saving.share.is_some());
    measured.sort_by(|a, b| b.share.unwrap_or(0.0).total_cmp(&a.share.unwrap_or(0.0)));
    let is_shown =
        |saving: &&Saving| view.every_line || saving.share > Some(WORTH_SHOWING.max(saving.error.unwrap_or(0.0)));
    let (shown, small): (Vec<_>, Vec<_>) = measured.into_iter().partition(is_shown);
    if let Some(on) = kernel.experimented.filter(|_| !kernel.savings.is_empty()) {
        let title = format!(
            "  Savings, measured with one part off at a time, on dispatch {} ({}):",
            on.dispatch,
            time(on.replay_ns)
        );
        page.gap().line(&title);
    }

    let (text, number) = (Table::text, Table::number);
    let mut table =
        Table::new(&[number("saves"), number("±"), number("time").optional(), text(" "), number("lines"), text("if")]);
    for saving in &shown {
        let (part, slower) = (saving.share.unwrap_or(0.0), if saving.is_slower { ", which is slower" } else { "" });
        let error = format!("{:.1}", saving.error.unwrap_or(0.0) * 100.0);
        let change = format!("{}{slower}", change(saving));
        table.styled_row(
            heat(part),
            [share(part), error, time(saving.time_ns), bar(part, super::BAR_WIDTH), place(kernel, saving), change],
        );
    }
    if !shown.is_empty() {
        page.table(&table);
    }
    overlaps(page, kernel, view);
    if !small.is_empty() {
        let list = Vec::from_iter(small.iter().map(|saving| format!("{} ({})", change(saving), place(kernel, saving))));
        page.styled(style::DIM, &format!("  No clear gain if {}.", list.join("; ")));
    }

    // An access that is coalesced already, or small, needs no mention.
    let is_news = |saving: &&&Saving| view.every_line || !saving.is_needless;
    let refused = Vec::from_iter(refused.iter().filter(is_news));
    let limit = if view.every_line { refused.len() } else { REFUSALS_SHOWN };
    for saving in refused.iter().take(limit) {
        let reason = saving.reason.as_deref().unwrap_or_default();
        page.styled(
            style::DIM,
            &format!("  Not measured, if {} ({}). {reason}", change(saving), place(kernel, saving)),
        );
    }
    if refused.len() > limit {
        page.styled(style::DIM, &format!("  And {} more, which --all shows.", refused.len() - limit));
    }
}

fn overlaps(page: &mut Page, kernel: &KernelLines, view: View) {
    let pairs = kernel.savings.iter().enumerate().flat_map(|(index, one)| {
        let later = one.overlaps.iter().filter(move |overlap| overlap.with > index);
        later.filter_map(move |overlap| Some((one, kernel.savings.get(overlap.with)?, overlap)))
    });
    for (one, other, overlap) in pairs.take(if view.every_line { usize::MAX } else { OVERLAPS_SHOWN }) {
        let sum = one.share.unwrap_or(0.0) + other.share.unwrap_or(0.0);
        let how = if overlap.share > sum { "hide one another" } else { "overlap" };
        let [one, other] = [one, other].map(|saving| format!("{} ({})", subject(saving), place(kernel, saving)));
        page.line(&format!(
            "  Savings do not add up: {one} and {other} {how}. Together they save {}.",
            share(overlap.share)
        ));
    }
}

fn place(kernel: &KernelLines, saving: &Saving) -> String {
    let first = line_name(kernel, &saving.file, saving.first_line);
    if saving.first_line == saving.last_line { first } else { format!("{first}-{}", saving.last_line) }
}

fn subject(saving: &Saving) -> String {
    let text = shortened(&saving.text);
    match (saving.what, saving.count) {
        (SavingKind::Loop, _) => "the loop".to_owned(),
        (SavingKind::Call | SavingKind::Atomics, _) => format!("{text}()"),
        (_, 0 | 1) => text.to_string(),
        (_, count) => format!("{text}, with {} like it,", count - 1),
    }
}

fn change(saving: &Saving) -> String {
    let how = match saving.what {
        SavingKind::Coalesced => "were coalesced",
        SavingKind::Cached => "always hit the cache",
        _ => "were gone",
    };
    format!("{} {how}", subject(saving))
}
