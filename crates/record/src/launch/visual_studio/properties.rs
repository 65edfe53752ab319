//! Works out MSBuild's `$(Name)` macros, without Visual Studio's own files.
//!
//! A project is full of macros that only those files define. So one that is unknown spoils just the properties that use
//! it, and is an error only if the debugger's settings are among them.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};

use super::conditions::{self, settled_by};
use super::document::{Action, Document, Entry};
use super::native;
use super::words::Variables;

const MAX_IMPORT_DEPTH: usize = 32;
/// The limit on all expansions together. A property that repeats itself doubles each time.
const MAX_EXPANDED_BYTES: usize = 256 << 20;

/// Why a value cannot be had.
pub type Unknown = Rc<str>;

pub struct Properties<'a> {
    /// The properties, by name in lower case. Values keep MSBuild's `%XX` escapes.
    values: HashMap<String, Result<String, Unknown>>,
    variables: &'a Variables,
    project: &'a Path,
    has_project: bool,
    imported: HashSet<PathBuf>,
    depth: usize,
    expanded_bytes: Cell<usize>,
}

impl<'a> Properties<'a> {
    pub fn new(project: &'a Path, has_project: bool, solution: Option<PathBuf>, variables: &'a Variables) -> Self {
        let (values, imported, depth, expanded_bytes) = Default::default();
        let mut properties = Self { values, variables, project, has_project, imported, depth, expanded_bytes };
        properties.describe("Project", project);
        solution.inspect(|solution| properties.describe("Solution", solution));
        let (folder, name) = (project.parent().unwrap_or(project), project.file_stem().unwrap_or_default());
        properties.set("MSBuildProjectDirectory", &folder.to_string_lossy());
        properties.set("MSBuildProjectName", &name.to_string_lossy());
        properties
    }

    pub fn configure(&mut self, configuration: &str, platform: &str) {
        self.set("Configuration", configuration);
        self.set("ConfigurationName", configuration);
        self.set("Platform", platform);
        self.set("PlatformName", platform);
        let target = if platform.eq_ignore_ascii_case("Win32") { "x86" } else { platform };
        self.set("PlatformTarget", target);
        self.set("PlatformShortName", target);
    }

    fn set(&mut self, name: &str, value: &str) {
        self.values.insert(name.to_lowercase(), Ok(escaped(value)));
    }

    fn describe(&mut self, prefix: &str, file: &Path) {
        let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let folder = with_separator(file.parent().unwrap_or(file));
        let parts = [
            ("Path", file.to_string_lossy().into_owned()),
            ("Dir", folder),
            ("FileName", text(file.file_name())),
            ("Name", text(file.file_stem())),
            ("Ext", format!(".{}", text(file.extension()))),
        ];
        parts.iter().for_each(|(suffix, value)| self.set(&format!("{prefix}{suffix}"), value));
    }

    /// Applies a document's properties and imports. `folder` is the document's own.
    pub fn evaluate(&mut self, document: &Document, folder: &Path) -> Result<()> {
        for Entry { action, conditions } in &document.entries {
            self.set("MSBuildThisFileDirectory", &with_separator(folder));
            let holds = |condition: &Rc<str>| conditions::holds(condition, self, folder);
            #[allow(clippy::manual_try_fold, reason = "a false condition settles it, even after an error")]
            let applies = conditions.iter().map(holds).fold(Ok(true), |all, next| settled_by(false, all, next));
            match (action, applies) {
                (_, Ok(false)) | (Action::Import(_), Err(_)) => {}
                (Action::Set { name, value }, applies) => {
                    let name = name.to_lowercase();
                    // `$(Name)` within its own value stands for what was inherited, if anything was.
                    if self.is_unset(&format!("$({name})")) {
                        self.values.insert(name.clone(), Ok(String::new()));
                    }
                    self.values.insert(name, applies.and_then(|_| self.expand(value)));
                }
                (Action::Import(file), Ok(true)) => self.import(file, folder)?,
            }
        }
        Ok(())
    }

    /// Applies a property sheet. Visual Studio's own files, whose place is unknown, are passed over.
    fn import(&mut self, file: &str, folder: &Path) -> Result<()> {
        let path = self.resolve(file).ok().and_then(|file| folder.join(native(&file)).canonicalize().ok());
        let Some(path) = path.filter(|path| path.is_file() && self.imported.insert(path.clone())) else {
            return Ok(());
        };
        ensure!(self.depth < MAX_IMPORT_DEPTH, "its imports nest past the limit of {MAX_IMPORT_DEPTH}");
        let document = Document::read(&path).with_context(|| path.display().to_string())?;
        // Not the canonical path, which on Windows has a prefix that many programs cannot read.
        let path = self.resolve(file).map_or(path, |file| folder.join(native(&file)));
        self.depth += 1;
        self.evaluate(&document, path.parent().unwrap_or(folder))?;
        self.depth -= 1;
        Ok(())
    }

    /// A property's final value, or that of `default` if it is blank.
    pub fn text(&self, name: &str, default: &str) -> Result<String> {
        let value = self.values.get(&name.to_lowercase()).cloned();
        let value = value.filter(|value| !value.as_ref().is_ok_and(|value| value.trim().is_empty()));
        let value = value.unwrap_or_else(|| self.expand(default)).map_err(|unknown| anyhow!("{unknown}"))?;
        Ok(self.unescaped(value.trim()))
    }

    pub fn resolve(&self, text: &str) -> Result<String, Unknown> {
        self.expand(text).map(|text| self.unescaped(&text))
    }

    /// Whether `text` is one macro, which nothing has set.
    pub fn is_unset(&self, text: &str) -> bool {
        let name = text.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')).filter(|name| is_name(name));
        name.map(str::to_lowercase).is_some_and(|key| {
            !self.values.contains_key(&key) && self.variables.get(&key).is_none() && self.default(&key).is_none()
        })
    }

    fn expand(&self, mut text: &str) -> Result<String, Unknown> {
        let mut expanded = String::new();
        while let Some((before, (name, after))) =
            text.split_once("$(").and_then(|(before, rest)| Some((before, rest.split_once(')')?)))
        {
            let value = self.value(name.trim())?;
            self.expanded_bytes.update(|bytes| bytes.saturating_add(value.len()));
            expanded.extend([before, &value]);
            text = after;
        }
        Ok(expanded + text)
    }

    fn value(&self, name: &str) -> Result<String, Unknown> {
        if self.expanded_bytes.get() > MAX_EXPANDED_BYTES {
            return Err(format!("its macros expand past the limit of {} MiB", MAX_EXPANDED_BYTES >> 20).into());
        }
        let key = name.to_lowercase();
        let given = self.values.get(&key).cloned().or_else(|| self.variables.get(name).map(|value| Ok(escaped(value))));
        given.or_else(|| self.default(&key)).unwrap_or_else(|| {
            let cause = match &*key {
                _ if !is_name(name) => {
                    return Err(format!("$({name}) is a function, which clscope does not run").into());
                }
                _ if key.starts_with("solution") => "no solution in or above the project's folder lists the project",
                "outdir" | "targetname" | "targetext" | "targetpath" | "targetdir" | "targetfilename" => {
                    "the project's own file is not beside this one"
                }
                _ => "it is not in the project, its property sheets or the environment",
            };
            Err(format!("$({name}) is unknown: {cause}. Give it with --env {name}=VALUE").into())
        })
    }

    /// The value that Visual Studio's own files would have given a property.
    fn default(&self, key: &str) -> Option<Result<String, Unknown>> {
        let is = |text: &str, wanted: &str| self.expand(text).is_ok_and(|value| value.eq_ignore_ascii_case(wanted));
        let formula = match key {
            _ if !self.has_project => return None,
            "outdir" if is("$(Platform)", "Win32") => r"$(SolutionDir)$(Configuration)\",
            "outdir" => r"$(SolutionDir)$(Platform)\$(Configuration)\",
            "targetname" => "$(ProjectName)",
            "targetext" if is("$(ConfigurationType)", "DynamicLibrary") => ".dll",
            "targetext" if is("$(ConfigurationType)", "StaticLibrary") => ".lib",
            "targetext" => ".exe",
            "targetfilename" => "$(TargetName)$(TargetExt)",
            "targetpath" => "$(TargetDir)$(TargetFileName)",
            "targetdir" => {
                let folder = self.project.parent()?;
                let absolute = |out: String| escaped(&with_separator(&folder.join(native(&self.unescaped(&out)))));
                return Some(self.value("OutDir").map(absolute));
            }
            _ => return None,
        };
        Some(self.expand(formula))
    }

    /// Undoes MSBuild's escapes: `%3b` is a semicolon, but `%DATA%` is left for the environment if that has it.
    fn unescaped(&self, mut text: &str) -> String {
        let mut plain = String::new();
        while let Some((before, rest)) = text.split_once('%') {
            plain += before;
            let variable = rest.split_once('%').filter(|(name, _)| self.variables.get(name).is_some());
            let hex = rest.get(..2).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
            let escape = hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()).filter(u8::is_ascii);
            let (first, kept, taken) = match (variable, escape) {
                (Some((name, _)), _) => ('%', name.len() + 1, name.len() + 1),
                (None, Some(byte)) => (byte.into(), 0, 2),
                (None, None) => ('%', 0, 0),
            };
            plain.push(first);
            plain += &rest[..kept];
            text = &rest[taken..];
        }
        plain + text
    }
}

fn is_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

fn escaped(text: &str) -> String {
    text.replace('%', "%25")
}

fn with_separator(folder: &Path) -> String {
    format!("{}{MAIN_SEPARATOR}", folder.to_string_lossy().trim_end_matches(MAIN_SEPARATOR))
}
