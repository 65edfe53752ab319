//! Keeps the index in the trace where it can, and knows when it is stale.

use std::fmt::Write;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use clscope_format::layout;
use clscope_model::{Progress, Trace};

use crate::Index;

/// In the first launcher's folder. A draft's name starts with it too.
const NAME: &str = "viewer.index";

impl Index {
    /// Uses the trace's index if that is fresh, and otherwise builds one. Where the trace cannot keep it, being
    /// read-only, full or still recorded, it lasts only as long as this value.
    pub fn open(trace: &Trace, progress: Progress<'_>) -> io::Result<Self> {
        let stamp = stamp(trace);
        let is_finished = trace.launchers.iter().all(|launcher| !launcher.live);
        let home = trace.launchers.first().filter(|_| is_finished && trace.import.is_none());
        let kept = home.and_then(|home| Self::kept_in(&home.folder, trace, &stamp, progress).ok());
        kept.map_or_else(|| Self::unnamed(trace, progress), Ok)
    }

    fn kept_in(folder: &Path, trace: &Trace, stamp: &str, progress: Progress<'_>) -> io::Result<Self> {
        let path = folder.join(NAME);
        let stored = clscope_model::open_plain(&path).and_then(|file| Self::read(&file));
        if let Some(index) = stored.ok().filter(|index| index.directory.stamp == stamp) {
            return Ok(index);
        }
        remove_abandoned_drafts(folder);
        let draft = tempfile::Builder::new().prefix(NAME).tempfile_in(folder)?;
        _ = draft.as_file().try_lock();
        // Temporary files are private, and whoever can copy the trace should be able to copy all of it.
        _ = fs::metadata(folder.join(layout::MANIFEST))
            .and_then(|like| draft.as_file().set_permissions(like.permissions()));
        Self::write(trace, draft.as_file(), stamp.to_owned(), progress)?;
        Self::read(&draft.persist(path)?)
    }

    fn unnamed(trace: &Trace, progress: Progress<'_>) -> io::Result<Self> {
        let file: File = tempfile::tempfile()?;
        Self::write(trace, &file, String::new(), progress)?;
        Self::read(&file)
    }
}

/// An interrupted build leaves one, which may be gigabytes.
fn remove_abandoned_drafts(folder: &Path) {
    let drafts = fs::read_dir(folder).into_iter().flatten().flatten().filter(is_ours).map(|entry| entry.path());
    drafts.filter(|draft| !clscope_model::is_being_written(draft)).for_each(|draft| _ = fs::remove_file(draft));
}

fn is_ours(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(NAME)
}

/// The size and age of each of the trace's files, and of this program, since the index holds its report.
pub fn stamp(trace: &Trace) -> String {
    let entries = trace.launchers.iter().flat_map(|launcher| fs::read_dir(&launcher.folder)).flatten().flatten();
    let mut paths: Vec<_> = entries.filter(|entry| !is_ours(entry)).map(|entry| entry.path()).collect();
    paths.sort();
    let mut stamp = env!("CARGO_PKG_VERSION").to_owned();
    for file in paths.into_iter().chain(std::env::current_exe()).flat_map(fs::symlink_metadata) {
        _ = write!(stamp, " {} {:?}", file.len(), file.modified().ok());
    }
    stamp
}
