//! The cache key: a hash of everything that a cache's contents depend on.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::sync::OnceLock;

use clscope_format::layout;
use clscope_model::{Trace, open_plain};
use sha2::{Digest, Sha256};

use super::{Kind, folder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub [u8; Self::BYTES]);

impl Key {
    pub const BYTES: usize = 32;

    pub fn of(trace: &Trace, kind: Kind, range: Option<&str>) -> io::Result<Self> {
        let build = this_build().ok_or(io::ErrorKind::NotFound)?;
        let mut hash = Sha256::new();
        hash.update(format!("{:?}", (build, kind, is_one_rank(trace), range, trace.size(), &trace.earlier_folders)));
        for launcher in &trace.launchers {
            // Launchers that were not opened still decide where this one's clock starts, and its devices' labels.
            let start_ns = launcher.manifest.start.map(|start| launcher.ns(start.ticks));
            let files = files_in(&launcher.folder)?;
            hash.update(format!("{:?}", (launcher.folder.file_name(), start_ns, trace.device_suffix(launcher), files)));
        }
        Ok(Self(hash.finalize().into()))
    }

    /// The bytes that end a cache whose contents have this length.
    pub fn for_length(&self, length: u64) -> [u8; Self::BYTES] {
        Sha256::new().chain_update(self.0).chain_update(length.to_le_bytes()).finalize().into()
    }
}

/// What tells the caches of a part of the trace from those of the whole, in a file's name.
pub fn selection(trace: &Trace, range: Option<&str>) -> Option<String> {
    let is_one_rank = is_one_rank(trace);
    (is_one_rank || range.is_some()).then(|| {
        let hash = Sha256::digest(format!("{:?}", (is_one_rank, range)));
        hash[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    })
}

/// A launcher that is no rank of a job reads the same whether it was opened alone, as `record` does, or as the trace.
fn is_one_rank(trace: &Trace) -> bool {
    trace.is_selection && trace.launchers.iter().any(|launcher| launcher.manifest.rank.is_some())
}

/// The name, size and age of each file that a reader may use, and whether this user can open it.
pub fn files_in(launcher: &Path) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(launcher)? {
        let entry = entry?;
        let name = entry.file_name();
        // `record` still writes its own log after it has stored its report.
        if !folder::is_cache_or_draft(&name.to_string_lossy()) && name != layout::DIAGNOSTICS {
            // Not the entry's own metadata, which Windows updates late.
            let (file, opens) = (entry.path().symlink_metadata()?, open_plain(&entry.path()).is_ok());
            files.push(format!("{:?}", (name, file.len(), file.modified().ok(), opens)));
        }
    }
    files.sort();
    Ok(files)
}

/// Identifies the running executable. Its time of creation and its inode differ between copies of one release, so a
/// cache that came with a stranger's trace never matches.
fn this_build() -> Option<&'static str> {
    static BUILD: OnceLock<Option<String>> = OnceLock::new();
    let describe = |file: Metadata| {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(not(unix))]
        let inode = 0;
        format!("{:?}", (env!("CARGO_PKG_VERSION"), file.len(), file.modified().ok(), file.created().ok(), inode))
    };
    // The link still leads to the running file after an upgrade has replaced it.
    let executable = || fs::metadata("/proc/self/exe").or_else(|_| fs::metadata(std::env::current_exe()?));
    BUILD.get_or_init(|| executable().ok().map(describe)).as_deref()
}
