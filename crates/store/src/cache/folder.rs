//! The caches' files in a launcher's folder: their names, their drafts, and which of them are removed.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use clscope_model::is_being_written;
use tempfile::NamedTempFile;

use super::Kind;

/// Each `--range` has caches of its own, and a program may mark any number of ranges.
pub const SELECTIONS_KEPT: usize = 8;
const DRAFT_SUFFIX: &str = ".draft";

/// `report.cache` for the whole trace, and `report.SELECTION.cache` for a part.
pub fn name(kind: Kind, selection: Option<&str>) -> String {
    let (stem, extension) = kind.file_name();
    selection.map_or_else(|| format!("{stem}.{extension}"), |selection| format!("{stem}.{selection}.{extension}"))
}

fn is_cache(name: &str) -> bool {
    name.ends_with(".cache") || name.ends_with(".index")
}

/// Release 0.1 named the index's drafts by appending letters.
fn is_draft(name: &str) -> bool {
    name.ends_with(DRAFT_SUFFIX) || name.strip_prefix("viewer.index").is_some_and(|letters| !letters.is_empty())
}

pub fn is_cache_or_draft(name: &str) -> bool {
    is_cache(name) || is_draft(name)
}

/// A cache that is being written. It is locked, which tells it from one that was abandoned, and removed when dropped.
pub struct Draft {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Draft {
    /// Removes the cache at `destination` first, since the disk may lack room for both.
    pub fn replacing(destination: &Path) -> io::Result<Self> {
        let (folder, name) = destination.parent().zip(destination.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        // An interrupted reader leaves its draft, which may be gigabytes.
        files(folder, is_draft).filter(|draft| !is_being_written(draft)).for_each(|draft| _ = fs::remove_file(draft));
        _ = fs::remove_file(destination);

        let prefix = format!("{}.", name.to_string_lossy());
        let file = tempfile::Builder::new().prefix(&prefix).suffix(DRAFT_SUFFIX).tempfile_in(folder)?;
        // Another reader may remove the draft before it is locked. It then serves this reader, and is not kept.
        _ = file.as_file().try_lock();
        // Temporary files are private, and whoever can copy the trace should be able to copy all of it.
        _ = fs::metadata(folder.join(layout::MANIFEST))
            .and_then(|manifest| file.as_file().set_permissions(manifest.permissions()));
        Ok(Self { file, destination: destination.to_owned() })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Gives the draft the cache's name, if that can be done.
    pub fn keep(self) -> File {
        let file = self.file.persist(&self.destination).unwrap_or_else(|refused| refused.file.into_file());
        // On Windows, the lock would keep other readers out.
        _ = file.unlock();
        self.destination.parent().into_iter().for_each(remove_oldest_selections);
        file
    }

    /// Removes the draft's name. The file lasts while it is open or mapped.
    pub fn discard(self) -> File {
        self.file.into_file()
    }
}

fn remove_oldest_selections(folder: &Path) {
    let mut selections = Vec::from_iter(files(folder, |name| is_cache(name) && name.split('.').count() == 3));
    selections.sort_by_cached_key(|path| Reverse(path.symlink_metadata().and_then(|file| file.modified()).ok()));
    selections.iter().skip(SELECTIONS_KEPT).for_each(|path| _ = fs::remove_file(path));
}

fn files(folder: &Path, is_wanted: fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| is_wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}
