//! The keeper: a detached process that takes over if the launcher is killed, or ends before the run's last process.
//!
//! It then brings in the tails, names the processes that are not recorded, and holds an agent that lies in memory.
//! Its input is a line with its [`Orders`], then a line with a [`Handover`]; the end of input is the launcher's end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use clscope_format::layout::{self, env};
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::manifest::Manifest;
use clscope_os::{self as os, Notices, Orphans, Process, SharedNotices, Signals, write_whole};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Agent;
use super::tails::Tails;
use crate::diagnose::{self, Setting, Watcher};

const LONGEST_NAP: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
struct Orders {
    setting: Setting,
    notices: SharedNotices,
    holds_agent: bool,
}

#[derive(Serialize, Deserialize)]
enum Handover {
    NothingLeft,
    Survivors(Vec<u32>),
}

/// The launcher's handle on the keeper process.
pub struct Keeper {
    child: Child,
    /// A lock file that the keeper shares, so that it stays locked for as long as either lives.
    lock: (File, PathBuf),
    holds_agent: bool,
    is_dismissed: bool,
}

impl Keeper {
    /// Starts the keeper. This must come before the collectors and the sampler, which would take it for part of the
    /// program.
    pub fn start(own_folder: &Path, agents: &mut [Agent], notices: &Notices) -> io::Result<Self> {
        let path = own_folder.join(layout::KEEPER_LOCK);
        let (lock, mut command) = (File::create(&path)?, Command::new(std::env::current_exe()?));
        let _ = lock.try_lock();
        command.args(["internal", "keep"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let in_memory = Vec::from_iter(agents.iter().filter_map(Agent::in_memory_file));
        let holds_agent = !in_memory.is_empty();
        match os::spawn_detached(&mut command, notices.descriptors().chain([&lock]).chain(in_memory)) {
            Ok(child) => {
                log::info!("the keeper is process {}", child.id());
                agents.iter_mut().for_each(|agent| agent.serve_from(Process(child.id())));
                Ok(Self { child, lock: (lock, path), holds_agent, is_dismissed: false })
            }
            Err(error) => {
                drop(lock);
                let _ = fs::remove_file(path);
                Err(error)
            }
        }
    }

    pub fn instruct(&mut self, setting: &Setting, notices: &Notices) {
        self.send(&Orders { setting: setting.clone(), notices: notices.share(), holds_agent: self.holds_agent });
    }

    /// Leaves the surviving processes to the keeper. The launcher must have stopped reading the notices, and bringing
    /// in tails.
    pub fn hand_over(&mut self, survivors: &[Process]) {
        self.send(&Handover::Survivors(survivors.iter().map(|process| process.0).collect()));
    }

    /// Tells the keeper that nothing is left to do. It still serves the agent, to probes, until this is dropped.
    pub fn dismiss(&mut self) {
        self.is_dismissed = true;
        self.send(&Handover::NothingLeft);
        let _ = (self.lock.0.unlock(), fs::remove_file(&self.lock.1));
    }

    fn send(&mut self, message: &impl Serialize) {
        let line = serde_json::to_string(message).unwrap_or_default() + "\n";
        if let Some(Err(error)) = self.child.stdin.as_mut().map(|input| input.write_all(line.as_bytes())) {
            log::warn!("the keeper is gone: {error}");
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if self.is_dismissed {
            let _ = self.child.wait();
        }
    }
}

fn receive<T: DeserializeOwned>() -> Option<T> {
    serde_json::from_str(&io::stdin().lock().lines().next()?.ok()?).ok()
}

fn await_launchers_end() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
}

/// Runs as the keeper process.
pub fn serve() {
    // A scheduler sends SIGTERM to every process of a job, and SIGKILL later.
    let signals = Signals::block();
    let Some(Orders { setting, notices, holds_agent }) = receive() else { return };
    // SAFETY: the launcher has left them open for this process, which has opened nothing yet.
    let mut notices = unsafe { Notices::inherit(&notices) };
    notices.listen();
    let survivors = match receive() {
        Some(Handover::NothingLeft) => {
            // Closing them takes the system some milliseconds, which the launcher need not wait for.
            #[cfg_attr(windows, allow(clippy::drop_non_drop))]
            drop(notices);
            return await_launchers_end();
        }
        Some(Handover::Survivors(pids)) => pids.into_iter().map(Process).collect(),
        None => Vec::new(),
    };
    let launcher = std::thread::spawn(await_launchers_end);

    let mut findings = Findings::new(setting.logs());
    let mut tails = Tails::new(setting.mappings(), setting.logs());
    let mut orphans = Orphans::new(env::MAPPINGS, setting.mappings());
    let mut watcher = Watcher::new(setting.clone(), notices, &survivors);
    // A server that the program left behind may run for ever, long after the trace was deleted.
    while holds_agent || setting.logs().exists() {
        // Tails that lie in the trace are read where they are.
        if tails.are_apart() {
            findings.add_logs(tails.bring_in_ended(false));
            tails.mirror();
        }
        let mut is_over = false;
        watcher.update(|known| {
            let family = orphans.list(known);
            is_over = family.is_empty();
            family
        });
        if is_over && watcher.processes().is_empty() && !tails.are_in_use() {
            break;
        }
        findings.follow(&mut watcher);
        // The launcher may still be adding to the manifest.
        if launcher.is_finished() {
            findings.save();
        }
        std::thread::sleep(watcher.wait(LONGEST_NAP));
        signals.discard();
    }

    if tails.are_apart() {
        findings.add_logs(tails.bring_in_ended(true));
        tails.clear_away();
    }
    findings.follow(&mut watcher);
    let _ = launcher.join();
    findings.save();
    let _ = fs::remove_file(setting.logs().join(layout::KEEPER_LOCK));
}

/// What the keeper has to add to the manifest.
struct Findings<'a> {
    own_folder: &'a Path,
    /// The manifest as the launcher left it.
    manifest: Option<Manifest>,
    logs: BTreeMap<String, u64>,
    problems: Vec<Problem>,
    is_saved: bool,
}

impl<'a> Findings<'a> {
    fn new(own_folder: &'a Path) -> Self {
        Self { own_folder, manifest: None, logs: BTreeMap::new(), problems: Vec::new(), is_saved: true }
    }

    fn add_logs(&mut self, sizes: BTreeMap<String, u64>) {
        self.is_saved &= sizes.is_empty();
        self.logs.extend(sizes);
    }

    fn follow(&mut self, watcher: &mut Watcher) {
        if watcher.has_news() {
            let problems = diagnose::missed(&watcher.seen().observations, self.own_folder);
            self.is_saved &= problems == self.problems;
            self.problems = problems;
        }
    }

    fn save(&mut self) {
        if self.is_saved {
            return;
        }
        let path = self.own_folder.join(layout::MANIFEST);
        self.manifest = self.manifest.take().or_else(|| serde_json::from_slice(&fs::read(&path).ok()?).ok());
        let Some(mut manifest) = self.manifest.clone() else { return };
        manifest.logs.extend(self.logs.clone());
        let new = Vec::from_iter(self.problems.iter().filter(|new| !manifest.problems.contains(new)).cloned());
        // That a process went unrecorded says more than that no call was seen.
        let is_explained = new.iter().any(|problem| problem.severity != clscope_model::Severity::Note);
        manifest.problems.retain(|problem| !(is_explained && problem.is(Code::NoOpenclCalls)));
        manifest.problems.extend(new);
        self.is_saved = serde_json::to_vec_pretty(&manifest).is_ok_and(|json| write_whole(&path, &json).is_ok());
    }
}
