//! The files that options name, each with an item on a line.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use clscope_amd::pages::Rules;
use clscope_format::api::Function;
use clscope_record::env_file::Variable;
use clscope_record::saved_text;

use super::args::not_honoured;
use crate::text;

const MAX_BYTES: u64 = 4 << 20;

fn lines(path: &Path) -> Result<Vec<String>> {
    let text = saved_text::read_string(path, MAX_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).map(str::to_owned).collect())
}

/// Of functions, counters or kernels, none of which holds what a spreadsheet puts around a cell.
pub fn names(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<BTreeSet<String>> {
    let lines = paths.into_iter().map(|path| lines(path.as_ref())).collect::<Result<Vec<_>>>()?.concat();
    let names = lines.iter().map(|line| line.trim_matches(|c: char| c.is_whitespace() || "\",;".contains(c)));
    Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

pub fn tell_unused<'a>(option: &str, effect: &str, fix: &str, items: impl IntoIterator<Item = &'a str>) {
    let items = Vec::from_iter(items);
    if !items.is_empty() {
        text::tell_problem(
            &not_honoured(option, effect, fix).with_evidence([clscope_model::clipped(&items.join(", "), 600)]),
        );
    }
}

pub fn functions(path: Option<&Path>) -> Result<Vec<Function>> {
    let names = names(path)?;
    let unknown = names.iter().map(String::as_str).filter(|name| Function::named(name).next().is_none());
    tell_unused("-F", "names functions that clscope does not know", "Check their spelling.", unknown);
    Ok(names.iter().flat_map(|name| Function::named(name)).collect())
}

pub fn rules(path: Option<&Path>) -> Result<Rules> {
    let lines = names(path)?;
    let (rules, unknown) = Rules::parse(lines.iter().map(String::as_str));
    tell_unused(
        "-R",
        "has lines that name no rule for OpenCL",
        "Write APITrace.APIRules.RULE=True, or =False.",
        unknown,
    );
    Ok(rules)
}

/// Nothing is trimmed, unquoted or expanded. In an option, a comma parts two variables if a name and `=` follow it.
pub fn variables(file: Option<&Path>, options: &[String]) -> Result<Vec<Variable>> {
    let mut assignments = file.map(lines).transpose()?.unwrap_or_default();
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    for (position, piece) in options.iter().flat_map(|option| option.split(',').enumerate()) {
        let continues = position > 0 && !piece.split_once('=').is_some_and(|(name, _)| is_name(name));
        match assignments.last_mut().filter(|_| continues) {
            Some(last) => last.extend([",", piece]),
            None => assignments.push(piece.to_owned()),
        }
    }
    let pairs = assignments.iter().map(|assignment| assignment.split_once('=').unwrap_or((assignment, "")));
    Ok(pairs.filter(|(name, _)| !name.is_empty()).map(|(name, value)| (name.into(), value.into())).collect())
}
