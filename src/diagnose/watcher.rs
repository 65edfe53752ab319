//! Looks now and then at the processes that the agent has not got into, to learn why.
//!
//! It only reads what the system shows of them. A process that lives between two looks is missed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clscope_format::layout::env;

use crate::launch::Mappings;
use crate::os::{Executable, Process, Program, is_driver, is_loader};

const SHORTEST_GAP: Duration = Duration::from_micros(500);
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// A build script can run any number of processes.
const MAX_SIGHTINGS: usize = 256;

/// A process with no agent in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub name: String,
    pub loader: Option<PathBuf>,
    pub driver: Option<PathBuf>,
    pub is_32_bit: bool,
    /// Why it has other rights than ours, as words that follow its name.
    pub privilege: Option<&'static str>,
    /// A variable of ours that it was not given, or that lacks the agent.
    pub lost_variable: Option<&'static str>,
}

pub struct Watcher {
    agent: PathBuf,
    started: Instant,
    next_look: Instant,
    sightings: BTreeMap<u32, Sighting>,
}

impl Watcher {
    pub fn new(agent: &Path) -> Self {
        let now = Instant::now();
        Self { agent: agent.to_owned(), started: now, next_look: now, sightings: BTreeMap::new() }
    }

    /// Looks, if it is time to. Returns how long until the next look.
    pub fn look(&mut self, program: &Program<'_>, mappings: &Mappings) -> Duration {
        let now = Instant::now();
        if now >= self.next_look {
            let mut has_agent = false;
            for process in program.family() {
                if mappings.has_agent(process.0) {
                    has_agent = true;
                    self.sightings.remove(&process.0);
                } else if self.sightings.len() < MAX_SIGHTINGS
                    && let Some(sighting) = self.sight(process)
                {
                    self.sightings.insert(process.0, sighting);
                }
            }
            // Often at first, for short programs; and never more than a tenth of the time.
            let gap =
                if has_agent { LONGEST_GAP } else { ((now - self.started) / 50).clamp(SHORTEST_GAP, LONGEST_GAP) };
            self.next_look = now + gap.max(now.elapsed() * 10);
        }
        self.next_look.saturating_duration_since(Instant::now())
    }

    fn sight(&self, process: Process) -> Option<Sighting> {
        let files = process.mapped_files();
        let find = |is_wanted: fn(&Path) -> bool| files.iter().find(|file| is_wanted(file)).cloned();
        let (loader, driver) = (find(is_loader), find(is_driver));
        let privilege = process.is_another_users().then_some("ran as another user");
        if loader.is_none() && driver.is_none() && privilege.is_none() {
            return None;
        }
        let has = |environment: &[u8], name: &str, part: &[u8]| {
            let entries = environment.split(|&byte| byte == 0);
            let mut values = entries.filter_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
            values.any(|value| memchr::memmem::find(value, part).is_some())
        };
        let agent = self.agent.as_os_str().as_encoded_bytes();
        let wanted = [(env::LAYERS, agent), (env::LOGS, b""), (env::MAPPINGS, b"")];
        let lost_variable = match process.environment() {
            Some(all) => wanted.into_iter().find(|(name, part)| !has(&all, name, part)).map(|(name, _)| name),
            // It cannot be read while the process exits, which must not undo what was seen before.
            None => self.sightings.get(&process.0).and_then(|earlier| earlier.lost_variable),
        };
        // Read last: a process that has begun to exit has no file, and shows an empty environment.
        let executable = process.executable().or_else(|| privilege.map(|_| PathBuf::new()))?;
        let is_32_bit = matches!(Executable::read(&executable), Executable::Binary(binary) if binary.is_32_bit);
        let sighting = Sighting { name: process.name()?, loader, driver, is_32_bit, privilege, lost_variable };
        log::trace!("process {}: {sighting:?}", process.0);
        Some(sighting)
    }

    /// Those that the agent never got into, each kind once.
    pub fn finish(self, mappings: &Mappings) -> Vec<Sighting> {
        let missed = self.sightings.into_iter().filter(|(pid, _)| !mappings.has_agent(*pid));
        let mut sightings: Vec<_> = missed.map(|(_, sighting)| sighting).collect();
        sightings.sort();
        sightings.dedup();
        sightings.iter().for_each(|sighting| log::debug!("ran without the agent: {sighting:?}"));
        sightings
    }
}
