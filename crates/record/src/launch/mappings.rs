//! The files that agents map: the control page, and each process's tail.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use clscope_format::api::Function;
use clscope_format::clock::Clock;
use clscope_format::control::{self, Control, Mode, Sampling};
use clscope_format::layout;
use clscope_os as os;
use tempfile::TempDir;

/// Names a folder for the mappings, whatever the trace is stored on.
const SCRATCH_VARIABLE: &str = "CLSCOPE_SCRATCH";

pub struct Mappings {
    pub folder: PathBuf,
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
        Ok(Self { folder, control, scratch })
    }

    pub fn is_apart(&self) -> bool {
        self.scratch.is_some()
    }

    /// Tells agents how to treat each function. `mode` is asked for both the paused and the running state, since the
    /// program may pause by itself.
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

    pub fn set_overhead_budget(&self, budget: f64) -> io::Result<()> {
        os::write_at(&self.control, &(budget as f32).to_ne_bytes(), Control::OVERHEAD_BUDGET_OFFSET)
    }

    pub fn set_stack_sampling(&self, is_on: bool) -> io::Result<()> {
        os::write_at(&self.control, &[is_on.into()], Control::SAMPLES_STACKS_OFFSET)
    }

    pub fn set_upload_hashing(&self, is_on: bool) -> io::Result<()> {
        os::write_at(&self.control, &[is_on.into()], Control::HASHES_UPLOADS_OFFSET)
    }

    pub fn start_capturing(&self) -> io::Result<()> {
        self.renew_capture_request(NonZeroU8::MIN)
    }

    /// Has agents read the request again, with a whole budget. Its number must differ from the last one's.
    pub fn renew_capture_request(&self, number: NonZeroU8) -> io::Result<()> {
        os::write_at(&self.control, &[0; 8], Control::CAPTURED_BYTES_OFFSET)?;
        os::write_at(&self.control, &[number.get()], Control::CAPTURING_OFFSET)
    }

    /// How many processes could not create their log, and why the last could not.
    pub fn failed_starts(&mut self) -> Option<(u32, io::Error)> {
        let mut start = [0; 8];
        self.control.rewind().and_then(|()| self.control.read_exact(&mut start)).ok()?;
        let (count, error) = Control::start_failures(start);
        (count > 0).then(|| (count, io::Error::from_raw_os_error(error)))
    }

    /// Closes the control page, and leaves the files to [`super::tails::Tails`]. If this is dropped instead, a scratch
    /// folder is removed.
    pub fn close(self) {
        let _ = self.scratch.map(TempDir::keep);
    }
}
