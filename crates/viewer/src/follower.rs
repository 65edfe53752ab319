//! Keeps up with a trace that grows, or is recorded again. It is looked at only when a page asks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use clscope_analysis::diff::Measured;
use clscope_format::layout;
use serde::Serialize;

use super::Viewed;

/// After reading a growing trace, the server rests for so many times as long, to leave the machine to the program.
const REST: u32 = 5;

/// What a page polls for.
#[derive(Clone, Default, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct TraceState {
    /// Counts the times that the trace was read again. The numbers of labels and tracks hold only within one edition.
    pub edition: u64,
    /// Counts the times that another recording took its place.
    pub recording: u64,
    pub is_live: bool,
    /// Whether the comparison is with the recording before.
    pub follows_another: bool,
    /// Why the trace cannot be read any more.
    pub failure: Option<String>,
}

type Open = Box<dyn Fn() -> Result<Viewed> + Send + Sync>;

pub struct Follower {
    paths: Vec<PathBuf>,
    open: Open,
    current: Mutex<Current>,
}

struct Current {
    viewed: Arc<Viewed>,
    state: TraceState,
    stamp: Stamp,
    rests_until: Instant,
}

/// The files that change when a trace is replaced, ends or is tuned, each with its age.
type Stamp = BTreeSet<(PathBuf, SystemTime)>;

fn stamp_of(paths: &[PathBuf]) -> Stamp {
    let launchers = paths.iter().flat_map(|path| path.read_dir()).flatten().flatten().map(|entry| entry.path());
    let files = launchers.flat_map(|launcher| [layout::MANIFEST, layout::TUNINGS].map(|name| launcher.join(name)));
    let imported = paths.iter().filter(|path| path.is_file()).cloned();
    let aged = |file: PathBuf| file.metadata().and_then(|it| it.modified()).ok().map(|age| (file, age));
    files.chain(imported).filter_map(aged).collect()
}

impl Follower {
    /// `open` reads the traces at `paths`, now and whenever they have changed. `previous` is what to compare with.
    pub fn new(
        paths: Vec<PathBuf>,
        previous: Option<Measured>,
        open: impl Fn() -> Result<Viewed> + Send + Sync + 'static,
    ) -> Result<Self> {
        let stamp = stamp_of(&paths);
        let viewed = open()?;
        Ok(Self::showing(viewed, (paths, stamp), previous.map(Arc::new), Box::new(open)))
    }

    /// Never looks at the trace again.
    pub(super) fn fixed(viewed: Viewed) -> Self {
        Self::showing(viewed, Default::default(), None, Box::new(|| anyhow::bail!("the trace has no path")))
    }

    fn showing(
        viewed: Viewed,
        (paths, stamp): (Vec<PathBuf>, Stamp),
        previous: Option<Arc<Measured>>,
        open: Open,
    ) -> Self {
        let (viewed, state) = prepare(viewed, previous, &paths, &stamp);
        Self { paths, open, current: Mutex::new(Current { viewed, state, stamp, rests_until: Instant::now() }) }
    }

    /// The trace as it is now. One that is only growing is read again if `grows`.
    pub(super) fn look(&self, grows: bool) -> (Arc<Viewed>, TraceState) {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let (stamp, started) = (stamp_of(&self.paths), Instant::now());
        let may_differ = current.state.is_live || current.state.failure.is_some();
        if stamp != current.stamp || grows && may_differ && started >= current.rests_until {
            match (self.open)() {
                Ok(viewed) => current.replace(viewed, &self.paths, &stamp),
                Err(error) => current.state.failure = Some(format!("The trace cannot be read any more: {error:#}")),
            }
            (current.stamp, current.rests_until) = (stamp, Instant::now() + started.elapsed() * REST);
        }
        (current.viewed.clone(), current.state.clone())
    }
}

impl Current {
    fn replace(&mut self, viewed: Viewed, paths: &[PathBuf], stamp: &Stamp) {
        // Ranks join a run one by one. An imported file has no folders.
        let folders = |viewed: &Viewed| {
            let all = viewed.trace.launchers.iter().map(|launcher| launcher.folder.clone());
            BTreeSet::from_iter(all.filter(|folder| folder != Path::new("")))
        };
        let is_another = folders(&viewed).is_disjoint(&folders(&self.viewed));
        let previous = if is_another { self.viewed.kept.get() } else { self.viewed.previous.as_ref() }.cloned();
        let (edition, recording) = (self.state.edition + 1, self.state.recording + u64::from(is_another));
        (self.viewed, self.state) = prepare(viewed, previous, paths, stamp);
        (self.state.edition, self.state.recording) = (edition, recording);
    }
}

/// A finished trace is measured at once, since its files are gone by the time that it has been replaced.
fn prepare(
    mut viewed: Viewed,
    previous: Option<Arc<Measured>>,
    paths: &[PathBuf],
    stamp: &Stamp,
) -> (Arc<Viewed>, TraceState) {
    viewed.previous = previous.filter(|_| viewed.baseline.is_none());
    let is_live = !viewed.trace.is_finished() && !paths.is_empty();
    let state = TraceState { is_live, follows_another: viewed.previous.is_some(), ..TraceState::default() };
    let viewed = Arc::new(viewed);
    if !is_live && !paths.is_empty() && viewed.baseline.is_none() {
        let (viewed, paths, stamp) = (viewed.clone(), paths.to_vec(), stamp.clone());
        std::thread::spawn(move || {
            let measured = viewed.measured().clone();
            if stamp_of(&paths) == stamp {
                _ = viewed.kept.set(measured);
            }
        });
    }
    (viewed, state)
}
