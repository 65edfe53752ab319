//! The cache of binaries' sources. It remembers what each binary that a program has fetched was built from, so that a
//! later run which only loads the binary still has its source.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use clscope_format::layout::env;
use clscope_format::provenance::{self, Provenance};
use clscope_model::capture::{Recipe, Step};
use clscope_model::{FetchedBinary, Run};
use clscope_os::{self as os, Environment};
use clscope_replay::{included_headers, lacks_header};
use sha2::{Digest, Sha256};

const OFF_SWITCH: &str = "CLSCOPE_NO_SOURCE_CACHE";
const MOST_BYTES: u64 = 64 << 20;
/// What the smallest file takes up on a disk.
const BLOCK_BYTES: u64 = 4096;

pub struct SourceCache(PathBuf);

impl SourceCache {
    /// `None` if the program's environment switches it off, or the user has no cache folder.
    pub(crate) fn of(environment: &Environment) -> Option<Self> {
        let is_on = environment.get(OFF_SWITCH).is_none_or(|value| value.is_empty() || value == "0");
        is_on.then(|| Some(Self(os::cache_folder().ok()?.join("sources"))))?
    }

    /// Tells the agents where the cache is.
    pub fn offer(environment: &mut Environment) {
        match Self::of(environment) {
            Some(Self(folder)) => environment.set(env::SOURCES, folder),
            None => environment.remove(env::SOURCES),
        }
    }

    /// Stores the sources of the binaries that a run in `folder` has fetched. A header that was written after `began` may
    /// not be the one that was compiled, so a source that includes one is left out.
    pub(crate) fn remember(&self, run: &Run, folder: &Path, began: SystemTime) -> io::Result<()> {
        let (mut known, mut written) = (HashMap::new(), 0);
        for (binary, &FetchedBinary { build, is_object }) in &run.fetched_binaries {
            let new = || provenance_of(&Recipe::of(build, run)?, is_object, folder, began);
            let Some(provenance) = known.entry((build, is_object)).or_insert_with(new) else {
                log::info!("the source of build {} is not remembered", run.builds[build].id);
                continue;
            };
            let contents = provenance.to_file(binary);
            written += (contents.len() as u64).next_multiple_of(BLOCK_BYTES);
            if written > MOST_BYTES {
                break;
            }
            fs::create_dir_all(&self.0)?;
            // Only its owner may read a temporary file.
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(&contents)?;
            file.persist(self.0.join(Provenance::file_name(binary)))?;
        }
        self.trim(MOST_BYTES);
        Ok(())
    }

    /// Removes the files that have gone unused for longest. Other launchers may be doing the same.
    fn trim(&self, most_bytes: u64) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut files = Vec::from_iter(entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))));
        files.sort_by_key(|(file, _)| Reverse(file.modified().ok()));
        let mut bytes = 0_u64;
        for (file, path) in files {
            bytes = bytes.saturating_add(file.len().max(1).next_multiple_of(BLOCK_BYTES));
            if bytes > most_bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn provenance_of(recipe: &Recipe, is_object: bool, folder: &Path, began: SystemTime) -> Option<Provenance> {
    let steps = steps(recipe, is_object).filter(|_| !lacks_header(recipe, folder))?;
    let included = included_headers(recipe, folder);
    let header = |path: &PathBuf| {
        let digest = Sha256::digest(fs::read(path).ok()?).into();
        (path.metadata().ok()?.modified().ok()? <= began).then_some((path.to_str()?.to_owned(), digest))
    };
    let headers = included.keys().map(header).collect::<Option<Vec<_>>>()?;
    let is_portable = headers.is_empty() || {
        let elsewhere = tempfile::tempdir().ok()?;
        included_headers(recipe, elsewhere.path()) == included
    };
    Some(Provenance {
        recipe: steps,
        headers,
        folder: if is_portable { String::new() } else { folder.to_str()?.to_owned() },
    })
}

/// `None` if any part was not made from source.
fn steps(recipe: &Recipe, is_object: bool) -> Option<Arc<provenance::Recipe>> {
    let step = match &recipe.step {
        Step::Source { text, headers } if is_object || !headers.is_empty() => provenance::Step::Compile {
            source: text.as_bytes().into(),
            headers: headers.iter().map(|(name, text)| (name.as_bytes().into(), text.as_bytes().into())).collect(),
        },
        Step::Source { text, .. } => provenance::Step::Build { source: text.as_bytes().into() },
        Step::Link(inputs) => {
            provenance::Step::Link { inputs: inputs.iter().map(|input| steps(input, true)).collect::<Option<_>>()? }
        }
        Step::Binaries(_) | Step::Il(_) => return None,
    };
    Some(Arc::new(provenance::Recipe { options: recipe.options.as_bytes().into(), step }))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_files_that_were_used_last_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes, used) in [("old", 10, 1), ("large", 5000, 3), ("older", 10, 0), ("small", 10, 2)] {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(bytes)
                .and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(used)))
                .unwrap();
        }
        SourceCache(folder.path().into()).trim(3 * BLOCK_BYTES);
        let kept = ["large", "small", "old", "older"].map(|name| folder.path().join(name).exists());
        assert_eq!(kept, [true, true, false, false]);
    }
}
