//! `--vs-project`: how Visual Studio's local debugger would start a project's program.

mod conditions;
mod document;
mod properties;
mod words;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, path};

use anyhow::{Context, Result, bail, ensure};
use clscope_os::Environment;
use document::Document;
use properties::Properties;
use words::Variables;

use super::env_file::Variable;
use crate::saved_text;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Settings {
    pub command: Vec<OsString>,
    pub folder: PathBuf,
    pub variables: Vec<Variable>,
    /// Whether the variables add to the inherited ones, rather than replace them.
    pub merges: bool,
    /// Each `%NAME%` that is not set, and so was left as it is.
    pub unset: BTreeSet<String>,
}

/// Reads the debugger's settings. `file` is the project or its `.user` file. `wanted` is a configuration, a platform,
/// or both with `|` between them.
pub fn read(file: &Path, wanted: Option<&str>, environment: &Environment) -> Result<Settings> {
    let settings = Project::open(file).and_then(|project| project.settings(wanted, Variables::of(environment)));
    settings.with_context(|| format!("cannot take the debugger's settings from {}", file.display()))
}

struct Project {
    path: PathBuf,
    own: Option<Document>,
    user: Option<Document>,
}

impl Project {
    fn open(file: &Path) -> Result<Self> {
        let (file, named) = (path::absolute(file)?, Some(Document::read(file)?));
        let beside = |path: &Path| {
            path.exists().then(|| Document::read(path).with_context(|| path.display().to_string())).transpose()
        };
        Ok(if has_extension(&file, "user") {
            let path = file.with_extension("");
            Self { own: beside(&path)?, user: named, path }
        } else {
            Self { own: named, user: beside(&file.with_added_extension("user"))?, path: file }
        })
    }

    fn settings(&self, wanted: Option<&str>, mut variables: Variables) -> Result<Settings> {
        let folder = self.path.parent().context("it is not a file")?;
        let mut properties = Properties::new(&self.path, self.own.is_some(), self.solution(), &variables);
        if let Some((configuration, platform)) = self.choose(wanted)?.and_then(|chosen| chosen.split_once('|')) {
            properties.configure(configuration, platform);
        }
        self.own.iter().chain(&self.user).try_for_each(|document| properties.evaluate(document, folder))?;
        let setting = |name: &str, default: &str| {
            properties.text(&format!("LocalDebugger{name}"), default).with_context(|| format!("LocalDebugger{name}"))
        };
        let (program, arguments) = (setting("Command", "$(TargetPath)")?, setting("CommandArguments", "")?);
        let (directory, lines) = (setting("WorkingDirectory", "$(ProjectDir)")?, setting("Environment", "")?);
        let merges = !setting("MergeEnvironment", "true")?.eq_ignore_ascii_case("false");

        let assigned = variables.assign(&lines).context("LocalDebuggerEnvironment")?;
        let (program, directory) = (native(&variables.expand(&program)?), native(&variables.expand(&directory)?));
        let arguments = words::split(&variables.expand(&arguments)?).context("LocalDebuggerCommandArguments")?;
        // A bare name is looked for on PATH.
        let is_bare = program.components().count() == 1 && !folder.join(&program).exists();
        let program = if is_bare { program } else { folder.join(program) };
        Ok(Settings {
            command: [program.into()].into_iter().chain(arguments.into_iter().map(OsString::from)).collect(),
            folder: folder.join(directory),
            variables: assigned,
            merges,
            unset: variables.unset,
        })
    }

    /// The configuration that fits `wanted`; of several, the only one that has debugger settings of its own.
    fn choose(&self, wanted: Option<&str>) -> Result<Option<&str>> {
        let documents = || self.own.iter().chain(&self.user);
        let mut seen = BTreeSet::new();
        let all = documents().flat_map(Document::configurations).filter(|name| seen.insert(name.to_lowercase()));
        let all: Vec<_> = all.collect();
        let fits = |name: &&str| {
            let has = |part: &str| name.split('|').any(|own| own.eq_ignore_ascii_case(part.trim()));
            wanted.is_none_or(|wanted| wanted.split('|').all(has))
        };
        let fitting: Vec<_> = all.iter().copied().filter(fits).collect();
        let debugged = BTreeSet::from_iter(documents().flat_map(Document::debugged).map(str::to_lowercase));
        let debugged: Vec<_> = fitting.iter().filter(|name| debugged.contains(&name.to_lowercase())).collect();
        match (&fitting[..], &debugged[..]) {
            (&[only], _) | (_, &[&only]) => Ok(Some(only)),
            _ if all.is_empty() => {
                ensure!(wanted.is_none(), "it names no configuration, so leave out --vs-config");
                Ok(None)
            }
            ([], _) => bail!("it has no configuration {:?}, only: {}", wanted.unwrap_or_default(), all.join(", ")),
            _ => bail!("choose a configuration, as in --vs-config \"{}\", from: {}", fitting[0], fitting.join(", ")),
        }
    }

    /// The nearest solution file that lists the project, in its folder or above.
    fn solution(&self) -> Option<PathBuf> {
        let name = self.path.file_name()?.to_string_lossy().to_lowercase();
        let lists_it = |path: &PathBuf| {
            let text = saved_text::read_string(path, MAX_FILE_BYTES).unwrap_or_default().to_lowercase();
            text.split('"').any(|listed| listed.rsplit(['\\', '/']).next() == Some(&name))
        };
        self.path.ancestors().skip(1).find_map(|folder| {
            let files = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
            let is_solution = |path: &PathBuf| has_extension(path, "sln") || has_extension(path, "slnx");
            files.filter(|path| is_solution(path) && path.is_file()).filter(lists_it).min()
        })
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A path without quotes around it, and with this system's separator.
fn native(path: &str) -> PathBuf {
    Path::new(&path.trim().trim_matches('"').replace('\\', path::MAIN_SEPARATOR_STR)).components().collect()
}
