//! Dispatches that can be run again. The field names are those of `captures.json`.

mod gather;
mod recipe;
mod refusals;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::capture::{Dispatch, Wire};
use clscope_format::problem::Code;
pub use gather::{Gathered, Launched};
pub use recipe::{Bytes, Recipe, Step};
use serde::{Deserialize, Serialize};

use crate::store::open_plain;
use crate::{Launcher, Problem, kernel_name};

/// The text of files that sources include, by absolute path.
pub type Headers = BTreeMap<PathBuf, Arc<str>>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Captures {
    pub captures: Vec<Capture>,
    /// By build.
    pub recipes: BTreeMap<String, Recipe>,
    pub headers: Headers,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    pub kernel: String,
    pub build: String,
    pub device: DeviceName,
    pub pid: u64,
    /// The path of the loader that the process used.
    pub loader: Option<String>,
    #[serde(flatten)]
    pub original: Original,
    #[serde(with = "dispatch_as_text")]
    pub dispatch: Dispatch,
    /// Each memory object's contents, in the launcher's folder.
    pub files: Vec<String>,
    /// Shows the user who recorded it that it has not been changed since.
    pub seal: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviceName {
    pub label: String,
    pub name: Option<String>,
    pub platform: Option<String>,
}

/// The dispatch as the program ran it, among those of the same kernel and sizes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Original {
    pub global: Vec<u64>,
    /// `None` if the driver was left to choose.
    pub local: Option<Vec<u64>>,
    pub original_ns: Option<u64>,
    pub peers: Option<Peers>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Peers {
    pub dispatches: u64,
    pub min_ns: u64,
    pub mean_ns: u64,
    pub max_ns: u64,
    /// Of the kernel's time.
    pub share: f64,
}

/// All that another process needs to run a capture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replayable {
    pub capture: Capture,
    pub recipe: Recipe,
    pub headers: Headers,
    /// Where the program ran.
    pub working_directory: PathBuf,
    /// Absolute.
    pub folder: PathBuf,
}

impl Capture {
    pub fn readable_name(&self) -> Cow<'_, str> {
        kernel_name::readable(&self.kernel)
    }

    /// Of one kernel's captures, the greatest stands for most of its time, or failing that is the largest; and is the
    /// latest of those.
    pub fn rank(&self) -> (u64, u64, u64) {
        let ns = self.original.peers.map_or(0, |peers| peers.mean_ns.saturating_mul(peers.dispatches));
        (ns, self.original.global.iter().copied().fold(1, u64::saturating_mul), self.dispatch.number)
    }
}

impl Captures {
    pub fn replayable(&self, capture: &Capture, launcher: &Launcher) -> Option<Replayable> {
        Some(Replayable {
            capture: capture.clone(),
            recipe: self.recipes.get(&capture.build)?.clone(),
            headers: self.headers.clone(),
            working_directory: launcher.manifest.working_directory.clone().into(),
            folder: std::path::absolute(&launcher.folder).ok()?,
        })
    }
}

impl Replayable {
    /// What each memory object held.
    pub fn contents(&self) -> Result<Vec<Vec<u8>>, Problem> {
        let Capture { dispatch, files, .. } = &self.capture;
        let content = |index: usize| {
            let name = files.get(index).map_or("a file", String::as_str);
            read_exactly(&self.folder, name, dispatch.objects[index].size).map_err(|error| {
                let message =
                    format!("The capture of {} cannot be read: {name}: {error}.", self.capture.readable_name());
                Problem::error(Code::TraceDamaged, message, "Copy the whole trace again, or record again.")
            })
        };
        (0..dispatch.objects.len()).map(content).collect()
    }
}

fn read_exactly(folder: &Path, name: &str, size: u64) -> io::Result<Vec<u8>> {
    if Path::new(name).file_name() != Some(name.as_ref()) {
        return Err(io::Error::other("it lies outside the trace"));
    }
    let (mut file, mut bytes) = (open_plain(&folder.join(name))?, Vec::new());
    if file.metadata()?.len() != size {
        return Err(io::Error::other(format!("it should have {size} bytes")));
    }
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The agent's own encoding, in Base64.
mod dispatch_as_text {
    use serde::de::Error;

    use super::*;

    pub fn serialize<S: serde::Serializer>(dispatch: &Dispatch, serializer: S) -> Result<S::Ok, S::Error> {
        recipe::Bytes(dispatch.to_bytes()).serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Dispatch, D::Error> {
        let bytes = recipe::Bytes::deserialize(deserializer)?;
        Dispatch::from_bytes(&bytes.0).map_err(|_| D::Error::custom("a dispatch's arguments make no sense"))
    }
}
