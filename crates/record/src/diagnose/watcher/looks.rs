//! Looks at running processes: their libraries, their rights and their environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clscope_format::layout::{self, env};
use clscope_os::{self as os, ImageId, Process};

use super::Setting;
use super::observation::{Observation, Observations, is_agent};

/// How long a process may have a driver and no agent. A loader brings in the agent after the drivers, which can take
/// seconds to start.
const LONGEST_START: Duration = Duration::from_secs(30);

/// A process, between two execs, as far as it has been seen.
struct Image {
    id: ImageId,
    /// The process id and the number that its log would be named by.
    log: (u32, u32),
    /// The process is recorded, or has been reported as unrecorded.
    is_settled: bool,
    observation: Observation,
    files: BTreeSet<PathBuf>,
    has_driver_since: Option<Instant>,
}

#[derive(Default)]
pub struct Looks {
    images: BTreeMap<u32, Image>,
}

impl Looks {
    pub fn look(&mut self, family: &[Process], setting: &Setting, observations: &mut Observations) {
        let mut earlier = std::mem::take(&mut self.images);
        for &process in family {
            let Some(id) = process.image() else { continue };
            let known = earlier.get(&process.0).is_some_and(|image| image.id == id).then(|| earlier.remove(&process.0));
            let mut image = known.flatten().unwrap_or_else(|| Image::new(process, id, setting));
            if !image.is_settled {
                image.look(process, setting);
                if image.is_shut_out() {
                    image.settle(setting, observations);
                }
            }
            self.images.insert(process.0, image);
        }
        earlier
            .into_values()
            .filter(|image| !image.is_settled)
            .for_each(|mut image| image.settle(setting, observations));
    }
}

impl Image {
    fn new(process: Process, id: ImageId, setting: &Setting) -> Self {
        let pid = process.own_id();
        let earlier_logs = (0..).take_while(|&number| setting.has_log(pid, number)).count() as u32;
        let (observation, files) = Default::default();
        Self { id, log: (pid, earlier_logs), is_settled: false, observation, files, has_driver_since: None }
    }

    fn look(&mut self, process: Process, setting: &Setting) {
        let mut files = process.mapped_files();
        let is_our_tail = |file: &PathBuf| {
            file.extension() == Some(layout::TAIL_EXTENSION.as_ref())
                && file.parent().and_then(Path::file_name) == setting.mappings().file_name()
        };
        if self.files.is_empty() && files.iter().any(|file| is_agent(file)) {
            // The newest log that was counted may be its own.
            self.log.1 = self.log.1.saturating_sub(1);
        }
        if files.iter().any(is_our_tail) || self.has_log(setting) {
            self.is_settled = true;
            return;
        }
        if let Some(parent) = process.forked_from() {
            // Drivers fork as they start, before the loader has brought in the agent.
            let inherited = parent.mapped_files();
            files.retain(|file| !inherited.contains(file));
            if files.is_empty() && !inherited.is_empty() {
                return;
            }
        }

        let privilege = process.is_another_users().then_some("ran as another user");
        let mut observation = Observation { executable: process.executable(), privilege, ..Observation::default() };
        let driver = files.iter().find(|file| os::is_driver(file));
        if driver.is_some() || files.iter().any(|file| os::is_loader(file)) {
            process.environment().iter().for_each(|all| read_environment(all, driver, setting, &mut observation));
        }
        // Asked last: after an exec, or once it has begun to exit, what was read is empty or another program's.
        if let Some(name) = process.name().filter(|_| process.image() == Some(self.id)) {
            self.has_driver_since = self.has_driver_since.or(driver.map(|_| Instant::now()));
            // Libraries may be unloaded, which must not undo what was seen before.
            self.observation.merge(Observation { name, ..observation });
            self.files.extend(files);
        }
    }

    fn has_log(&self, setting: &Setting) -> bool {
        setting.has_log(self.log.0, self.log.1)
    }

    /// Whether the process can be reported as unrecorded while it runs, as it must be if the job is killed or runs for
    /// days.
    fn is_shut_out(&self) -> bool {
        // With only the list of layers gone, some loaders still take the agent as a driver.
        let is_hopeless = self.observation.lost_variable.is_some_and(|name| name != env::LAYERS);
        self.has_driver_since.is_some_and(|since| is_hopeless || since.elapsed() > LONGEST_START)
    }

    fn settle(&mut self, setting: &Setting, observations: &mut Observations) {
        self.is_settled = true;
        if !self.observation.name.is_empty() && !self.has_log(setting) {
            observations.add(
                std::mem::take(&mut self.observation),
                &Vec::from_iter(std::mem::take(&mut self.files)),
                setting,
            );
        }
    }
}

fn read_environment(all: &[u8], driver: Option<&PathBuf>, setting: &Setting, observation: &mut Observation) {
    let value = |name: &str| {
        all.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    };
    let has = |name, part: &[u8]| value(name).is_some_and(|value| memchr::memmem::find(value, part).is_some());
    let wanted = [(env::LOGS, &b""[..]), (env::MAPPINGS, b""), (env::LAYERS, setting.agent.as_encoded_bytes())];
    observation.lost_variable = wanted.into_iter().find(|(name, part)| !has(name, part)).map(|(name, _)| name);
    observation.has_own_vendors =
        value(env::VENDORS) != setting.vendors.as_ref().map(|folder| folder.as_encoded_bytes());
    let driver = driver.and_then(|driver| driver.file_name());
    observation.is_driver_first = driver.is_some_and(|name| has("LD_PRELOAD", name.as_encoded_bytes()));
}
