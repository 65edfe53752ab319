//! Builds the coming variants in other processes, while this one runs its trials.
//!
//! Threads would not do: NVIDIA's and PoCL's compilers take one program at a time in each process.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clscope_model::capture::Replayable;
use clscope_os::{Environment, write_whole};
use clscope_replay::{DeviceChoice, ReplayDevice};
use clscope_worker::{Channel, Job, Running, Worker};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::space::Build;

/// More would only wait for the trials, and each takes a context's worth of the device's memory.
const MOST_BUILDERS: usize = 4;
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Lists the numbers of the orders that are still wanted, the most urgent first.
const WANTED: &str = "wanted";

/// A process that builds what is ordered in a folder, for as long as its parent lives.
#[derive(Serialize, Deserialize)]
pub struct Builder {
    replayable: Replayable,
    folder: std::ffi::OsString,
}

impl Job for Builder {
    const NAME: &'static str = "builder";
    type Answer = ();

    fn run(self, channel: &Channel<()>) {
        let Ok(device) = ReplayDevice::open_for_builds(&DeviceChoice::Recorded(self.replayable.capture.device.clone()))
        else {
            return;
        };
        let binary_of = |build: &Build| build.make(&device, &self.replayable).and_then(|it| it.binary()).ok();
        while channel.is_open_after(POLL_INTERVAL) {
            fill_an_order(self.folder.as_ref(), binary_of);
        }
    }
}

fn order_file(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("{number}.order"))
}

/// It is empty if the build failed.
fn binary_file(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("{number}.binary"))
}

/// Whoever renames an order's file has it to build.
fn claim(folder: &Path, number: usize) -> Option<PathBuf> {
    let claimed = folder.join(format!("{number}.claimed"));
    fs::rename(order_file(folder, number), &claimed).ok().map(|()| claimed)
}

fn fill_an_order(folder: &Path, binary_of: impl Fn(&Build) -> Option<Vec<u8>>) {
    let wanted = fs::read_to_string(folder.join(WANTED)).unwrap_or_default();
    let mut numbers = wanted.lines().filter_map(|line| line.parse().ok());
    let Some((number, claimed)) = numbers.find_map(|number| Some((number, claim(folder, number)?))) else { return };
    let build = fs::read(claimed).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let _ = write_whole(&binary_file(folder, number), &build.and_then(|build| binary_of(&build)).unwrap_or_default());
}

/// The builds that have been ordered. An order may come to nothing; its build is then made as if there were no builders.
struct Orders {
    /// Each one's place is its number.
    builds: Vec<Build>,
    folder: TempDir,
}

impl Orders {
    fn new() -> Option<Self> {
        Some(Self { builds: Vec::new(), folder: TempDir::with_prefix("clscope-").ok()? })
    }

    fn want(&mut self, builds: Vec<Build>) {
        let (folder, mut wanted) = (self.folder.path(), String::new());
        for build in builds {
            let number = self.builds.iter().position(|known| *known == build).unwrap_or(self.builds.len());
            if number == self.builds.len() {
                let json = serde_json::to_vec(&build).unwrap_or_default();
                self.builds.extend(write_whole(&order_file(folder, number), &json).ok().map(|()| build));
            }
            wanted += &format!("{number}\n");
        }
        let _ = write_whole(&folder.join(WANTED), wanted.as_bytes());
    }

    /// Waits for a build that is under way, and withdraws one that is not. `patience` is for a builder that has crashed.
    fn collect(&mut self, build: &Build, patience: Duration) -> Option<Vec<u8>> {
        let (folder, number) = (self.folder.path(), self.builds.iter().position(|known| known == build)?);
        let (file, started) = (binary_file(folder, number), Instant::now());
        let is_under_way = claim(folder, number).is_none();
        while is_under_way && !file.exists() && started.elapsed() < patience {
            std::thread::sleep(POLL_INTERVAL);
        }
        // The next to ask for it is spared the wait.
        fs::read(&file).inspect_err(|_| _ = write_whole(&file, &[])).ok().filter(|binary| !binary.is_empty())
    }
}

pub struct Builders<'a> {
    /// They start with the first order, and are killed before the folder goes.
    running: Vec<Running<Builder>>,
    orders: Orders,
    replayable: &'a Replayable,
    count: usize,
    patience: Duration,
}

impl<'a> Builders<'a> {
    /// `None` on a CPU, where a build would disturb the trials' times, and for a program that is linked from parts.
    pub fn new(device: &ReplayDevice, replayable: &'a Replayable, patience: Duration) -> Option<Self> {
        let count = (std::thread::available_parallelism().map_or(1, NonZero::get) - 1).min(MOST_BUILDERS);
        (count > 0 && !device.is_cpu() && replayable.recipe.source().is_some()).then_some(())?;
        Some(Self { running: Vec::new(), orders: Orders::new()?, replayable, count, patience })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Replaces what is wanted. The most urgent build comes first.
    pub fn want(&mut self, builds: Vec<Build>) {
        if self.orders.builds.is_empty() && !builds.is_empty() {
            let (worker, folder) = (Worker::new(Environment::inherited(), None), self.orders.folder.path());
            let job = Builder { replayable: self.replayable.clone(), folder: folder.into() };
            self.running = (0..self.count).filter_map(|_| worker.start(&job, folder).ok()).collect();
        }
        self.orders.want(builds);
    }

    pub fn binary_of(&mut self, build: &Build) -> Option<Vec<u8>> {
        self.orders.collect(build, self.patience)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOR_EVER: Duration = Duration::MAX;

    fn build(source: &str) -> Build {
        Build { source: source.to_owned(), options: String::new() }
    }

    fn fill(orders: &Orders) {
        fill_an_order(orders.folder.path(), |build| Some(build.source.to_uppercase().into()).filter(|it| it != b"BAD"));
    }

    #[test]
    fn what_is_wanted_now_is_built_first_and_each_order_gets_its_own_binary() {
        let mut orders = Orders::new().unwrap();
        orders.want(["dropped", "later"].map(build).into());
        orders.want(["bad", "urgent", "later"].map(build).into());
        (0..2).for_each(|_| fill(&orders));
        assert_eq!(orders.collect(&build("urgent"), FOR_EVER).unwrap(), b"URGENT");
        assert_eq!(orders.collect(&build("bad"), FOR_EVER), None);
        (0..2).for_each(|_| fill(&orders));
        assert_eq!(orders.collect(&build("later"), FOR_EVER).unwrap(), b"LATER");
        assert_eq!(["dropped", "never ordered"].map(|it| orders.collect(&build(it), FOR_EVER)), [None, None]);
    }

    #[test]
    fn nothing_waits_twice_for_an_order_that_was_withdrawn_or_whose_builder_died() {
        let mut orders = Orders::new().unwrap();
        orders.want(["lost", "withdrawn"].map(build).into());
        claim(orders.folder.path(), 0).unwrap();
        assert_eq!(orders.collect(&build("lost"), Duration::ZERO), None);
        assert_eq!(orders.collect(&build("withdrawn"), FOR_EVER), None);
        fill(&orders);
        assert_eq!(["lost", "withdrawn"].map(|it| orders.collect(&build(it), FOR_EVER)), [None, None]);
    }
}
