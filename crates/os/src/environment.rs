//! The program's environment: ours, what the user adds, and what attaches the agent.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clscope_format::layout::env;

use crate::variable_key;

const PRELOAD: &str = "LD_PRELOAD";

/// The prefixes of variables that loaders and drivers read. No other variable's value goes into a trace or a bundle.
const OPENCL_PREFIXES: [&str; 8] =
    ["OPENCL_", "OCL_ICD_", "POCL_", "CL_CONFIG_", "RUSTICL_", "OCLGRIND_", "CLSCOPE_", "AMD_OCL_"];
const OPENCL_NAMES: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "CUDA_CACHE_DISABLE", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES"];

/// Environment variables, in the order in which they were set.
#[derive(Clone, Debug, Default)]
pub struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    pub fn inherited() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.iter().find(|entry| variable_key(&entry.0) == variable_key(name.as_ref())).map(|entry| &*entry.1)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.extend([(name.into(), value.into())]);
    }

    pub fn extend(&mut self, entries: impl IntoIterator<Item = (OsString, OsString)>) {
        let mut positions: HashMap<_, _> =
            self.0.iter().enumerate().rev().map(|(at, entry)| (variable_key(&entry.0).into_owned(), at)).collect();
        for (name, value) in entries {
            match *positions.entry(variable_key(&name).into_owned()).or_insert(self.0.len()) {
                at if at < self.0.len() => self.0[at].1 = value,
                _ => self.0.push((name, value)),
            }
        }
    }

    /// Has clscope's own calls go to this loader, if it loads.
    pub fn use_loader(&mut self, loader: Option<impl Into<OsString>>) {
        loader.into_iter().for_each(|loader| self.set("OPENCL_DYLIB_PATH", loader));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|entry| variable_key(&entry.0) != variable_key(name.as_ref()));
    }

    pub fn entries(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.0.iter().cloned()
    }

    /// The paths that a list variable holds, without any clscope agent.
    pub fn list(&self, name: &str) -> Vec<PathBuf> {
        let entries = self.get(name).into_iter().flat_map(std::env::split_paths);
        let is_agent = |entry: &Path| {
            Some(entry.as_os_str()) == self.get(env::AGENT)
                || entry.file_name().is_some_and(|name| name.to_string_lossy().contains("clscope-agent"))
        };
        entries.filter(|entry| !entry.as_os_str().is_empty() && !is_agent(entry)).collect()
    }

    pub fn read_by_opencl(&self) -> BTreeMap<String, String> {
        let entries = self.0.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
        let is_read =
            |name: &str| OPENCL_NAMES.contains(&name) || OPENCL_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        entries.filter(|(name, _)| is_read(name)).map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Has a library's functions take the place of any others of their names.
    pub fn preload(&mut self, library: &Path) {
        let others = self.get(PRELOAD).into_iter().flat_map(|others| [":".as_ref(), others]);
        self.set(PRELOAD, OsString::from_iter([library.as_os_str()].into_iter().chain(others)));
    }

    /// This environment with the agents attached. An agent is the first layer, which is all that is left if a loader
    /// cuts the list short. It is the last driver, so that the loader has finished with that list when the agent
    /// repairs it.
    ///
    /// The first of the `agents` is the program's. A loader passes over one of the other bitness.
    pub fn with_agents(&self, agents: &[&Path], logs: &Path, mappings: &Path) -> Self {
        let mut attached = self.clone();
        // On Windows, the agent is never a driver.
        for (name, saved_name) in env::SAVED_LISTS.into_iter().filter(|&(name, _)| cfg!(unix) || name != env::DRIVERS) {
            let mut list = self.list(name);
            for &agent in agents.iter().rev() {
                list.insert(if name == env::DRIVERS { list.len() } else { 0 }, agent.to_owned());
            }
            let list = std::env::join_paths(list).unwrap_or_default();
            attached.set(name, &list);
            attached.set(saved_name, list);
        }
        attached.set(env::AGENT, agents[0]);
        attached.set(env::LOGS, logs);
        attached.set(env::MAPPINGS, mappings);
        attached
    }
}
