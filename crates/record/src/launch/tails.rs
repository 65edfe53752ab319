//! Gets the processes' tails into the trace: whole once a process has ended, and as a copy while it runs.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clscope_format::tail::{self, Tail};
use clscope_format::{frame, layout};
use clscope_model::is_being_written;
use clscope_os::write_whole;

/// The time between copies, which is about the most that is lost if every process of the job is killed at once.
const MIRROR_GAP: Duration = Duration::from_secs(1);

pub struct Tails {
    folder: PathBuf,
    logs: PathBuf,
    mirrored: HashMap<PathBuf, Mirrored>,
    next_mirror: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mirrored {
    Frames { checksum: u64 },
    Whole,
}

impl Tails {
    pub fn new(folder: &Path, logs: &Path) -> Self {
        let next_mirror = Instant::now() + MIRROR_GAP;
        Self { folder: folder.to_owned(), logs: logs.to_owned(), mirrored: HashMap::new(), next_mirror }
    }

    /// Whether the tails lie outside the trace.
    pub fn are_apart(&self) -> bool {
        self.folder != self.logs
    }

    /// Whether any process is still writing its tail.
    pub fn are_in_use(&self) -> bool {
        self.list().iter().any(|tail| has_taken_lock(tail) && is_being_written(tail))
    }

    fn list(&self) -> Vec<PathBuf> {
        files_in(&self.folder, layout::TAIL_EXTENSION)
    }

    /// The file in the trace that goes with a tail.
    fn in_trace(&self, tail: &Path, extension: &str) -> PathBuf {
        self.logs.join(tail.file_name().unwrap_or_default()).with_extension(extension)
    }

    /// Copies what has changed into the trace, if it is time to.
    pub fn mirror(&mut self) {
        if Instant::now() >= self.next_mirror {
            self.mirror_now();
        }
    }

    pub fn mirror_now(&mut self) {
        if !self.are_apart() {
            return;
        }
        let now = Instant::now();
        for tail in self.list().into_iter().filter(|tail| has_taken_lock(tail)) {
            match self.mirror_one(&tail) {
                Ok(mirrored) => _ = self.mirrored.insert(tail, mirrored),
                Err(error) => log::debug!("cannot mirror {}: {error}", tail.display()),
            }
        }
        // A slow file system gets no more than a tenth of the time.
        self.next_mirror = now + MIRROR_GAP.max(now.elapsed() * 10);
    }

    fn mirror_one(&self, tail: &Path) -> io::Result<Mirrored> {
        let (before, mirror) = (self.mirrored.get(tail).copied(), self.in_trace(tail, layout::MIRROR_EXTENSION));
        if before == Some(Mirrored::Whole) {
            return Ok(Mirrored::Whole);
        }
        if !is_being_written(tail) {
            return self.copy_whole(tail).map(|()| Mirrored::Whole);
        }
        let mut frames = Vec::new();
        write_frames(&mut frames, &Tail::read(&mut File::open(tail)?)?)?;
        let mirrored = Mirrored::Frames { checksum: frame::checksum(&frames) };
        if before != Some(mirrored) {
            write_whole(&mirror, &frames)?;
        }
        Ok(mirrored)
    }

    /// Copies a tail to beside its log, where readers look. Only an ended process's may lie there, since it says where
    /// the log ends.
    fn copy_whole(&self, tail: &Path) -> io::Result<()> {
        write_whole(&self.in_trace(tail, layout::TAIL_EXTENSION), &fs::read(tail)?)?;
        let _ = fs::remove_file(self.in_trace(tail, layout::MIRROR_EXTENSION));
        Ok(())
    }

    /// Moves each ended process's tail into its log, and returns the sizes of those logs' shards. Until the run
    /// `is_over`, a tail without its lock may be a new process's.
    pub fn bring_in_ended(&mut self, is_over: bool) -> BTreeMap<String, u64> {
        let mut sizes = BTreeMap::new();
        for tail in self.list().iter().filter(|tail| (is_over || has_taken_lock(tail)) && !is_being_written(tail)) {
            let log = self.in_trace(tail, layout::LOG_EXTENSION);
            match File::open(tail).and_then(|mut file| Tail::read(&mut file)).map(|tail| bring_in(&tail, &log)) {
                Ok(Ok(shards)) => {
                    sizes.extend(shards);
                    let copies =
                        [layout::MIRROR_EXTENSION, layout::TAIL_EXTENSION].map(|kind| self.in_trace(tail, kind));
                    copies.iter().filter(|_| self.are_apart()).for_each(|copy| _ = fs::remove_file(copy));
                }
                Err(_) if is_empty(&log) => {}
                Err(error) | Ok(Err(error)) => {
                    log::warn!("cannot bring in {}: {error}", tail.display());
                    if !self.are_apart() || self.copy_whole(tail).is_err() {
                        continue;
                    }
                }
            }
            self.mirrored.remove(tail);
            let _ = fs::remove_file(tail);
        }
        if is_over {
            // Their agents could not start, which the control page says.
            let is_brought_in =
                |log: &Path| log.file_name().is_some_and(|name| sizes.contains_key(&*name.to_string_lossy()));
            let has_tail = |log: &Path| {
                self.folder.join(log.file_name().unwrap_or_default()).with_extension(layout::TAIL_EXTENSION).exists()
            };
            let logs = files_in(&self.logs, layout::LOG_EXTENSION).into_iter();
            logs.filter(|log| !is_brought_in(log) && is_empty(log) && !has_tail(log))
                .for_each(|log| _ = fs::remove_file(log));
        }
        sizes
    }

    /// Once no process needs them, removes the control page and the scratch folder. A tail that could not be brought
    /// in keeps that folder.
    pub fn clear_away(&self) {
        if !self.are_apart() {
            let _ = fs::remove_file(self.folder.join(layout::CONTROL));
        } else if self.list().is_empty() || !self.logs.exists() {
            let _ = fs::remove_dir_all(&self.folder);
        } else {
            log::warn!("leaving {}", self.folder.display());
        }
    }
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension() == Some(extension.as_ref())).collect()
}

fn is_empty(log: &Path) -> bool {
    log.metadata().is_ok_and(|log| log.len() == 0)
}

/// Whether a tail's agent has locked it, which it does before it adds a chunk. To try the lock sooner could make the
/// agent's own try fail.
fn has_taken_lock(tail: &Path) -> bool {
    tail.metadata().is_ok_and(|tail| tail.len() > tail::chunk_offset(0))
}

fn write_frames(out: &mut impl Write, tail: &Tail) -> io::Result<()> {
    tail.frames.iter().try_for_each(|(header, records)| {
        out.write_all(&header.finalize(records))?;
        out.write_all(records)
    })
}

/// Appends a tail to its log. Until the tail is removed, readers go by its `committed`, so a failure here loses
/// nothing.
fn bring_in(tail: &Tail, log: &Path) -> io::Result<Vec<(String, u64)>> {
    let mut sizes = Vec::new();
    for (shard, &committed) in tail.committed.iter().enumerate() {
        let path = layout::shard_file(log, shard);
        if shard > 0 && committed == 0 {
            // It is there only if its first write was cut short.
            let _ = fs::remove_file(path);
            continue;
        }
        let mut file = File::options().write(true).open(&path)?;
        file.set_len(committed)?;
        file.seek(SeekFrom::End(0))?;
        let mut writer = BufWriter::new(file);
        if shard == 0 {
            write_frames(&mut writer, tail)?;
        }
        sizes.push((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), writer.stream_position()?));
    }
    Ok(sizes)
}
