//! Bridges the gaps between AMD's way of reading a command line and clap's.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::Args as _;

use super::Args;
use super::args::not_honoured;
use crate::text;

const NAMES: [&str; 3] = ["sprofile", "rcprof", "CodeXLGpuProfiler"];

/// Leaves any other command's words as they are.
pub fn translate(words: Vec<OsString>) -> Vec<OsString> {
    let own_name =
        words.first().and_then(|path| Path::new(path).file_stem()).and_then(OsStr::to_str).unwrap_or_default();
    let own_name = own_name.trim_end_matches("-x64").trim_end_matches("32");
    let second = words.get(1).and_then(|word| word.to_str());
    let (name, rest) = match NAMES
        .into_iter()
        .find(|&name| name == own_name || cfg!(windows) && name.eq_ignore_ascii_case(own_name))
    {
        // A copy under such a name starts its helpers by that name too.
        Some(name) if second != Some("internal") => (name, &words[1..]),
        None if second == Some(NAMES[0]) => (NAMES[0], &words[2..]),
        _ => return words,
    };
    let start = ["clscope", NAMES[0]].into_iter().chain((name == NAMES[0]).then_some("--split-lone-argument"));
    start.map(OsString::from).chain(known_words(rest)).collect()
}

/// AMD's profiler passed over options that it did not know, so scripts may have some.
fn known_words(mut words: &[OsString]) -> Vec<OsString> {
    let mut command = Args::augment_args(clap::Command::new(NAMES[0]));
    command.build();
    let mut known = Vec::new();
    while let [word, rest @ ..] = words
        && let Some(option) = word.to_str().filter(|word| word.starts_with('-') && *word != "--")
    {
        words = rest;
        let (name, has_value) = option.split_once('=').map_or((option, false), |(name, _)| (name, true));
        let is_named = |argument: &&clap::Arg| match name.strip_prefix("--") {
            Some(long) => argument
                .get_long()
                .into_iter()
                .chain(argument.get_all_aliases().unwrap_or_default())
                .any(|own| own == long),
            None => argument.get_short().is_some_and(|short| name[1..].chars().eq([short])),
        };
        let number_follows =
            || rest.first().and_then(|next| next.to_str()).is_some_and(|next| next.parse::<u64>().is_ok());
        match command.get_arguments().find(is_named) {
            // As CodeXL had it.
            Some(_) if option == "-d" && !number_follows() => known.push("--startdisabled".into()),
            Some(argument) => {
                let values = usize::from(argument.get_action().takes_values() && !has_value).min(rest.len());
                known.extend([word].into_iter().chain(&rest[..values]).cloned());
                words = &rest[values..];
            }
            None if option == "--showdoc" => known.push("--help".into()),
            None => text::tell_problem(&not_honoured(
                option,
                "is no option that clscope knows, and is passed over",
                "--help lists them.",
            )),
        }
    }
    known.extend_from_slice(words);
    known
}

/// At spaces outside double quotes. A backslash is part of a path.
pub fn split(text: &str) -> Vec<OsString> {
    let mut is_quoted = false;
    let words = text.split(|character: char| {
        is_quoted ^= character == '"';
        character.is_whitespace() && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "").into()).collect()
}
