//! Where the files go, and how each is put there.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use clscope_export::Draft;

use crate::text;

const ENDINGS: [&str; 3] = ["atp", "csv", "occupancy"];

pub struct Outputs {
    /// Without an ending. `None` for AMD's defaults, which are in the home folder.
    base: Option<PathBuf>,
}

impl Outputs {
    pub fn new(given: Option<&Path>) -> Self {
        let base = given.map(|path| {
            let has_ending = path
                .extension()
                .and_then(OsStr::to_str)
                .is_some_and(|ending| ENDINGS.contains(&&*ending.to_lowercase()));
            let base = if has_ending { path.with_extension("") } else { path.to_owned() };
            let stamp =
                format!("{}_{}", std::process::id(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
            base.to_str().map(|base| base.replace("___PID___", &stamp).into()).unwrap_or(base)
        });
        Self { base }
    }

    pub fn path(&self, ending: &str) -> PathBuf {
        let name = if matches!(ending, "csv" | "occupancy") { "Session1" } else { "apitrace" };
        let default = || std::env::home_dir().unwrap_or_default().join(name);
        let mut path = self.base.clone().unwrap_or_else(default).into_os_string();
        path.extend([".".as_ref(), OsStr::new(ending)]);
        path.into()
    }

    /// So that a long run is not wasted.
    pub fn check(&self, ending: &str) -> Result<()> {
        let path = self.path(ending);
        let checked = Draft::new(&path).and_then(|mut draft| draft.stage(&path)).map(drop);
        checked.with_context(|| format!("cannot write {}, so the program was not started", path.display()))
    }
}

/// Whole or not at all.
pub fn write(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let written = Draft::new(path).and_then(|mut draft| {
        write(&mut draft.create(path)?)?;
        draft.commit()
    });
    written.with_context(|| format!("cannot write {}", path.display()))?;
    announce("Session output path: ", path, "");
    Ok(())
}

pub fn write_text(path: &Path, text: &str) -> Result<()> {
    write(path, |file| file.write_all(text.as_bytes()))
}

pub fn tell_failure(path: &Path) {
    announce("Failed to generate profile result ", path, ".");
    if path.exists() {
        text::tell(&format!("{} is from an earlier run, and is left as it was.", path.display()));
    }
}

/// In AMD's words, which scripts look for. A closed stdout must not cost the other files.
fn announce(before: &str, path: &Path, after: &str) {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    _ = writeln!(io::stdout(), "{before}{}{after}", text::safe(&path.to_string_lossy()));
}
