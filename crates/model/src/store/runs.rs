//! Picks the launchers of a trace's newest run. An earlier run's folder stays if it was in use when it was replaced.

use std::io;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use serde::Deserialize;

use super::{names_in, read_json};

/// The launchers' folders in a trace, each list in order.
pub struct Folders {
    pub newest_run: Vec<PathBuf>,
    /// The names of the rest.
    pub earlier: Vec<String>,
}

/// The part of a manifest that places it in a run.
#[derive(Deserialize)]
struct RunStart {
    run_id: String,
    start_unix_ns: u64,
}

impl Folders {
    pub fn of(trace: &Path) -> io::Result<Self> {
        let names = names_in(trace)?;
        let is_folder = |name: &&String| {
            name.starts_with(layout::LAUNCHER_PREFIX)
                && trace.join(name).symlink_metadata().is_ok_and(|meta| meta.is_dir())
        };
        // The mark tells runs apart even if they have the same id, or their hosts' clocks disagree.
        let is_replaced = |name: &&String| names.binary_search(&format!("{name}{}", layout::REPLACED_SUFFIX)).is_ok();
        let (mut earlier, unmarked): (Vec<_>, Vec<_>) = names.iter().filter(is_folder).partition(is_replaced);

        let start_of = |name| read_json::<RunStart>(&trace.join(name).join(layout::MANIFEST)).ok();
        let starts = Vec::from_iter(unmarked.into_iter().map(|name| (name, start_of(name))));
        let known = starts.iter().filter_map(|(name, start)| Some((name, start.as_ref()?)));
        let newest = known.max_by_key(|(_, start)| start.start_unix_ns);
        let mut newest_run = Vec::new();
        for (name, start) in &starts {
            let belongs = newest.is_none_or(|(newest_name, newest)| match start {
                Some(start) => start.run_id == newest.run_id,
                None => run_tag(name) == run_tag(newest_name),
            });
            if belongs { newest_run.push(trace.join(name)) } else { earlier.push(name) }
        }
        earlier.sort();
        Ok(Self { newest_run, earlier: earlier.into_iter().cloned().collect() })
    }
}

/// The `RUN` of `launcher-RUN-rankN-RANDOM`, which stands in for the id if a manifest is damaged.
fn run_tag(folder_name: &str) -> Option<&str> {
    folder_name.split('-').nth(1)
}

/// The folders of the launchers of a trace's newest run, in order.
pub fn launcher_folders(trace: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(Folders::of(trace)?.newest_run)
}
