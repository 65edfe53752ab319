//! The trace folder. It may come from a stranger, so only plain files inside it are ever opened.

mod cursor;
mod excerpt;
mod log;
mod lookup;
mod merge;
mod pauses;
mod ranks;
mod routines;
mod runs;
mod stack_records;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clscope_format::frame::Header;
use clscope_format::problem::Code;
use clscope_format::{VERSION, layout, stack};
pub(crate) use cursor::Cursor;
pub(crate) use log::{Frame, Log};
pub use lookup::{FrameId, StoredCall};
pub(crate) use merge::{Merge, Next};
pub(crate) use pauses::{Stretches, union};
pub(crate) use routines::{LaunchRow, Routines, Row};
use runs::Folders;
pub use runs::launcher_folders;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::calibration::Calibration;
use crate::capture::Captures;
use crate::clock::HostClock;
use crate::counters::Counters;
use crate::host_samples::HostSamples;
use crate::import::Import;
use crate::manifest::{Manifest, Site};
use crate::profile::Profile;
use crate::stacks::StoredStacks;
use crate::{Limit, Problem, Tuning};

/// The size of the largest JSON file that is read, far above any real manifest, list of call sites or profile.
const MAX_JSON_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot open {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is not a clscope trace, which is a folder that `clscope record` wrote", .0.display())]
    NotATrace(PathBuf),
    #[error(
        "{} has trace format {found}, from clscope {writer}; this is clscope {}, which reads formats up to {VERSION}. \
         Upgrade clscope to open it.", path.display(), env!("CARGO_PKG_VERSION")
    )]
    TooNew { path: PathBuf, found: u64, writer: String },
    #[error("{} has no rank {rank}", path.display())]
    NoSuchRank { path: PathBuf, rank: u32 },
}

/// One run of `clscope record`, and the processes under it.
pub struct Launcher {
    /// The launcher's folder. It is empty for an imported trace, which has no files of its own.
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// Whether the launcher is still running.
    pub live: bool,
    pub(crate) clock: HostClock,
    /// The sites of return addresses, in an imported trace or one of format 2 or older.
    pub(crate) sites: Vec<Site>,
    pub(crate) stacks: StoredStacks,
}

impl Launcher {
    /// Ticks from the manifest, on the trace's clock.
    pub fn ns(&self, ticks: u64) -> u64 {
        self.clock.ns(ticks)
    }

    /// A time by the system's clock, on the trace's.
    pub fn ns_of_system(&self, ns: u64) -> u64 {
        let start = self.manifest.start.unwrap_or_default();
        ns.saturating_sub(start.ns) + self.ns(start.ticks)
    }

    /// The wall clock's time at the trace's time 0, if the manifest tells.
    pub fn origin_unix_ns(&self) -> Option<u64> {
        self.manifest.start_unix_ns.checked_sub(self.ns(self.manifest.start?.ticks))
    }

    /// When the program ended, if the launcher saw that.
    pub fn exit_ns(&self) -> Option<u64> {
        Some(self.ns(self.manifest.end?.ticks))
    }

    /// The line costs that `--lines` found, if it was given and the launcher got as far as storing them.
    pub fn profile(&self) -> Result<Option<Profile>, Problem> {
        self.stored(layout::PROFILE)
    }

    /// The host's sampled stacks, if `--lines` took any.
    pub fn host_samples(&self) -> Result<Option<HostSamples>, Problem> {
        self.stored(layout::HOST_SAMPLES)
    }

    /// The captures that `--capture` kept, if the launcher got as far as storing their list.
    pub fn captures(&self) -> Result<Option<Captures>, Problem> {
        self.stored(layout::CAPTURES)
    }

    /// The counters that `--counters` found, if the launcher got as far as storing them.
    pub fn counters(&self) -> Result<Option<Counters>, Problem> {
        self.stored(layout::COUNTERS)
    }

    /// What `tune` last found for each kernel.
    pub fn tunings(&self) -> Result<Vec<Tuning>, Problem> {
        self.stored(layout::TUNINGS).map(Option::unwrap_or_default)
    }

    /// The calibrations that the launcher's host had when the run ended.
    pub fn calibrations(&self) -> Result<Vec<Calibration>, Problem> {
        self.stored(layout::CALIBRATION).map(Option::unwrap_or_default)
    }

    fn stored<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        if self.folder.as_os_str().is_empty() {
            return Ok(None);
        }
        match read_json(&self.folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(damage_problem(&[format!("{name}: {error}")])),
            read => Ok(read.ok()),
        }
    }
}

/// A trace, as it was when it was opened.
#[derive(Default)]
pub struct Trace {
    pub launchers: Vec<Launcher>,
    /// The details of a trace that was made from another profiler's files.
    pub import: Option<Import>,
    pub limit: Option<Limit>,
    /// Whether only some of the launchers were opened.
    pub is_selection: bool,
    /// The names of folders that earlier runs left in the trace. They are not read.
    pub earlier_folders: Vec<String>,
    /// Whether the launchers, opened or not, ran on more than one host.
    has_several_hosts: bool,
    /// The log of each process.
    pub(crate) logs: Vec<Log>,
    /// The frames of all logs, in order of their start.
    pub(crate) frames: Vec<Frame>,
    /// The frames that hold raw stacks, which are not among those.
    stack_frames: Vec<Frame>,
    /// The faults in the trace's files, a line for each.
    pub(crate) damage: Vec<String>,
    pub(crate) prepass: crate::walk::Prepass,
}

impl Trace {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::open_rank(path, None)
    }

    /// Opens only one rank, if one is given. Times still count from the first rank's start.
    pub fn open_rank(path: &Path, rank: Option<u32>) -> Result<Self, OpenError> {
        let folders = match Folders::of(path) {
            Ok(folders) if !folders.newest_run.is_empty() => folders,
            Err(cause) if cause.kind() != io::ErrorKind::NotADirectory => {
                return Err(OpenError::Io { path: path.to_owned(), cause });
            }
            _ => return Err(OpenError::NotATrace(path.to_owned())),
        };
        let trace = Self { earlier_folders: folders.earlier, ..Self::read(path, folders.newest_run, rank)? };
        match rank {
            Some(rank) if trace.launchers.is_empty() => Err(OpenError::NoSuchRank { path: path.to_owned(), rank }),
            _ => Ok(trace),
        }
    }

    /// Opens one launcher's folder, as if it were the whole trace.
    pub fn open_launcher(folder: &Path) -> Result<Self, OpenError> {
        Ok(Self { is_selection: true, ..Self::read(folder, vec![folder.to_owned()], None)? })
    }

    fn read(path: &Path, folders: Vec<PathBuf>, rank: Option<u32>) -> Result<Self, OpenError> {
        let mut trace = Self { is_selection: rank.is_some(), ..Self::default() };
        // Asked first: a keeper finishes the manifest before it lets go.
        let kept = Vec::from_iter(folders.iter().map(|folder| is_being_written(&folder.join(layout::KEEPER_LOCK))));
        let manifests =
            folders.iter().map(|folder| trace.read_manifest(path, folder)).collect::<Result<Vec<_>, _>>()?;
        let known = || manifests.iter().filter(|manifest| manifest.start_unix_ns > 0);
        let first_start = known().map(|manifest| manifest.start_unix_ns).min();
        trace.has_several_hosts = known().zip(known().skip(1)).any(|(one, next)| one.host != next.host);
        for ((folder, manifest), is_kept) in folders.into_iter().zip(manifests).zip(kept) {
            if rank.is_none() || manifest.rank == rank {
                let start_ns = manifest.start_unix_ns.saturating_sub(first_start.unwrap_or(0));
                trace.add_launcher(folder, manifest, is_kept, start_ns);
            }
        }
        trace.frames.sort_by_key(|frame| (frame.start_ns, frame.log, frame.header.stream, frame.header.sequence));
        Ok(trace)
    }

    /// A trace that lies in memory. Each frame comes with the number of its process, from 0.
    pub fn imported(
        manifest: Manifest,
        import: Import,
        sites: Vec<Site>,
        frames: Vec<(usize, Header, Vec<u8>)>,
    ) -> Self {
        let clock = HostClock::fit(manifest.start.into_iter(), 0);
        let frame = |(log, header, records): (_, Header, _)| {
            Frame::in_memory(log, header, clock.ns(header.start_ticks), records)
        };
        let mut frames: Vec<_> = frames.into_iter().map(frame).collect();
        frames.sort_by_key(|frame| (frame.start_ns, frame.log, frame.header.stream, frame.header.sequence));
        let processes = frames.iter().map(|frame| frame.log + 1).max().unwrap_or(0);
        Self {
            launchers: vec![Launcher {
                folder: PathBuf::new(),
                manifest,
                live: false,
                clock,
                sites,
                stacks: StoredStacks::default(),
            }],
            import: Some(import),
            logs: (0..processes).map(|_| Log::new(0, PathBuf::new())).collect(),
            frames,
            ..Self::default()
        }
    }

    /// The text that follows the labels of a launcher's devices in this trace. The launcher's own files lack it.
    pub fn device_suffix(&self, launcher: &Launcher) -> String {
        if self.has_several_hosts { format!(" on {}", launcher.manifest.host) } else { String::new() }
    }

    /// The greatest `--time-every` that a launcher was given, if that skips anything.
    pub fn time_every(&self) -> Option<u32> {
        self.launchers.iter().filter_map(|launcher| launcher.manifest.time_every).max().filter(|&every| every > 1)
    }

    /// The least slowdown that `--overhead` allowed a launcher, as a share.
    pub fn overhead_budget(&self) -> Option<f64> {
        self.launchers.iter().filter_map(|launcher| launcher.manifest.overhead_budget).reduce(f64::min)
    }

    /// Whether the agent was told to leave some commands untimed.
    pub fn is_sampled(&self) -> bool {
        self.time_every().is_some() || self.overhead_budget().is_some()
    }

    /// Whether nothing was still writing to the trace when it was opened.
    pub fn is_finished(&self) -> bool {
        self.launchers.iter().all(|launcher| !launcher.live) && self.logs.iter().all(|log| !log.live)
    }

    pub(crate) fn last_exit_ns(&self) -> u64 {
        self.launchers.iter().filter_map(Launcher::exit_ns).max().unwrap_or(0)
    }

    /// Whether the trace takes long enough to read for more threads to pay.
    pub fn is_long(&self) -> bool {
        const LONG_BYTES: u64 = 512 << 10;
        self.size() >= LONG_BYTES
    }

    /// The bytes of records in all logs.
    pub fn size(&self) -> u64 {
        self.frames.iter().map(|frame| u64::from(frame.header.length)).sum()
    }

    fn read_manifest(&mut self, path: &Path, folder: &Path) -> Result<Manifest, OpenError> {
        /// The part of the manifest that every later format promises to keep.
        #[derive(Deserialize)]
        struct Stamp {
            format: u64,
            writer: Option<String>,
        }
        let file = folder.join(layout::MANIFEST);
        if let Ok(Stamp { format, writer }) = read_json(&file)
            && format > VERSION.into()
        {
            let writer = writer.unwrap_or_else(|| "of an unknown version".to_owned());
            return Err(OpenError::TooNew { path: path.to_owned(), found: format, writer });
        }
        Ok(read_json(&file).unwrap_or_else(|error| {
            self.damage.push(format!("{}: {error}; the command and its exit status are unknown", layout::MANIFEST));
            Manifest::default()
        }))
    }

    fn add_launcher(&mut self, folder: PathBuf, mut manifest: Manifest, is_kept: bool, start_ns: u64) {
        let live = is_being_written(&folder.join(layout::LAUNCHER_LOCK));
        let is_tended = is_kept || live && manifest.end.is_none();
        let events = pauses::add_pause_events(&mut manifest.pauses, &folder.join(layout::PAUSE_EVENTS));
        self.damage.extend(events.err().map(|error| format!("{}: {error}", layout::PAUSE_EVENTS)));
        let first_frame = self.frames.len();
        let mut names = names_in(&folder).unwrap_or_else(|error| {
            self.damage.push(format!("{}: {error}", folder.display()));
            Vec::new()
        });
        let lost = manifest.logs.keys().filter(|name| names.binary_search(name).is_err());
        self.damage.extend(lost.map(|name| format!("{name}: the file is missing")));
        names.retain(|name| Path::new(name).extension().is_some_and(|extension| extension == layout::LOG_EXTENSION));
        for name in names {
            let mut log = Log::new(self.launchers.len(), folder.join(name));
            self.damage.extend(log.index(self.logs.len(), &manifest, is_tended, &mut self.frames));
            self.logs.push(log);
        }

        let holds_stacks = |frame: &mut Frame| frame.header.thread == stack::STREAM_THREAD;
        self.stack_frames.extend(self.frames.extract_if(first_frame.., holds_stacks));
        let frames = &mut self.frames[first_frame..];
        let moments = frames.iter().map(|frame| frame.header.sync.into()).chain(manifest.start).chain(manifest.end);
        let clock = HostClock::fit(moments, start_ns);
        frames.iter_mut().for_each(|frame| frame.start_ns = clock.ns(frame.header.start_ticks));

        let (sites, stacks) =
            (self.read_optional(&folder, layout::CALL_SITES), self.read_optional(&folder, layout::STACKS));
        self.launchers.push(Launcher { folder, manifest, live, clock, sites, stacks });
    }

    fn read_optional<T: DeserializeOwned + Default>(&mut self, folder: &Path, name: &str) -> T {
        read_json(&folder.join(name)).unwrap_or_else(|error| {
            self.damage.extend((error.kind() != io::ErrorKind::NotFound).then(|| format!("{name}: {error}")));
            T::default()
        })
    }
}

pub(crate) fn damage_problem(faults: &[String]) -> Problem {
    const SHOWN: usize = 10;
    let more = (faults.len() > SHOWN).then(|| format!("and {} more", faults.len() - SHOWN));
    Problem::warning(
        Code::TraceDamaged,
        "Part of the trace is cut off or damaged. The figures cover only what could be read.",
        "If the trace was copied, copy the whole folder again. Otherwise record again.",
    )
    .with_evidence(faults.iter().take(SHOWN).cloned().chain(more))
}

/// Whether a live launcher or agent holds the lock on this file.
pub fn is_being_written(path: &Path) -> bool {
    open_plain(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names: Vec<_> =
        fs::read_dir(folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    Ok(names)
}

/// Refuses links, which could lead outside the trace, and pipes, which could block for ever.
pub fn open_plain(path: &Path) -> io::Result<File> {
    if path.symlink_metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("not a plain file")) }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&read_whole(path)?)?)
}

pub(crate) fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = open_plain(path)?;
    if file.metadata()?.len() > MAX_JSON_BYTES {
        return Err(io::Error::other(format!("larger than the limit of {} MiB", MAX_JSON_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}
