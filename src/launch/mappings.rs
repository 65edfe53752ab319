//! The files that agents map: the control page, and each process's tail.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use clscope_format::api::Function;
use clscope_format::clock::Clock;
use clscope_format::control::{self, Control, Mode, Sampling};
use clscope_format::layout;
use clscope_format::tail::Tail;
use clscope_model::is_being_written;
use tempfile::TempDir;

use crate::os;

/// Names a folder for the mappings, whatever the trace is stored on.
const SCRATCH_VARIABLE: &str = "CLSCOPE_SCRATCH";

pub struct Mappings {
    pub folder: PathBuf,
    logs: PathBuf,
    control: File,
    scratch: Option<TempDir>,
}

impl Mappings {
    pub fn create(logs: &Path, clock: Clock) -> io::Result<Self> {
        let scratch_in = |folder: PathBuf| tempfile::Builder::new().prefix("clscope-").tempdir_in(folder);
        let scratch = match std::env::var_os(SCRATCH_VARIABLE) {
            Some(folder) => Some(scratch_in(folder.into())?),
            None if os::suits_mappings(logs) => None,
            None => os::scratch_folders().into_iter().find_map(|folder| scratch_in(folder).ok()),
        };
        let folder = scratch.as_ref().map_or(logs, TempDir::path).to_owned();
        let mut control = File::create_new(folder.join(layout::CONTROL))?;
        control.write_all(&[0; control::SIZE])?;
        os::write_at(&control, &[clock as u8], Control::CLOCK_OFFSET)?;
        Ok(Self { folder, logs: logs.to_owned(), control, scratch })
    }

    pub fn is_apart(&self) -> bool {
        self.scratch.is_some()
    }

    /// `mode` is given whether the recording is paused, since the program may turn it by itself.
    pub fn set_modes(&self, paused: bool, mode: impl Fn(Function, bool) -> Mode) -> io::Result<()> {
        let tables = [paused, false, true].map(|paused| Function::ALL.iter().map(move |&function| (function, paused)));
        let modes = tables.into_iter().flatten().map(|(function, paused)| mode(function, paused) as u8);
        os::write_at(&self.control, &Vec::from_iter([paused.into()].into_iter().chain(modes)), Control::PAUSED_OFFSET)
    }

    pub fn set_sampling(&self, sampling: Sampling) -> io::Result<()> {
        os::write_at(&self.control, &[sampling as u8], Control::SAMPLING_OFFSET)
    }

    pub fn set_time_every(&self, launches: u32) -> io::Result<()> {
        os::write_at(&self.control, &launches.to_ne_bytes(), Control::TIME_EVERY_OFFSET)
    }

    pub fn start_capturing(&self) -> io::Result<()> {
        os::write_at(&self.control, &[1], Control::CAPTURING_OFFSET)
    }

    /// How many processes could not create their log, and why the last could not.
    pub fn failed_starts(&mut self) -> Option<(u32, io::Error)> {
        let mut start = [0; 8];
        self.control.rewind().and_then(|()| self.control.read_exact(&mut start)).ok()?;
        let (count, error) = Control::start_failures(start);
        (count > 0).then(|| (count, io::Error::from_raw_os_error(error)))
    }

    /// Whether the agent has got into the process with this id.
    pub fn has_agent(&self, pid: u32) -> bool {
        self.logs.join(format!("{pid}-0.{}", layout::LOG_EXTENSION)).exists()
    }

    /// Moves each ended process's tail into its log, and returns the sizes of those logs' lanes. Processes
    /// that survive the program need the rest left in place.
    pub fn finish(self, has_survivors: bool) -> BTreeMap<String, u64> {
        let (mut sizes, mut is_needed) = (BTreeMap::new(), has_survivors);
        for entry in fs::read_dir(&self.logs).into_iter().flatten().flatten() {
            let (log, name) = (entry.path(), entry.file_name());
            let tail = self.folder.join(&name).with_extension(layout::TAIL_EXTENSION);
            if log.extension() != Some(layout::LOG_EXTENSION.as_ref()) {
                continue;
            }
            // A survivor's new log may not have its tail, or its lock, yet.
            let is_empty = entry.metadata().is_ok_and(|log| log.len() == 0);
            if is_being_written(&tail) || has_survivors && is_empty {
                is_needed = true;
                continue;
            }
            match File::open(&tail).and_then(|mut file| Tail::read(&mut file)).map(|tail| bring_in(&tail, &log)) {
                Ok(Ok(lanes)) => sizes.extend(lanes),
                // The agent could not start, which the control page says.
                Err(_) if is_empty => _ = fs::remove_file(&log),
                Err(error) | Ok(Err(error)) => {
                    log::warn!("cannot bring in {}: {error}", tail.display());
                    // Readers take a tail from beside its log just as well.
                    if !self.is_apart() || fs::copy(&tail, log.with_extension(layout::TAIL_EXTENSION)).is_err() {
                        is_needed |= self.is_apart();
                        continue;
                    }
                }
            }
            let _ = fs::remove_file(&tail);
        }
        drop(self.control);
        match self.scratch {
            Some(scratch) if is_needed => log::warn!("leaving {}", scratch.keep().display()),
            None if !is_needed => _ = fs::remove_file(self.folder.join(layout::CONTROL)),
            _ => {}
        }
        sizes
    }
}

/// Until the tail is removed, readers go by its `committed`, so a failure here loses nothing.
fn bring_in(tail: &Tail, log: &Path) -> io::Result<Vec<(String, u64)>> {
    let mut sizes = Vec::new();
    for (lane, &committed) in tail.committed.iter().enumerate() {
        let (path, frames) = (layout::lane_file(log, lane), if lane == 0 { &tail.frames[..] } else { &[] });
        if lane > 0 && committed == 0 {
            // It is there only if its first write was cut short.
            let _ = fs::remove_file(path);
            continue;
        }
        let mut file = File::options().write(true).open(&path)?;
        file.set_len(committed)?;
        file.seek(SeekFrom::End(0))?;
        let mut writer = BufWriter::new(file);
        for (header, records) in frames {
            writer.write_all(&header.seal(records))?;
            writer.write_all(records)?;
        }
        sizes.push((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), writer.stream_position()?));
    }
    Ok(sizes)
}
