//! Stores the functions and lines of a trace's stacks, while the program's binaries are at hand.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::stacks::StoredStacks;
use clscope_model::{Problem, Trace};
use clscope_os::{self as os, wording};
use clscope_symbols::RawStacks;

use crate::Request;
use crate::pipeline::store;

/// Returns what the user should know of the result.
pub fn resolve(trace: &Trace, request: &Request, layers: &[PathBuf], folder: &Path) -> Vec<Problem> {
    let mut raw = RawStacks::read(trace);
    let mut problems = Vec::from_iter(unread_python(std::mem::take(&mut raw.python_failures)));
    problems.extend(replaced_files(std::mem::take(&mut raw.replaced)));
    let layers = Vec::from_iter(layers.iter().filter_map(|layer| dunce::canonicalize(layer).ok()));
    let is_between = |module: &str| os::is_loader(module.as_ref()) || layers.iter().any(|layer| layer == module);
    let stacks = raw.resolve(&request.own_code, is_between);
    if stacks.logs.is_empty() {
        return problems;
    }
    if let Err(error) = store(&folder.join(layout::STACKS), &stacks) {
        let message = format!("The call sites could not be stored: {error}.");
        problems.push(Problem::warning(Code::NoCallSites, message, "Record to a disk with room (-o)."));
    } else if problems.is_empty() && has_no_lines(&stacks) {
        let message = "The code that calls OpenCL has no line table, so call sites show only functions or addresses.";
        problems.push(Problem::note(Code::NoCallSites, message, wording::KEEP_LINES));
    }
    problems
}

fn has_no_lines(stacks: &StoredStacks) -> bool {
    stacks.logs.values().flatten().flatten().all(|&(_, site)| stacks.tree.frames[site].line.is_none())
}

fn replaced_files(paths: BTreeSet<String>) -> Option<Problem> {
    let path = paths.first()?;
    let others = if paths.len() > 1 { format!(", and {} more", paths.len() - 1) } else { String::new() };
    Some(Problem::note(
        Code::NoCallSites,
        format!("Call sites have no lines in code that was replaced or deleted while it ran: {path}{others}."),
        "Leave the program's files alone until the recording has ended, or run a copy of them.",
    ))
}

fn unread_python(reasons: BTreeSet<String>) -> Option<Problem> {
    let reasons = Some(Vec::from_iter(reasons).join("; ")).filter(|reasons| !reasons.is_empty())?;
    Some(Problem::note(
        Code::NoPythonFrames,
        format!("Stacks lack the frames of a Python interpreter, because {reasons}."),
        "clscope reads 64-bit CPython 3.9 to 3.14. Run the program on one of those.",
    ))
}
