//! `clscope replay`, as text.

use clscope_model::capture::{Capture, Original};
use clscope_model::count_of;
use clscope_replay::experiment::{Outcome, Tuning, Version};

use super::units::{self, share, time};
use super::{Page, Table, style};

const SIZES_SHOWN: usize = 10;

pub fn sizes(sizes: Option<&[u64]>) -> String {
    sizes.map_or("auto".to_owned(), |sizes| sizes.iter().map(u64::to_string).collect::<Vec<_>>().join("×"))
}

fn shape(original: &Original) -> String {
    format!("{} / {}", sizes(Some(&original.global)), sizes(original.local.as_deref()))
}

/// A sentence on which dispatch was replayed, and how typical it was.
pub fn typicality(number: u64, original: &Original) -> String {
    let own =
        format!("Dispatch {number}, of size {}, took {} in the program.", shape(original), time(original.original_ns));
    match original.peers {
        Some(peers) if peers.dispatches > 1 => format!(
            "{own} The {} of that size took {} to {}, {} on average, and {} of the kernel's time.",
            units::count(peers.dispatches),
            time(peers.min_ns),
            time(peers.max_ns),
            time(peers.mean_ns),
            share(peers.share)
        ),
        Some(peers) if peers.share < 1.0 => format!("{own} That is {} of the kernel's time.", share(peers.share)),
        _ => own,
    }
}

pub fn list(page: &mut Page, captures: &[Capture]) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[
        Table::names("kernel"),
        number("dispatch"),
        number("time"),
        number("data"),
        text("global / local size"),
        text("build"),
        number("process").optional(),
    ]);
    for capture @ Capture { dispatch, original, build, pid, .. } in captures {
        let data = units::bytes(dispatch.objects.iter().fold(0, |sum: u64, object| sum.saturating_add(object.size)));
        table.row([
            capture.readable_name().into_owned(),
            dispatch.number.to_string(),
            time(original.original_ns),
            data,
            shape(original),
            build.clone(),
            pid.to_string(),
        ]);
    }
    match captures {
        [] => page.line("The trace holds no such capture. `clscope record --capture KERNEL` takes some."),
        _ => page.table(&table),
    };
}

pub fn render(page: &mut Page, capture: &Capture, outcome: &Outcome) {
    page.heading(&format!("{} (build {}) on {}", capture.readable_name(), capture.build, capture.device.label));
    page.line(&typicality(capture.dispatch.number, &capture.original));
    outcome.tuning.iter().for_each(|tuning| tried(page, tuning));
    versions(page, outcome);

    let speed = match (outcome.speedup, outcome.speedup_is_clear) {
        (Some(ratio), Some(false)) => format!("No clear difference in speed ({ratio:.2}×). "),
        (Some(ratio @ 1.0..), _) => format!("{ratio:.2} times as fast. "),
        (Some(ratio), _) => format!("Slower: it takes {:.2} times as long. ", 1.0 / ratio),
        (None, _) if outcome.tuning.is_some() => {
            "Keep the local size that you have: no other is clearly faster. ".to_owned()
        }
        (None, _) => String::new(),
    };
    let (style, output) = match (outcome.output_matches, outcome.baseline.is_some()) {
        (Some(true), true) if outcome.differences.is_empty() => (style::GOOD, "The output is the same, bit for bit."),
        (Some(true), true) => (style::GOOD, "The output is within the tolerance:"),
        (Some(true), false) => (style::PLAIN, "The output is the same in every run."),
        (Some(false), _) => (style::WARNING, "The output differs:"),
        (None, true) => (style::WARNING, "The output differs, but so does the unchanged kernel's from run to run:"),
        (None, false) => (style::PLAIN, "The output differs from run to run."),
    };
    page.gap().styled(style, &format!("{speed}{output}"));
    outcome.differences.iter().for_each(|difference| _ = page.line(&format!("  {difference}")));
    outcome.problems.iter().for_each(|problem| _ = page.gap().problem(problem));
}

fn versions(page: &mut Page, outcome: &Outcome) {
    let (text, number) = (Table::text, Table::number);
    let columns = [
        text(" "),
        number("median"),
        number("middle half"),
        number("min").optional(),
        number("max").optional(),
        number("runs"),
        text("local size"),
        text("global size"),
        text("device"),
    ];
    let mut table = Table::new(&columns);
    let has_moved = outcome.baseline.as_ref().is_some_and(|baseline| baseline.device != outcome.subject.device);
    let is_resized = outcome.baseline.as_ref().is_some_and(|baseline| baseline.global != outcome.subject.global);
    let subject = (if outcome.baseline.is_some() { "changed" } else { "replay" }, &outcome.subject);
    for (title, Version { device, global, local, timing }) in
        outcome.baseline.iter().map(|baseline| ("unchanged", baseline)).chain([subject])
    {
        table.row([
            title.to_owned(),
            time(timing.median_ns),
            format!("{} to {}", time(timing.p25_ns), time(timing.p75_ns)),
            time(timing.min_ns),
            time(timing.max_ns),
            timing.repeats.to_string(),
            sizes(local.as_deref()),
            if is_resized { sizes(Some(global)) } else { String::new() },
            if has_moved { device.clone() } else { String::new() },
        ]);
    }
    page.gap().table(&table);
}

fn tried(page: &mut Page, tuning: &Tuning) {
    let mut tried: Vec<_> = tuning.tried.iter().collect();
    tried.sort_by_key(|tried| tried.median_ns.unwrap_or(u64::MAX));
    let best = tried.iter().position(|tried| Some(&tried.local) == tuning.best.as_ref());
    let mut table = Table::new(&[Table::text("local size"), Table::number("median"), Table::text(" ")]);
    for (place, tried) in tried.iter().enumerate().filter(|&(place, _)| place < SIZES_SHOWN || Some(place) == best) {
        let remark = match (&tried.failure, tried.output_matches) {
            (Some(failure), _) => failure,
            (_, Some(false)) => "another output",
            _ if Some(place) == best => "the best",
            _ => "",
        };
        table.row([sizes(Some(&tried.local)), time(tried.median_ns), remark.to_owned()]);
    }
    let unsound = tried.iter().filter(|tried| tried.failure.is_some() || tried.output_matches == Some(false)).count();
    let legal = count_of(tuning.legal as u64, "legal size");
    page.heading(&format!("Tried {} of {legal}; {unsound} failed or gave another output", tried.len())).table(&table);
    if tuning.keeps_groups == Some(true) {
        page.line("Each group has a job of its own, so the global size was changed with the local one.");
    }
}
