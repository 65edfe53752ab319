//! Questions for loaders and drivers. Each is asked in a process of its own, with a time limit, so
//! one that crashes or hangs is an answer too.

pub mod child;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, fs, io};

use clscope_format::layout::env;
use clscope_model::clipped;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launch::Environment;
use crate::os::{self, End};
use crate::replays::Job;

/// A GPU that has been powered down can take many seconds to answer.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    Library(OsString),
    Driver(OsString),
    Loader(OsString),
    /// Run a kernel on the device with this place in the loader's list.
    Kernel(usize),
    Replay(Box<Job>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FoundLoader {
    pub path: PathBuf,
    pub platforms: usize,
    pub devices: Vec<FoundDevice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundDevice {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    Failed(String),
    Crashed(String),
    /// After this many seconds.
    Hung(f64),
    Interrupted,
}

impl fmt::Display for Trouble {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(reason) => out.write_str(reason),
            Self::Crashed(how) => write!(out, "crashed ({how})"),
            Self::Hung(seconds) => write!(out, "hung, with no answer in {} s", (seconds * 10.0).round() / 10.0),
            Self::Interrupted => out.write_str("was interrupted"),
        }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("clscope could not run its check: {error}"))
    }
}

#[derive(Clone)]
pub struct Prober {
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    pub time_limit: Duration,
}

impl Prober {
    pub fn new(environment: Environment, folder: Option<PathBuf>) -> Self {
        Self { environment, folder, time_limit: DEFAULT_TIME_LIMIT }
    }

    /// Where it was found, if it is a loader.
    pub fn library(&self, library: &Path) -> Result<PathBuf, Trouble> {
        self.ask(&[], Question::Library(library.into()), &|| false)
    }

    /// How many platforms it offers.
    pub fn driver(&self, library: &Path) -> Result<u32, Trouble> {
        self.ask(&[], Question::Driver(library.into()), &|| false)
    }

    pub fn loader(&self, library: &Path) -> Result<FoundLoader, Trouble> {
        self.ask(&[], Question::Loader(library.into()), &|| false)
    }

    /// Runs a kernel, recording it if given a place for the trace and options for `record`.
    pub fn kernel(&self, device: usize, recording: Option<(&Path, &[&str])>) -> Result<(), Trouble> {
        let mut before = Vec::<OsString>::new();
        if let Some((trace, options)) = recording {
            before.extend(["record"].iter().chain(options).map(OsString::from));
            before.extend(["-o".into(), trace.into(), "--".into(), std::env::current_exe()?.into()]);
        }
        self.ask(&before, Question::Kernel(device), &|| false)
    }

    pub fn replay<T: DeserializeOwned>(&self, job: Job, is_interrupted: &dyn Fn() -> bool) -> Result<T, Trouble> {
        self.ask(&[], Question::Replay(job.into()), is_interrupted)
    }

    /// The child may answer more than once. Its last answer counts, and each gives it the time limit anew.
    fn ask<T: DeserializeOwned>(
        &self,
        before: &[OsString],
        question: Question,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<T, Trouble> {
        // Drivers write to stdout as they please, so the answer comes in a file. The child's own files go there too.
        let folder = tempfile::TempDir::with_prefix("clscope-")?;
        let [asked, answer, errors] = ["question", "answer", "errors"].map(|name| folder.path().join(name));
        fs::write(&asked, serde_json::to_vec(&question).map_err(io::Error::from)?)?;
        let (mut command, mut environment) = (Command::new(std::env::current_exe()?), self.environment.clone());
        match &question {
            Question::Loader(library) => environment.use_loader(Some(library)),
            Question::Replay(_) => environment.set(env::TEMPORARY, folder.path()),
            _ => {}
        }
        command
            .args(before)
            .args(["internal", "probe"])
            .args([&asked, &answer])
            .env_clear()
            .envs(environment.entries());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&errors)?);
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));

        let trouble = self.wait(os::in_own_group(&mut command).spawn()?, &answer, is_interrupted)?;
        let answer = fs::read(&answer).ok().and_then(|json| serde_json::from_slice::<Result<T, String>>(&json).ok());
        answer.map(|answer| answer.map_err(Trouble::Failed)).unwrap_or_else(|| {
            log::info!(
                "a child {trouble}, having said: {}",
                clipped(&fs::read_to_string(errors).unwrap_or_default(), 2000)
            );
            Err(trouble)
        })
    }

    /// Returns what went wrong, should there be no answer.
    fn wait(&self, mut child: Child, answer: &Path, is_interrupted: &dyn Fn() -> bool) -> io::Result<Trouble> {
        let (mut answered, mut since) = (None, Instant::now());
        let trouble = loop {
            match child.try_wait()?.map(End::from) {
                Some(end) => {
                    return Ok(Trouble::Crashed(
                        end.cause().unwrap_or_else(|| format!("exit status {}", end.status())),
                    ));
                }
                None if is_interrupted() => break Trouble::Interrupted,
                None if since.elapsed() > self.time_limit => break Trouble::Hung(self.time_limit.as_secs_f64()),
                None => std::thread::sleep(Duration::from_millis(2)),
            }
            let modified = answer.metadata().and_then(|file| file.modified()).ok();
            if std::mem::replace(&mut answered, modified) != modified {
                since = Instant::now();
            }
        };
        os::kill_group(&mut child);
        Ok(trouble)
    }
}
