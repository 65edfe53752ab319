//! Claims a place for the trace. An earlier trace there is kept until the program has started.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::manifest::Manifest;
use clscope_model::{Problem, is_being_written};
use clscope_os::write_whole;

use super::job::Job;
use super::tails::Tails;

/// Starts the name of an earlier launcher's folder on its way out.
const REPLACED_PREFIX: &str = ".replaced-";
/// The name and size of a file that holds room for the final manifest, should the disk fill.
const RESERVE: (&str, usize) = ("reserve", 64 << 10);

pub struct TraceFolder {
    /// The trace's path, as the user would type it.
    pub trace: PathBuf,
    /// The absolute path of this launcher's own folder in the trace.
    pub own: PathBuf,
    earlier: Vec<PathBuf>,
    is_new: bool,
    /// A lock that keeps other launchers out while the earlier trace is being replaced.
    deciding: Option<File>,
    _lock: File,
}

impl TraceFolder {
    /// Makes this launcher's folder in the trace at `path`. With no `path`, takes the first free name of
    /// `PROGRAM.clscope`, `PROGRAM-2.clscope` and so on; or, for a run of several launchers, `PROGRAM-RUN.clscope`.
    pub fn claim(path: Option<&Path>, program: &OsStr, job: &Job) -> Result<Self, Problem> {
        let shared = job.is_shared.then(|| PathBuf::from(format!("{}-{}.clscope", stem_for(program), job.tag())));
        let (trace, created) = match path.or(shared.as_deref()) {
            Some(path) => (path.to_owned(), create_with_parents(path)),
            None => create_numbered(&stem_for(program)),
        };
        let claimed = created.and_then(|is_new| {
            let is_ours = is_new && !job.is_shared;
            Self::claim_in(trace.clone(), is_ours, job).inspect_err(|_| _ = is_ours && fs::remove_dir(&trace).is_ok())
        });
        claimed.map_err(|error| not_writable(&trace, &error))
    }

    fn claim_in(trace: PathBuf, is_new: bool, job: &Job) -> io::Result<Self> {
        // Some of Windows' file systems cannot give a folder's final name.
        let absolute = dunce::canonicalize(&trace).or_else(|_| std::path::absolute(&trace))?;
        // Not every file system can lock a folder.
        let mut deciding = File::open(&absolute).and_then(|folder| folder.lock().map(|()| folder)).ok();
        let earlier = earlier_launchers(&absolute, job)?;
        let own = absolute.join(job.folder_name());
        fs::create_dir(&own)?;
        let lock = File::create(own.join(layout::LAUNCHER_LOCK)).and_then(|lock| {
            let _ = lock.lock();
            fs::write(own.join(RESERVE.0), [0xFF; RESERVE.1]).map(|()| lock)
        });
        let lock = lock.inspect_err(|_| _ = fs::remove_dir_all(&own))?;
        deciding.take_if(|_| earlier.is_empty());
        Ok(Self { trace, own, earlier, is_new, deciding, _lock: lock })
    }

    pub fn holds_earlier_trace(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// Removes the earlier trace, renaming first so that no reader finds half of a launcher's files.
    pub fn replace_earlier(&mut self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let set_aside = Vec::from_iter(self.earlier.drain(..).map(|folder| set_aside(&folder)));
        for folder in set_aside {
            // Where folders cannot be locked, another rank may have been quicker.
            if let Err(error) = folder.and_then(fs::remove_dir_all)
                && error.kind() != io::ErrorKind::NotFound
            {
                let message = format!("Part of the earlier trace could not be removed, and will be ignored: {error}.");
                let fix = "Close whatever has it open. The next `record` removes it.";
                problems.push(Problem::warning(Code::EarlierRunLeft, message, fix));
            }
        }
        self.deciding = None;
        problems
    }

    /// Removes this launcher's folder, and the trace's if that is new.
    pub fn abandon(self) {
        // Not every system removes a folder that has open files.
        drop(self._lock);
        let _ = fs::remove_dir_all(&self.own);
        if self.is_new {
            let _ = fs::remove_dir(&self.trace);
        }
    }

    pub fn free_reserve(&self) {
        let _ = fs::remove_file(self.own.join(RESERVE.0));
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> io::Result<()> {
        write_whole(&self.own.join(layout::MANIFEST), &serde_json::to_vec_pretty(manifest)?)
    }
}

/// Takes an earlier launcher's folder out of the trace, and returns its new path. Windows does not rename a folder
/// while a file in it is open, as in the viewer; such a folder is marked, so that readers pass it over.
fn set_aside(folder: &Path) -> io::Result<PathBuf> {
    let new_path = folder.with_file_name(format!("{REPLACED_PREFIX}{:016x}", fastrand::u64(..)));
    let mut mark = folder.as_os_str().to_owned();
    mark.push(layout::REPLACED_SUFFIX);
    let renamed = fs::rename(folder, &new_path);
    let _ = match &renamed {
        Err(error) if error.kind() != io::ErrorKind::NotFound => fs::write(mark, []),
        _ => fs::remove_file(mark),
    };
    renamed.map(|()| new_path)
}

pub fn not_writable(trace: &Path, error: &io::Error) -> Problem {
    Problem::error(
        Code::OutputNotWritable,
        format!("Cannot write the trace to {}: {error}. The program was not started.", trace.display()),
        "Choose another place with -o.",
    )
}

/// Creates a folder unless it exists, and returns whether it is new.
fn create_with_parents(path: &Path) -> io::Result<bool> {
    match path.metadata() {
        Ok(existing) if existing.is_dir() => Ok(false),
        Ok(_) => Err(io::Error::other("a file of that name exists, and clscope replaces only its own traces")),
        Err(_) => fs::create_dir_all(path).map(|()| true),
    }
}

fn stem_for(program: &OsStr) -> String {
    let name = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
    let stem: String = name.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(48).collect();
    Some(stem.trim_start_matches(['-', '.'])).filter(|stem| !stem.is_empty()).unwrap_or("trace").to_owned()
}

fn create_numbered(stem: &str) -> (PathBuf, io::Result<bool>) {
    let mut number = 1;
    loop {
        let path =
            PathBuf::from(if number == 1 { format!("{stem}.clscope") } else { format!("{stem}-{number}.clscope") });
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return (path, created.map(|()| true)),
        }
    }
}

/// The launchers' folders of an earlier trace. Fails unless the folder holds nothing but a finished trace, and this
/// run's other launchers.
fn earlier_launchers(trace: &Path, job: &Job) -> io::Result<Vec<PathBuf>> {
    let entries: Vec<_> = fs::read_dir(trace)?.collect::<io::Result<_>>()?;
    let names = BTreeSet::from_iter(entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()));
    // A folder that was replaced before belongs to no later run, even to one with its id.
    let is_replaced = |name: &str| names.contains(&format!("{name}{}", layout::REPLACED_SUFFIX));
    let is_mark = |name: &str| name.starts_with(layout::LAUNCHER_PREFIX) && name.ends_with(layout::REPLACED_SUFFIX);
    let is_rerun = names.iter().any(|name| job.is_rerun_of(name) && !is_replaced(name) && !is_mark(name));
    let (mut launchers, prefix) = (Vec::new(), job.prefix());
    for entry in entries {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let is_launchers = || {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            is_folder && name.starts_with(layout::LAUNCHER_PREFIX) && path.join(layout::LAUNCHER_LOCK).exists()
        };
        match () {
            // Its folder may have been deleted by hand.
            _ if is_mark(&name) => launchers.push(path.with_extension("")),
            _ if is_replaced(&name) || name.starts_with(&prefix) && !is_rerun => {}
            _ if name.starts_with(REPLACED_PREFIX) || is_launchers() => launchers.push(path),
            _ if path.symlink_metadata().is_err() => {}
            _ => return Err(io::Error::other(format!("it holds {name}, and clscope replaces only its own traces"))),
        }
    }
    let files = launchers.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let mut locks = files.filter(|file| {
        file.ends_with(layout::LAUNCHER_LOCK) || file.extension() == Some(layout::TAIL_EXTENSION.as_ref())
    });
    if locks.any(|lock| is_being_written(&lock)) || launchers.iter().any(|folder| has_tails_in_use_apart(folder)) {
        return Err(io::Error::other("another run is still recording there"));
    }
    Ok(launchers)
}

/// Whether a process that outlived this launcher still records, with its tail in a scratch folder.
fn has_tails_in_use_apart(launcher: &Path) -> bool {
    let manifest = || clscope_model::open_plain(&launcher.join(layout::MANIFEST)).ok().map(io::BufReader::new);
    let scratch = || serde_json::from_reader::<_, Manifest>(manifest()?).ok()?.scratch;
    is_being_written(&launcher.join(layout::KEEPER_LOCK))
        && scratch().is_some_and(|scratch| Tails::new(scratch.as_ref(), launcher).are_in_use())
}
