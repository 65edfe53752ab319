//! Puts the embedded agents where a program can load them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clscope_embedded::{AGENT, AGENT_32, HASH};
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os::{self as os, wording};

pub struct Agent {
    pub path: PathBuf,
    in_memory: Option<File>,
}

impl Agent {
    pub fn serves_32_bit() -> bool {
        size_of::<usize>() == 4 || !AGENT_32.is_empty()
    }

    /// Unpacks the agents: first the program's, and then any of the other bitness, for its children.
    pub fn unpack_all(is_32_bit: bool, is_preloaded: bool) -> Result<Vec<Self>, Problem> {
        let mut agents = vec![Self::unpack(false, is_preloaded)?];
        if !AGENT_32.is_empty() {
            agents.insert(usize::from(!is_32_bit), Self::unpack(true, is_preloaded)?);
        }
        Ok(agents)
    }

    pub fn in_memory_file(&self) -> Option<&File> {
        self.in_memory.as_ref()
    }

    /// Has an agent in memory loaded from a child that has inherited it, and that can outlast this process.
    #[cfg_attr(windows, allow(unused_variables))]
    pub fn serve_from(&mut self, holder: os::Process) {
        #[cfg(unix)]
        self.in_memory.iter().for_each(|file| self.path = os::path_of_open_file(holder.0, file));
    }

    /// Unpacks one agent, to the cache folder if it can. A file there outlasts clscope, and so serves children that do
    /// too.
    fn unpack(is_32_bit: bool, is_preloaded: bool) -> Result<Self, Problem> {
        let name = os::agent_name(HASH, is_32_bit);
        let bytes = if is_32_bit { AGENT_32 } else { AGENT };
        let cached = os::cache_folder().and_then(|folder| Self::store(folder.join(&name), bytes, is_preloaded));
        cached.or_else(|cache_error| {
            log::info!("cannot keep the agent in the cache folder: {cache_error}");
            #[cfg(unix)]
            let (place, stored) = ("memory", Self::in_memory(bytes));
            #[cfg(windows)]
            let (place, stored) = ("the temporary folder", Self::store(std::env::temp_dir().join(name), bytes, false));
            stored.map_err(|error| {
                let message = "There is nowhere to put clscope's agent, the library that records the program.";
                Problem::error(Code::AgentNotLoaded, message, wording::MAKE_ROOM_FOR_AGENT)
                    .with_evidence([format!("in the cache folder: {cache_error}"), format!("in {place}: {error}")])
            })
        })
    }

    fn store(path: PathBuf, bytes: &[u8], is_preloaded: bool) -> io::Result<Self> {
        let folder = path.with_file_name("");
        if std::env::join_paths([&path]).is_err() || is_preloaded && path.to_string_lossy().contains(' ') {
            return Err(io::Error::other("loaders would split its path in two"));
        }
        if os::is_on_noexec_mount(&folder) {
            return Err(io::Error::other("it is mounted noexec"));
        }
        let is_there = || fs::read(&path).is_ok_and(|stored| stored == bytes);
        if !is_there() {
            // Another launcher may have been quicker, and Windows does not replace a library that is in use.
            replace(&path, &folder, bytes).or_else(|error| if is_there() { Ok(()) } else { Err(error) })?;
        }
        Ok(Self { path, in_memory: None })
    }

    #[cfg(unix)]
    fn in_memory(bytes: &[u8]) -> io::Result<Self> {
        let mut file = os::memory_file()?;
        let path = os::path_of_open_file(std::process::id(), &file);
        file.write_all(bytes)?;
        File::open(&path)?;
        Ok(Self { path, in_memory: Some(file) })
    }
}

/// Replaces a file by renaming, since other programs may have the old one mapped.
fn replace(path: &Path, folder: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    // Closed first: Windows does not load a library that is open for writing.
    Ok(file.into_temp_path().persist(path)?)
}
