//! Claims a place for the trace. An earlier trace there is kept until the program has started.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::manifest::Manifest;
use clscope_model::{Problem, is_being_written, launcher_folders};

/// Starts the name of an earlier launcher's folder on its way out.
const REPLACED_PREFIX: &str = ".replaced-";
/// Holds room for the final manifest, should the disk fill.
const RESERVE: (&str, usize) = ("reserve", 64 << 10);

pub struct TraceFolder {
    /// As the user would type it.
    pub trace: PathBuf,
    /// This launcher's own folder in it. Absolute.
    pub own: PathBuf,
    earlier: Vec<PathBuf>,
    is_new: bool,
    /// Keeps other launchers out while the earlier trace is being replaced.
    deciding: Option<File>,
    _lock: File,
}

impl TraceFolder {
    /// With no `path`, takes the first free name of `PROGRAM.clscope`, `PROGRAM-2.clscope` and so on.
    pub fn claim(path: Option<&Path>, program: &OsStr, run_id: &str) -> Result<Self, Problem> {
        let (trace, created) = match path {
            Some(path) => (path.to_owned(), create_with_parents(path)),
            None => create_numbered(program),
        };
        let claimed = created.and_then(|is_new| {
            Self::claim_in(trace.clone(), is_new, run_id)
                .inspect_err(|_| _ = is_new && fs::remove_dir_all(&trace).is_ok())
        });
        claimed.map_err(|error| not_writable(&trace, &error))
    }

    fn claim_in(trace: PathBuf, is_new: bool, run_id: &str) -> io::Result<Self> {
        let absolute = trace.canonicalize()?;
        // Not every file system can lock a folder.
        let deciding = File::open(&absolute).and_then(|folder| folder.lock().map(|()| folder)).ok();
        let earlier = earlier_launchers(&absolute)?;
        let own = absolute.join(format!("{}{run_id}", layout::LAUNCHER_PREFIX));
        fs::create_dir(&own)?;
        let lock = File::create(own.join(layout::LAUNCHER_LOCK)).and_then(|lock| {
            let _ = lock.lock();
            fs::write(own.join(RESERVE.0), [0xFF; RESERVE.1]).map(|()| lock)
        });
        let lock = lock.inspect_err(|_| _ = fs::remove_dir_all(&own))?;
        Ok(Self { trace, own, earlier, is_new, deciding, _lock: lock })
    }

    pub fn holds_earlier_trace(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// Renames first, so that no reader finds half of a launcher's files.
    pub fn replace_earlier(&mut self) {
        let set_aside = self.earlier.drain(..).map(|folder| {
            let name = format!("{REPLACED_PREFIX}{:016x}", fastrand::u64(..));
            fs::rename(&folder, folder.with_file_name(&name)).map(|()| folder.with_file_name(name))
        });
        for folder in set_aside.collect::<Vec<_>>() {
            if let Err(error) = folder.and_then(fs::remove_dir_all) {
                crate::text::tell(&format!("warning: part of the earlier trace could not be removed: {error}"));
            }
        }
        self.deciding = None;
    }

    /// Leaves things as they were.
    pub fn abandon(self) {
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

/// Readers find the old contents or the new, never a part.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(format!("draft-{}", std::process::id()));
    fs::write(&draft, contents).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

pub fn not_writable(trace: &Path, error: &io::Error) -> Problem {
    Problem::error(
        Code::OutputNotWritable,
        format!("Cannot write the trace to {}: {error}. The program was not started.", trace.display()),
        "Choose another place with -o.",
    )
}

/// Returns whether the folder is new.
fn create_with_parents(path: &Path) -> io::Result<bool> {
    match path.metadata() {
        Ok(existing) if existing.is_dir() => Ok(false),
        Ok(_) => Err(io::Error::other("a file of that name exists, and clscope replaces only its own traces")),
        Err(_) => fs::create_dir_all(path).map(|()| true),
    }
}

fn create_numbered(program: &OsStr) -> (PathBuf, io::Result<bool>) {
    let name = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
    let stem: String = name.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(48).collect();
    let stem = Some(stem.trim_start_matches(['-', '.'])).filter(|stem| !stem.is_empty()).unwrap_or("trace");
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

/// Fails unless the folder holds nothing but a finished trace.
fn earlier_launchers(trace: &Path) -> io::Result<Vec<PathBuf>> {
    let mut launchers = launcher_folders(trace)?;
    launchers.retain(|folder| folder.join(layout::LAUNCHER_LOCK).exists());
    for entry in fs::read_dir(trace)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if name.to_string_lossy().starts_with(REPLACED_PREFIX) {
            launchers.push(path);
        } else if !launchers.contains(&path) {
            let name = name.display();
            return Err(io::Error::other(format!("it holds {name}, and clscope replaces only its own traces")));
        }
    }
    let files = launchers.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let mut locks = files.filter(|file| {
        file.ends_with(layout::LAUNCHER_LOCK) || file.extension() == Some(layout::TAIL_EXTENSION.as_ref())
    });
    if locks.any(|lock| is_being_written(&lock)) {
        return Err(io::Error::other("another run is still recording there"));
    }
    Ok(launchers)
}
