//! Follows each process from its fork to its end by the kernel's notices, and checks that it left a log.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;

use clscope_format::layout;
use clscope_os::{self as os, Notices, Process, ProcessEvent};

use super::Setting;
use super::observation::{Observation, Observations, is_agent};

/// Bounds the memory taken for a program that loads library after library.
const MAX_FILES: usize = 4096;

/// A process, from a fork or an exec to the next exec or its end.
#[derive(Default)]
struct Image {
    /// The program's name; unknown if it began before it was followed.
    name: Option<String>,
    executable: Option<PathBuf>,
    /// The files whose code the process mapped, in the order of loading.
    files: Vec<PathBuf>,
    /// The process's parent had the agent at the fork, and answers for both.
    inherited_agent: bool,
}

#[derive(Default)]
pub struct History {
    /// The run's processes, by id. clscope's own helpers give notices too, which are ignored.
    images: BTreeMap<u32, Image>,
    /// For each id under which the agent was loaded, how many of its logs have been matched with an image.
    matched_logs: HashMap<u32, u32>,
    /// How many images have been matched with logs of unknown ids, as processes in other pid namespaces write.
    matched_foreign_logs: usize,
    has_gaps: bool,
}

impl History {
    pub fn of(roots: &[Process]) -> Self {
        let mut history = Self::default();
        history.adopt(roots);
        history
    }

    pub fn adopt(&mut self, processes: &[Process]) {
        processes.iter().for_each(|process| _ = self.images.entry(process.0).or_default());
    }

    pub fn processes(&self) -> Vec<Process> {
        self.images.keys().copied().map(Process).collect()
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    pub fn read_and_close_ended(&mut self, notices: &Notices, setting: &Setting, observations: &mut Observations) {
        self.read(notices, setting, observations);
        // Asked before the last reading, so that all their notices are in.
        let ended = Vec::from_iter(self.processes().into_iter().filter(|process| process.started().is_none()));
        self.read(notices, setting, observations);
        ended.into_iter().for_each(|process| self.close(process.0, setting, observations));
    }

    pub fn read(&mut self, notices: &Notices, setting: &Setting, observations: &mut Observations) {
        for event in notices.drain() {
            match event {
                ProcessEvent::Forked { child, parent } => {
                    let Some(image) = self.images.get(&parent).map(Image::fork) else { continue };
                    self.close(child, setting, observations);
                    if image.inherited_agent {
                        self.matched_logs.entry(child).or_default();
                    }
                    self.images.insert(child, image);
                }
                ProcessEvent::Executed { pid, name } if self.images.contains_key(&pid) => {
                    self.close(pid, setting, observations);
                    self.images.insert(pid, Image { name: Some(name), ..Image::default() });
                }
                ProcessEvent::Executed { .. } => {}
                ProcessEvent::Loaded { pid, file } => {
                    let Some(image) = self.images.get_mut(&pid) else { continue };
                    if is_agent(&file) {
                        self.matched_logs.entry(pid).or_default();
                    }
                    image.load(file);
                }
                ProcessEvent::Lost => {
                    if !std::mem::replace(&mut self.has_gaps, true) {
                        log::warn!("processes started faster than they could be followed");
                    }
                    // An image that lacks only the agent's notice would pass for unrecorded.
                    self.images.values_mut().for_each(|image| *image = Image::default());
                }
            }
        }
    }

    fn close(&mut self, pid: u32, setting: &Setting, observations: &mut Observations) {
        let Some(image) = self.images.remove(&pid) else { return };
        let is_recorded = image.inherited_agent
            || if image.has_agent() { self.match_log(pid, setting) } else { self.has_gaps && setting.has_log(pid, 0) };
        if let Some(name) = image.name.filter(|_| !is_recorded && !image.files.is_empty()) {
            let (executable, is_complete) = (image.executable, image.files.len() < MAX_FILES);
            observations.add(
                Observation { name, executable, is_complete, ..Observation::default() },
                &image.files,
                setting,
            );
        }
    }

    /// Whether there is a log for an image that had the agent.
    fn match_log(&mut self, pid: u32, setting: &Setting) -> bool {
        let matched = self.matched_logs.entry(pid).or_default();
        if setting.has_log(pid, *matched) {
            *matched += 1;
            return true;
        }
        let files = fs::read_dir(setting.logs()).into_iter().flatten().flatten().map(|entry| entry.path());
        let logs = files.filter(|file| file.extension() == Some(layout::LOG_EXTENSION.as_ref()));
        let ids = logs.filter_map(|log| log.file_name()?.to_str()?.split('-').next()?.parse().ok());
        let has_spare = ids.filter(|id| !self.matched_logs.contains_key(id)).count() > self.matched_foreign_logs;
        self.matched_foreign_logs += usize::from(has_spare);
        has_spare
    }
}

impl Image {
    fn has_agent(&self) -> bool {
        self.files.iter().any(|file| is_agent(file))
    }

    /// The image of a forked child. It keeps no driver: drivers fork as they start, before the loader has brought in
    /// the agent.
    fn fork(&self) -> Self {
        Self {
            name: self.name.clone(),
            executable: self.executable.clone(),
            files: self.files.iter().filter(|file| os::is_loader(file)).cloned().collect(),
            inherited_agent: self.inherited_agent || self.has_agent(),
        }
    }

    fn load(&mut self, file: PathBuf) {
        self.executable.get_or_insert_with(|| file.clone());
        if (self.files.len() < MAX_FILES || is_agent(&file)) && !self.files.contains(&file) {
            self.files.push(file);
        }
    }
}
