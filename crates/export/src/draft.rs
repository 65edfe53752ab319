//! Files that take their names only once all of them are whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// An export's files, written under temporary names. Dropping the draft without [`Draft::commit`] leaves everything as
/// it was.
pub struct Draft {
    staging: TempDir,
    /// The paths that the files will take. Each staged file is named by its position here.
    targets: Vec<PathBuf>,
    outdated: Vec<PathBuf>,
}

impl Draft {
    /// A draft for this file, or for files in this folder. Neither has to exist.
    pub fn new(output: &Path) -> io::Result<Self> {
        let output = resolved(output)?;
        // A rename cannot cross file systems, so the draft lies as near as it can.
        let near = output.ancestors().find(|path| path.is_dir()).filter(|_| !is_stream(&output));
        let near = near.map_or_else(std::env::temp_dir, Path::to_owned);
        // Spark passes over names that start with a dot.
        let staging = tempfile::Builder::new().prefix(".clscope-draft-").tempdir_in(near)?;
        Ok(Self { staging, targets: Vec::new(), outdated: Vec::new() })
    }

    /// The temporary folder that holds all that has been written so far.
    pub fn folder(&self) -> &Path {
        self.staging.path()
    }

    /// Where to write what is to become `target`.
    pub fn stage(&mut self, target: &Path) -> io::Result<PathBuf> {
        let target = resolved(target)?;
        let refuse = |path: &Path, reason| Err(io::Error::other(format!("{} {reason}", path.display())));
        match fs::metadata(&target) {
            Ok(existing) if existing.is_dir() => return refuse(&target, "is a folder"),
            Ok(existing) if existing.permissions().readonly() => return refuse(&target, "is read-only"),
            _ => {}
        }
        let nearest = target.ancestors().skip(1).find(|path| path.exists());
        if let Some(obstacle) = nearest.filter(|path| !path.is_dir()) {
            return refuse(obstacle, "is not a folder");
        }
        self.targets.push(target);
        Ok(self.staged(self.targets.len() - 1))
    }

    pub fn create(&mut self, target: &Path) -> io::Result<File> {
        File::create(self.stage(target)?)
    }

    /// Has the commit remove this file, and its folder if that leaves it empty.
    pub fn remove(&mut self, file: PathBuf) {
        self.outdated.push(file);
    }

    /// Whether the commit writes to a pipe or a device.
    pub fn has_stream(&self) -> bool {
        self.targets.iter().any(|target| is_stream(target))
    }

    pub fn commit(self) -> io::Result<()> {
        let files = || self.targets.iter().enumerate().map(|(position, target)| (self.staged(position), target));
        // All that is likely to fail comes before the first rename. A network file system reports a full disk here.
        for (staged, target) in files().filter(|(_, target)| !is_stream(target)) {
            File::options().write(true).open(&staged)?.sync_all()?;
            if let Ok(replaced) = fs::metadata(target) {
                fs::set_permissions(&staged, replaced.permissions())?;
            }
        }
        self.targets.iter().filter_map(|target| target.parent()).try_for_each(fs::create_dir_all)?;
        for (staged, target) in files() {
            if is_stream(target) {
                io::copy(&mut File::open(staged)?, &mut File::options().write(true).open(target)?)?;
            } else {
                fs::rename(staged, target)?;
            }
        }
        for file in &self.outdated {
            fs::remove_file(file)?;
            _ = file.parent().map(fs::remove_dir);
        }
        Ok(())
    }

    fn staged(&self, position: usize) -> PathBuf {
        self.staging.path().join(position.to_string())
    }
}

/// Whether a path is a pipe or a device, such as `/dev/stdout`, which a rename would replace.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|existing| !existing.is_file() && !existing.is_dir())
}

/// A path with its links followed, so that it is their target that is replaced.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}
