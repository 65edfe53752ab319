//! Questions for loaders and drivers. Each is asked in a process of its own, with a time limit, so
//! one that crashes or hangs is an answer too.

pub mod child;

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clscope_analysis::signal_name;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launch::Environment;
use crate::os::{self, End};

/// A GPU that has been powered down can take many seconds to answer.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    Library(OsString),
    Driver(OsString),
    Loader(OsString),
    /// Run a kernel on the device with this place in the loader's list.
    Kernel(usize),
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
}

impl fmt::Display for Trouble {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(reason) => out.write_str(reason),
            Self::Crashed(how) => write!(out, "crashed ({how})"),
            Self::Hung(seconds) => write!(out, "hung, with no answer in {seconds} s"),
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
        self.ask(&[], Question::Library(library.into()))
    }

    /// How many platforms it offers.
    pub fn driver(&self, library: &Path) -> Result<u32, Trouble> {
        self.ask(&[], Question::Driver(library.into()))
    }

    pub fn loader(&self, library: &Path) -> Result<FoundLoader, Trouble> {
        self.ask(&[], Question::Loader(library.into()))
    }

    /// Runs a kernel, recording it if given a place for the trace and options for `record`.
    pub fn kernel(&self, device: usize, recording: Option<(&Path, &[&str])>) -> Result<(), Trouble> {
        let mut before = Vec::<OsString>::new();
        if let Some((trace, options)) = recording {
            before.extend(["record"].iter().chain(options).map(OsString::from));
            before.extend(["-o".into(), trace.into(), "--".into(), std::env::current_exe()?.into()]);
        }
        self.ask(&before, Question::Kernel(device))
    }

    fn ask<T: DeserializeOwned>(&self, before: &[OsString], question: Question) -> Result<T, Trouble> {
        // Drivers write to stdout as they please, so the answer comes in a file.
        let answer = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(before)
            .args(["internal", "probe", &serde_json::to_string(&question).map_err(io::Error::from)?])
            .arg(answer.path());
        command
            .env_clear()
            .envs(self.environment.entries())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        if let Question::Loader(library) = &question {
            command.env("OPENCL_DYLIB_PATH", library);
        }

        let (mut child, started) = (os::in_own_group(&mut command).spawn()?, Instant::now());
        let end = loop {
            match child.try_wait()? {
                Some(status) => break End::from(status),
                None if started.elapsed() < self.time_limit => std::thread::sleep(Duration::from_millis(2)),
                None => {
                    os::kill_group(&mut child);
                    return Err(Trouble::Hung(self.time_limit.as_secs_f64()));
                }
            }
        };
        match (serde_json::from_reader::<_, Result<T, String>>(answer.as_file()), end.status()) {
            (Ok(answer), _) => answer.map_err(Trouble::Failed),
            (Err(_), status @ 129..) => Err(Trouble::Crashed(signal_name(i32::from(status) - 128))),
            (Err(_), status) => Err(Trouble::Crashed(format!("exit status {status}"))),
        }
    }
}
