//! Arguments that several commands take.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clscope_format::api::Function;
use clscope_os::Environment;
use clscope_postprocess::CaptureFilter;
use clscope_record::env_file::{self, Variable};
use clscope_record::{Plan, visual_studio};
use wildmatch::WildMatch;

use crate::text;

#[derive(clap::Args)]
#[command(next_help_heading = "The program's surroundings")]
pub struct Surroundings {
    /// Run the program in this folder
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Set a variable for the program; overrides --env-file
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(env_file::parse_assignment))]
    env: Vec<Variable>,
    /// Set variables from a file with a NAME=VALUE on each line
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
}

impl Surroundings {
    pub fn plan(self, command: Vec<OsString>, output: Option<PathBuf>) -> Result<Plan> {
        let variables = self.variables()?;
        Ok(self.apply(Plan::new(command, output), variables))
    }

    /// These options override the project's settings, and their variables serve it as macros too.
    pub fn plan_project(self, project: &Path, configuration: Option<&str>, output: Option<PathBuf>) -> Result<Plan> {
        let (mut environment, variables) = (Environment::inherited(), self.variables()?);
        environment.extend(variables.iter().cloned());
        let settings = visual_studio::read(project, configuration, &environment)?;
        for name in &settings.unset {
            text::tell(&format!("warning: {name} is not set, so %{name}% in the project's settings stays as it is."));
        }
        let mut plan = Plan { folder: Some(settings.folder), ..Plan::new(settings.command, output) };
        if !settings.merges {
            plan.environment = Environment::default();
        }
        Ok(self.apply(plan, [settings.variables, variables].concat()))
    }

    fn variables(&self) -> Result<Vec<Variable>> {
        let from_files = self.env_file.iter().map(|file| env_file::read(file)).collect::<Result<Vec<_>>>()?;
        Ok([from_files.concat(), self.env.clone()].concat())
    }

    fn apply(self, mut plan: Plan, variables: Vec<Variable>) -> Plan {
        plan.folder = self.cwd.or(plan.folder);
        // As `cd` would leave it.
        if plan.folder.is_some() && plan.environment.get("PWD").is_some() {
            plan.environment.set("PWD", plan.working_directory());
        }
        plan.environment.extend(variables);
        plan
    }
}

#[derive(clap::Args)]
pub struct WhichCapture {
    /// The kernel, in which * stands for anything; may be left out if only one was captured
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Which of its captured dispatches [default: the latest of the shape with most time]
    #[arg(long, value_name = "NUMBER")]
    dispatch: Option<u64>,
    /// Which of its builds, by the start of the id
    #[arg(long, value_name = "ID")]
    build: Option<String>,
}

impl WhichCapture {
    pub fn filter(&self) -> CaptureFilter {
        CaptureFilter { kernel: self.kernel.clone(), dispatch: self.dispatch, build: self.build.clone() }
    }
}

/// `1.5` is in seconds; `250ms`, `2min` and `1h 30min` say their own units.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let parsed = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.context("expected a time such as 2.5, 250ms or 3min")
}

/// A relative error: `1e-5`, or `0.1%`.
pub fn parse_tolerance(text: &str) -> Result<f64> {
    let tolerance = if text.trim().ends_with('%') { parse_percent(text).ok() } else { text.trim().parse().ok() };
    tolerance
        .filter(|tolerance| (0.0..f64::INFINITY).contains(tolerance))
        .context("expected a relative error from 0 up, such as 1e-5")
}

pub fn parse_assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').map(|(name, value)| (name.trim(), value.trim())).unwrap_or_default();
    ensure!(!name.is_empty() && !value.is_empty(), "expected a name, = and a value");
    Ok((name.to_owned(), value.to_owned()))
}

/// The functions that one name or pattern stands for.
#[derive(Clone)]
pub struct Functions(Vec<Function>);

impl Functions {
    pub fn parse(pattern: &str) -> Result<Self> {
        let matcher = WildMatch::new_case_insensitive(pattern.trim());
        let functions: Vec<_> =
            Function::ALL.iter().copied().filter(|function| matcher.matches(function.name())).collect();
        ensure!(!functions.is_empty(), "no OpenCL function has this name; * stands for anything, as in 'clGet*Info'");
        Ok(Self(functions))
    }

    pub fn union(sets: Vec<Self>) -> Vec<Function> {
        sets.into_iter().flat_map(|set| set.0).collect()
    }
}

/// As a share.
pub fn parse_percent(text: &str) -> anyhow::Result<f64> {
    let percent =
        text.trim().trim_end_matches('%').parse().ok().filter(|percent| (0.0..f64::INFINITY).contains(percent));
    percent.map(|percent: f64| percent / 100.0).context("expected a percentage from 0 up, such as 10 or 2.5")
}
