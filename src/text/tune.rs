//! `clscope tune`, as text.

use std::path::Path;

use clscope_format::problem::Code;
use clscope_model::count_of;
use clscope_model::manifest::file_name;
use clscope_postprocess::{Patch, Tuned};
use clscope_tune::{Kept, Outcome};

use super::replay::typicality;
use super::units::{UNKNOWN, time};
use super::{Page, Table, quoted, style};

const NEAR_MISSES_SHOWN: usize = 3;

/// The file and the lines that a change touches: the user's own, or else the source's.
pub fn place(kept: &Kept, patch: Option<&Patch>) -> (Option<String>, Vec<u32>) {
    let homes: Option<Vec<_>> = kept.lines.iter().map(|&line| patch?.home_of(line)).collect();
    match homes.as_deref() {
        Some([]) => (None, Vec::new()),
        Some(homes @ [(file, _), ..]) => (
            Some(file.display().to_string()),
            homes.iter().filter(|(own, _)| own == file).map(|&(_, line)| line).collect(),
        ),
        None => (Some("<source>".to_owned()), kept.lines.clone()),
    }
}

pub fn render(page: &mut Page, Tuned { capture, outcome, patch }: &Tuned, file: Option<&Path>) {
    page.heading(&format!("{} (build {}) on {}", capture.readable_name(), capture.build, capture.device.label));
    page.line(&typicality(capture.dispatch.number, &capture.original));
    let (tried, Outcome { differing, crashed, .. }) = (count_of(outcome.tried as u64, "variant"), outcome);
    page.line(&format!("Tried {tried}, of which {differing} gave another output and {crashed} crashed or hung."));
    if !outcome.changes.is_empty() {
        result(page, outcome);
        changes(page, outcome, patch.as_ref());
    } else if outcome.problems.iter().any(|problem| problem.is(Code::TuningCutShort)) {
        page.gap().line("None of those is clearly faster, but the search did not finish.");
    } else if !outcome.near_misses.is_empty() {
        page.gap().line("Nothing is clearly faster without a change in the output: keep what you have, or allow one.");
    } else {
        page.gap().styled(style::GOOD, "Nothing is clearly faster: keep what you have.");
    }
    if !outcome.near_misses.is_empty() {
        page.heading("With a --tolerance");
    }
    for miss in outcome.near_misses.iter().take(NEAR_MISSES_SHOWN) {
        page.line(&format!("{:.2} times as fast, with an error of {:.1e}: {}.", miss.gain, miss.error, miss.text));
    }
    match (patch, file) {
        (Some(Patch { folder: Some(folder), .. }), Some(file)) => {
            let file = std::path::absolute(file).unwrap_or(file.into());
            let [folder, file] = [folder, &file].map(|path| quoted(&path.to_string_lossy()));
            page.heading("To apply the patch")
                .verbatim(style::PLAIN, &format!("  patch -p1 --binary -d {folder} -i {file}"));
        }
        (Some(_), Some(file)) => _ = page.gap().line(&format!("The patch is in {}.", file.display())),
        (Some(patch), None) => {
            page.heading("The edits, which --patch FILE writes");
            String::from_utf8_lossy(&patch.diff).lines().for_each(|line| _ = page.verbatim(style::PLAIN, line));
        }
        (None, _) if !outcome.changes.is_empty() => {
            _ = page.gap().line("The source stays as it is, so there is no patch.")
        }
        (None, _) => {}
    }
    outcome.problems.iter().for_each(|problem| _ = page.gap().problem(problem));
}

fn result(page: &mut Page, outcome: &Outcome) {
    let times =
        outcome.captures.first().map(|it| format!(": {} in place of {}", time(it.tuned_ns), time(it.original_ns)));
    let about = if outcome.is_confirmed { "" } else { "About " };
    let output = match outcome.output_matches {
        None => "The output cannot be checked".to_owned(),
        Some(_) if outcome.error == 0.0 => "The output is the same".to_owned(),
        Some(_) => format!("The output's largest relative error is {:.1e}", outcome.error),
    };
    let (others, overall) = match (outcome.captures.len(), outcome.overall_speedup) {
        (count @ 2.., Some(overall)) => {
            (format!(", in all {count} captures"), format!(" Over those, it is {overall:.2} times as fast."))
        }
        _ => Default::default(),
    };
    let speed = format!("{about}{:.2} times as fast{}.", outcome.speedup, times.unwrap_or_default());
    page.gap().styled(style::GOOD, &format!("{speed} {output}{others}.{overall}"));
}

fn changes(page: &mut Page, outcome: &Outcome, patch: Option<&Patch>) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[number(" "), number("gain"), text("output"), text("where"), text("change")]);
    for (index, kept) in (1..).zip(&outcome.changes) {
        let (file, lines) = place(kept, patch);
        let more = if lines.len() > 1 { format!(" and {} more", lines.len() - 1) } else { String::new() };
        table.row([
            format!("{index}"),
            kept.gain.map_or(UNKNOWN.to_owned(), |gain| format!("{gain:.2}×")),
            kept.changes_output.map_or(UNKNOWN, |changes| if changes { "rounds" } else { "same" }).to_owned(),
            file.map_or("host".to_owned(), |file| format!("{}:{}{more}", file_name(&file), lines[0])),
            kept.text.clone(),
        ]);
    }
    page.gap().table(&table);
    type Words = fn(&Kept) -> &Option<String>;
    let parts: [(_, Words); 2] = [("In the host's code", |kept| &kept.host), ("This assumes", |kept| &kept.assumes)];
    for (title, words) in
        parts.into_iter().filter(|(_, words)| outcome.changes.iter().any(|kept| words(kept).is_some()))
    {
        page.heading(title);
        for (index, kept) in (1..).zip(&outcome.changes) {
            words(kept).iter().for_each(|words| _ = page.labelled(style::DIM, &format!("{index}."), words));
        }
    }
}
