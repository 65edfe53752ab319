//! What the launcher and its workers need of the operating system. Each item has the same name on Linux and Windows.

mod environment;
mod executable;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use environment::Environment;
pub use executable::*;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{
    drivers::*, executable::*, files::*, load::*, notices::*, orphans::*, processes::*, program::*, signals::*, wording,
};

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::{
    drivers::*, executable::*, files::*, load::*, notices::*, orphans::*, processes::*, program::*, signals::*, wording,
};

/// Writes a file so that readers find the old contents or the new, never a part.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(format!("draft-{}", std::process::id()));
    fs::write(&draft, contents).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// How to start the program.
pub struct Start<'a> {
    pub file: &'a Path,
    /// The program's arguments, with its own name first.
    pub arguments: &'a [OsString],
    pub environment: Vec<(OsString, OsString)>,
    pub folder: Option<&'a Path>,
    pub stdout_to_stderr: bool,
}

/// Something that this process, or a descendant, has done.
pub enum ProcessEvent {
    Forked {
        child: u32,
        parent: u32,
    },
    Executed {
        pid: u32,
        name: String,
    },
    /// The process mapped a file's code.
    Loaded {
        pid: u32,
        file: PathBuf,
    },
    /// Some events could not be kept.
    Lost,
}

/// Tells apart the programs that run under one process id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageId([u64; 3]);
