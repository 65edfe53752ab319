//! Keeps the captures that the user asked for, and deletes those that served only for measuring.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clscope_format::capture::Wanted;
use clscope_format::problem::Code;
use clscope_format::{layout, pattern};
use clscope_model::capture::{Capture, Captures, Gathered, Launched};
use clscope_model::{Launcher, Problem, count_of, kernel_name, units};
use clscope_replay::included_headers;

use super::signature;
use crate::pipeline::store;

/// The programs of all captured kernels, with the headers that they include, which are still at hand.
pub fn programs(gathered: &Gathered, launcher: &Launcher) -> Captures {
    let mut captures = Captures::default();
    let captured = gathered.kernels.iter().filter(|launched| !launched.captures.is_empty());
    for recipe in captured.filter_map(|launched| launched.recipe.as_ref()) {
        if captures.recipes.insert(recipe.id.clone(), recipe.clone()).is_none() {
            captures.headers.extend(included_headers(recipe, launcher.manifest.working_directory.as_ref()));
        }
    }
    captures
}

fn wants(wanted: &Wanted, kernel: &str, number: u64) -> bool {
    kernel_name::matches(&wanted.pattern, kernel) && (wanted.numbers.is_empty() || wanted.numbers.contains(&number))
}

/// Stores the captures that `--capture` asked for, and deletes the rest. Returns what the user should know.
pub fn wanted(wanted: &[Wanted], gathered: &Gathered, mut kept: Captures, launcher: &Launcher) -> Vec<Problem> {
    let all = gathered.kernels.iter().flat_map(|launched| &launched.captures);
    let is_wanted =
        |capture: &&Capture| wanted.iter().any(|wanted| wants(wanted, &capture.kernel, capture.dispatch.number));
    let sign =
        |capture: &Capture| signature::of(&kept.replayable(capture, launcher)?, &launcher.manifest.environment).ok();
    kept.captures = all.filter(is_wanted).map(|capture| Capture { seal: sign(capture), ..capture.clone() }).collect();
    kept.recipes.retain(|build, _| kept.captures.iter().any(|capture| capture.build == *build));

    let mut problems: Vec<_> = wanted.iter().flat_map(|wanted| misses(wanted, gathered)).collect();
    let store_list = || store(&launcher.folder.join(layout::CAPTURES), &kept);
    if let Err(error) = if kept.captures.is_empty() { Ok(()) } else { store_list() } {
        let message = format!("The captures could not be stored: {error}.");
        problems.push(Problem::warning(Code::CaptureFailed, message, "Record to a disk with room (-o)."));
        kept.captures.clear();
    }
    let bytes = delete_others(&kept.captures, &launcher.folder);
    problems.extend(disclosure(kept.captures.len(), bytes, gathered.cost_ns));
    problems
}

/// Deletes the captured data unless the trace lists it: the program's data must not stay behind unannounced.
pub fn abandon(launcher: &Path) {
    if !launcher.join(layout::CAPTURES).exists() {
        delete_others(&[], launcher);
    }
}

/// Deletes the data of all captures but `kept`, and returns the size of theirs.
fn delete_others(kept: &[Capture], folder: &Path) -> u64 {
    let (needed, mut bytes) = (BTreeSet::from_iter(kept.iter().flat_map(|capture| &capture.files)), 0);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if needed.contains(&name) {
            bytes += entry.metadata().map_or(0, |file| file.len());
        } else if name == layout::CAPTURE_REQUEST
            || entry.path().extension() == Some(layout::CAPTURE_EXTENSION.as_ref())
        {
            fs::remove_file(entry.path()).unwrap_or_else(|error| log::warn!("cannot remove {name}: {error}"));
        }
    }
    bytes
}

fn disclosure(kept: usize, bytes: u64, cost_ns: u64) -> Option<Problem> {
    let cost = format!(
        "Capturing held the program up for about {}, which is in no call's or command's time.",
        units::time(cost_ns)
    );
    let (message, fix) = match kept {
        0 if cost_ns == 0 => return None,
        0 => (
            format!("{cost} The copies of its data have been deleted."),
            "For an undisturbed timeline, record without --lines and --counters.",
        ),
        _ => (
            format!(
                "The trace holds {} of the program's own data, in {}. {cost}",
                units::bytes(bytes),
                count_of(kept as u64, "capture")
            ),
            "Share it only with those who may see that data. `clscope replay` runs a capture.",
        ),
    };
    Some(Problem::note(Code::CapturedData, message, fix))
}

fn misses(wanted: &Wanted, gathered: &Gathered) -> Vec<Problem> {
    const LISTED: usize = 20;
    let run = &gathered.run;
    let matching = || gathered.kernels.iter().filter(|launched| run.kernel_matches(launched.kernel, &wanted.pattern));
    let name = |launched: &Launched| &*run.kernels[launched.kernel].name;
    if let Some(missed) = matching().map(name).find(|name| !pattern::may_match(&wanted.pattern, name)) {
        let message = format!(
            "{} was not captured: while the program ran, its mangled name was not seen to fit {:?}.",
            kernel_name::readable(missed),
            wanted.pattern
        );
        return vec![Problem::warning(Code::NotCaptured, message, format!("Record again with --capture {missed}."))];
    }
    if matching().next().is_none() {
        let names = BTreeSet::from_iter(gathered.kernels.iter().take(LISTED).map(|it| run.readable_name(it.kernel)));
        let ran = (!names.is_empty()).then(|| format!("those that ran include {}", Vec::from_iter(names).join(", ")));
        let message = format!("Nothing was captured for {:?}: no such kernel ran.", wanted.pattern);
        return vec![Problem::warning(Code::NotCaptured, message, "Check its name.").with_evidence(ran)];
    }
    if wanted.numbers.is_empty() {
        let uncaptured = matching().filter(|launched| launched.captures.is_empty());
        return uncaptured.filter_map(|launched| Some(launched.refusals.last()?.1.clone())).collect();
    }
    let refusals =
        matching().flat_map(|launched| &launched.refusals).filter(|(number, _)| wanted.numbers.contains(number));
    let captured = matching().flat_map(|launched| &launched.captures).map(|capture| capture.dispatch.number);
    let reached: BTreeSet<_> = refusals.clone().map(|(number, _)| *number).chain(captured).collect();
    let unreached = wanted.numbers.iter().find(|number| !reached.contains(number)).map(|number| {
        let message =
            format!("Dispatch {number} of {} was not captured: no process launched it that often.", wanted.pattern);
        Problem::warning(Code::NotCaptured, message, "`clscope report` counts each kernel's dispatches.")
    });
    refusals.take(LISTED).map(|(_, refusal)| refusal.clone()).chain(unreached).collect()
}
