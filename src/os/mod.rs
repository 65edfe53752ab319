//! All that depends on the operating system.

mod executable;

use std::ffi::OsString;
use std::path::Path;

pub use executable::*;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{drivers::*, executable::*, files::*, processes::*, program::*, signals::*, wording};

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::{drivers::*, executable::*, files::*, processes::*, program::*, signals::*, symbols::*, wording};

pub struct Start<'a> {
    pub file: &'a Path,
    /// With the program's own name first.
    pub arguments: &'a [OsString],
    pub environment: Vec<(OsString, OsString)>,
    pub folder: Option<&'a Path>,
    pub stdout_to_stderr: bool,
}
