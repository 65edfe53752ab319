//! What is known of a program that ran without being recorded.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use clscope_format::layout::env;
use clscope_os::{self as os, Executable};

use super::Setting;

/// The most observations that are kept. A build script can run any number of programs.
const MAX_OBSERVATIONS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observation {
    pub name: String,
    pub executable: Option<PathBuf>,
    pub loader: Option<PathBuf>,
    pub driver: Option<PathBuf>,
    /// The driver was preloaded, or came before the loader, so the loader did not bring it.
    pub is_driver_first: bool,
    /// Every library that the process loaded is known.
    pub is_complete: bool,
    /// The agent was loaded, and yet left no log here.
    pub has_agent: bool,
    pub is_32_bit: bool,
    pub imports_clearenv: bool,
    /// Why the process has other rights than ours, as words that follow its name.
    pub privilege: Option<&'static str>,
    /// A variable of ours that the process was not given, or that lacks the agent.
    pub lost_variable: Option<&'static str>,
    /// The process was told to look for drivers in another place than the program was.
    pub has_own_vendors: bool,
}

impl Observation {
    pub fn has_opencl(&self) -> bool {
        self.loader.is_some() || self.driver.is_some()
    }

    /// Whether the process is known to have loaded no driver, so that there was nothing to record.
    pub fn is_idle(&self) -> bool {
        self.is_complete && self.driver.is_none()
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.name = other.name;
        self.executable = self.executable.take().or(other.executable);
        self.loader = self.loader.take().or(other.loader);
        self.driver = self.driver.take().or(other.driver);
        self.privilege = self.privilege.or(other.privilege);
        self.lost_variable = self.lost_variable.or(other.lost_variable);
        self.is_driver_first |= other.is_driver_first;
        self.is_complete |= other.is_complete;
        self.has_agent |= other.has_agent;
        self.is_32_bit |= other.is_32_bit;
        self.imports_clearenv |= other.imports_clearenv;
        self.has_own_vendors |= other.has_own_vendors;
    }
}

/// Whether a file is the agent, under its own name or the one that it has in memory.
pub fn is_agent(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().contains("clscope-agent"))
}

/// The observations so far, one for each program's name.
#[derive(Default)]
pub struct Observations {
    by_name: BTreeMap<String, Observation>,
    /// Whether each library met so far is a driver. Finding out reads its symbols.
    drivers: HashMap<PathBuf, bool>,
    has_news: bool,
}

impl Observations {
    /// Completes an observation from the files that the process loaded, and keeps it if it may concern OpenCL.
    pub fn add(&mut self, mut observation: Observation, files: &[PathBuf], setting: &Setting) {
        let mut is_driver = |file: &&PathBuf| {
            os::is_driver(file)
                || Some(*file) != observation.executable.as_ref()
                    && !is_agent(file)
                    && *self.drivers.entry(file.to_path_buf()).or_insert_with(|| os::exports_driver(file))
        };
        observation.driver = files.iter().find(&mut is_driver).cloned();
        observation.loader = files.iter().find(|file| os::is_loader(file)).cloned();
        observation.has_agent = files.iter().any(|file| is_agent(file));
        if observation.is_complete && observation.driver.is_some() {
            let position = |wanted: &Option<PathBuf>| files.iter().position(|file| Some(file) == wanted.as_ref());
            observation.is_driver_first = position(&observation.driver) < position(&observation.loader);
        }
        let is_hidden = observation.privilege.is_some() && observation.executable.is_none();
        // Programs that only link a loader must not crowd out one that used it.
        let room = if observation.driver.is_some() { 2 * MAX_OBSERVATIONS } else { MAX_OBSERVATIONS };
        let has_room = self.by_name.len() < room || self.by_name.contains_key(&observation.name);
        if !(observation.has_opencl() || is_hidden) || !has_room {
            return;
        }

        if let Some(executable) = &observation.executable {
            if let Executable::Binary(binary) = Executable::read(executable) {
                (observation.is_32_bit, observation.imports_clearenv) = (binary.is_32_bit, binary.imports_clearenv);
            }
            let is_cleared = !observation.has_agent && setting.cleared.iter().any(|cleared| cleared == executable);
            observation.lost_variable = observation.lost_variable.or(is_cleared.then_some(env::LAYERS));
        }
        let kept = self.by_name.entry(observation.name.clone()).or_default();
        let before = kept.clone();
        kept.merge(observation);
        if *kept != before {
            log::debug!("ran without the agent: {kept:?}");
            self.has_news = true;
        }
    }

    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    pub fn all(&self) -> Vec<Observation> {
        self.by_name.values().cloned().collect()
    }
}
