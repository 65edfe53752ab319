//! All that depends on the operating system.

mod executable;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use executable::*;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{
    drivers::*, executable::*, files::*, notices::*, orphans::*, processes::*, program::*, signals::*, wording,
};

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::{
    drivers::*, executable::*, files::*, notices::*, orphans::*, processes::*, program::*, signals::*, symbols::*,
    wording,
};

pub struct Start<'a> {
    pub file: &'a Path,
    /// With the program's own name first.
    pub arguments: &'a [OsString],
    pub environment: Vec<(OsString, OsString)>,
    pub folder: Option<&'a Path>,
    pub stdout_to_stderr: bool,
}

/// Something that this process, or a descendant, has done.
#[cfg_attr(windows, allow(dead_code))]
pub enum ProcessEvent {
    Forked {
        child: u32,
        parent: u32,
    },
    Executed {
        pid: u32,
        name: String,
    },
    /// It mapped a file's code.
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
