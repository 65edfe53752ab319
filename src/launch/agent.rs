//! Puts the embedded agent where a loader can open it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clscope_format::problem::Code;
use clscope_model::Problem;

use crate::os;

const BYTES: &[u8] = include_bytes!(env!("CLSCOPE_AGENT"));
/// Two versions of clscope may share a cache, so the name holds a hash of the bytes.
const NAME: &str = concat!("libclscope-agent-", env!("CLSCOPE_AGENT_HASH"), ".so");

pub struct Agent {
    pub path: PathBuf,
    _in_memory: Option<File>,
}

impl Agent {
    /// A file in the cache outlasts clscope, and so serves children that do too.
    pub fn unpack(is_preloaded: bool) -> Result<Self, Problem> {
        let cache_error = match cached(is_preloaded) {
            Ok(path) => return Ok(Self { path, _in_memory: None }),
            Err(error) => error,
        };
        log::info!("cannot keep the agent in the cache folder: {cache_error}");
        let in_memory = os::memory_file().and_then(|(mut file, path)| {
            file.write_all(BYTES)?;
            File::open(&path)?;
            Ok(Self { path, _in_memory: Some(file) })
        });
        in_memory.map_err(|memory_error| {
            Problem::error(
                Code::AgentNotLoaded,
                "There is nowhere to put clscope's agent, the library that records the program.",
                "Set XDG_CACHE_HOME to a writable folder that allows execution.",
            )
            .with_evidence([format!("in the cache folder: {cache_error}"), format!("in memory: {memory_error}")])
        })
    }
}

fn cached(is_preloaded: bool) -> io::Result<PathBuf> {
    let folder = os::cache_folder()?;
    let path = folder.join(NAME);
    if std::env::join_paths([&path]).is_err() || is_preloaded && path.to_string_lossy().contains(' ') {
        return Err(io::Error::other("loaders would split its path in two"));
    }
    if os::is_on_noexec_mount(&folder) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    if !fs::read(&path).is_ok_and(|bytes| bytes == BYTES) {
        replace(&path, &folder)?;
    }
    Ok(path)
}

/// By rename: other programs may have the old file mapped.
fn replace(path: &Path, folder: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(BYTES)?;
    file.persist(path)?;
    Ok(())
}
