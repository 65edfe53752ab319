//! The process's files: the log's shards, and the tail that holds each thread's chunk.
//!
//! Files are opened by name for each use. A descriptor kept open would shift the program's own,
//! and if the program closed it, our next write could land in one of its files.

mod writer;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::*};

use clscope_format::api::Function;
use clscope_format::capture::{Request, Wire};
use clscope_format::clock::Clock;
use clscope_format::control::{self, Control, Mode, PauseEvent, Sampling};
use clscope_format::frame::Header;
use clscope_format::layout::{self, SHARDS};
use clscope_format::record::{MetadataRecord, Topic};
use clscope_format::samples::Ring;
use clscope_format::tail::{self, Status};
pub use writer::Writer;

use crate::os;
use crate::process::lock;

pub struct Log {
    clock: Clock,
    control: &'static Control,
    status: &'static Status,
    log_path: PathBuf,
    tail_path: PathBuf,
    streams: AtomicU32,
    shards_given: AtomicUsize,
    appending: [Mutex<()>; SHARDS],
    chunks: Mutex<Chunks>,
}

#[derive(Default)]
struct Chunks {
    mapped: usize,
    /// The addresses of the chunks whose threads have ended.
    free: Vec<usize>,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

fn map(path: &Path, offset: u64, size: usize) -> io::Result<NonNull<u8>> {
    let address = os::with_descriptors(|| Ok(os::allocate_and_map(&open(path)?, offset, size)?.expose_provenance()))?;
    Ok(NonNull::with_exposed_provenance(address))
}

fn create_new(path: &Path) -> io::Result<()> {
    os::with_descriptors(|| File::create_new(path).map(drop))
}

impl Log {
    pub fn create() -> Option<Self> {
        let logs = PathBuf::from(std::env::var_os(layout::env::LOGS)?);
        let mappings = PathBuf::from(std::env::var_os(layout::env::MAPPINGS)?);
        let page = map(&mappings.join(layout::CONTROL), 0, control::SIZE).ok()?;
        // SAFETY: the mapping is large enough and never unmapped, and any bytes are a valid `Control`.
        let control = unsafe { page.cast::<Control>().as_ref() };
        let log = Self::create_files(&logs, &mappings, control).inspect_err(|error| {
            control.start_error.store(error.raw_os_error().unwrap_or(0), Relaxed);
            control.failed_starts.fetch_add(1, Relaxed);
        });
        log.ok().inspect(Self::introduce)
    }

    fn create_files(logs: &Path, mappings: &Path, control: &'static Control) -> io::Result<Self> {
        // One process id can come again: after an exec, or in another namespace.
        let mut attempt = 0;
        let name = loop {
            let name = PathBuf::from(format!("{}-{attempt}", std::process::id()));
            match create_new(&logs.join(name.with_extension(layout::LOG_EXTENSION))) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                created => break created.map(|()| name)?,
            }
        };
        let tail_path = mappings.join(name.with_extension(layout::TAIL_EXTENSION));
        create_new(&tail_path)?;
        let page = map(&tail_path, 0, tail::STATUS_SIZE)?;
        os::with_descriptors(|| os::lock_for_life(open(&tail_path)?))?;
        Ok(Self {
            clock: control.clock(),
            control,
            // SAFETY: as for the control page.
            status: unsafe { page.cast().as_ref() },
            log_path: logs.join(name.with_extension(layout::LOG_EXTENSION)),
            tail_path,
            streams: AtomicU32::new(0),
            shards_given: AtomicUsize::new(0),
            appending: Default::default(),
            chunks: Mutex::default(),
        })
    }

    fn introduce(&self) {
        let (id, parent) = (std::process::id().into(), os::parent_id().into());
        let record = MetadataRecord { topic: Topic::Process, subject: id, key: parent, value: &os::command_line() };
        let mut writer = Writer::new();
        writer.write(self, |encoder| encoder.metadata(self.ticks(), record));
        writer.retire(self);
    }

    /// The path of a file in the log's folder.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.log_path.with_file_name(name)
    }

    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.clock.ticks()
    }

    #[inline(always)]
    pub fn mode(&self, function: Function) -> Mode {
        self.control.mode(function)
    }

    #[inline(always)]
    pub fn sampling(&self) -> Sampling {
        self.control.sampling()
    }

    #[inline(always)]
    pub fn samples_stacks(&self) -> bool {
        self.control.samples_stacks()
    }

    #[inline(always)]
    pub fn hashes_uploads(&self) -> bool {
        self.control.hashes_uploads()
    }

    #[inline(always)]
    pub fn time_every(&self) -> u32 {
        self.control.time_every()
    }

    #[inline(always)]
    pub fn overhead_budget(&self) -> Option<f32> {
        self.control.overhead_budget()
    }

    #[inline(always)]
    pub fn is_capturing(&self) -> bool {
        self.control.is_capturing()
    }

    /// Pauses or resumes the recording for all processes under the launcher. Returns whether that changed anything.
    pub fn set_paused(&self, paused: bool) -> bool {
        // The pause on record lies inside the real one, so that nothing recorded is said to be paused.
        let (before, has_changed) = (self.ticks(), self.control.set_paused(paused));
        let event = PauseEvent { ticks: if paused { self.ticks() } else { before }, paused };
        if has_changed
            && let Err(error) =
                os::with_descriptors(|| event.append_to(&self.log_path.with_file_name(layout::PAUSE_EVENTS)))
        {
            self.stop(&error);
        }
        has_changed
    }

    pub fn capture_request_number(&self) -> u8 {
        self.control.capture_request()
    }

    pub fn capture_request(&self) -> Option<Request> {
        let path = self.log_path.with_file_name(layout::CAPTURE_REQUEST);
        Request::from_bytes(&os::with_descriptors(|| std::fs::read(&path)).ok()?).ok()
    }

    pub fn capture_path(&self, file: u64) -> PathBuf {
        let log = self.log_path.file_name().unwrap_or_default().to_string_lossy();
        self.log_path.with_file_name(layout::capture_file(&log, file))
    }

    /// Adds to what all processes' captures take up, unless that would pass the budget.
    pub fn charge_captures(&self, added: u64, freed: u64, budget: u64) -> bool {
        let charge = |used: u64| Some(used.saturating_sub(freed) + added).filter(|&used| used <= budget);
        self.control.captured_bytes.fetch_update(Relaxed, Relaxed, charge).is_ok()
    }

    #[cfg_attr(windows, allow(dead_code))]
    pub fn map_samples(&self) -> io::Result<&'static Ring> {
        let ring = map(&self.tail_path.with_file_name(layout::SAMPLE_RING), 0, size_of::<Ring>())?;
        // SAFETY: as for the control page.
        Ok(unsafe { ring.cast().as_ref() })
    }

    /// Ends the recording and keeps the reason. Each thread may still fill the chunk that it has.
    pub fn stop(&self, error: &io::Error) {
        if self.status.stop_ticks.compare_exchange(0, self.ticks(), AcqRel, Acquire).is_ok() {
            self.status.stop_error.store(error.raw_os_error().unwrap_or(0) as u32, Relaxed);
            for (cell, byte) in self.status.stop_reason.iter().zip(error.to_string().bytes()) {
                cell.store(byte, Relaxed);
            }
        }
    }

    /// Notes in the tail that a passing shortage has cost some records.
    fn interrupt(&self, error: &io::Error) {
        self.status.interruption_ticks.store(self.ticks(), Relaxed);
        self.status.interruption_error.store(error.raw_os_error().unwrap_or(0) as u64, Relaxed);
        self.status.interruptions.fetch_add(1, Release);
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.status.stop_ticks.load(Relaxed) != 0
    }

    #[cold]
    pub fn count_lost_call(&self) {
        self.status.lost_calls.fetch_add(1, Relaxed);
    }

    fn next_shard(&self) -> usize {
        self.shards_given.fetch_add(1, Relaxed) % SHARDS
    }

    fn append(&self, shard: usize, header: Header, records: &[u8]) -> io::Result<()> {
        let (head, committed) = (header.finalize(records), self.status.committed(shard));
        // A shard that has gone with frames in it must not come back with a hole in their place.
        let is_new = shard > 0 && committed.load(Acquire) == 0;
        os::with_descriptors(|| {
            let file = File::options().write(true).create(is_new).open(layout::shard_file(&self.log_path, shard))?;
            let _appending = lock(&self.appending[shard]);
            let start = committed.load(Acquire);
            os::write_at(&file, &head, start)?;
            os::write_at(&file, records, start + head.len() as u64)?;
            committed.store(start + (head.len() + records.len()) as u64, Release);
            Ok(())
        })
    }

    fn take_chunk(&self) -> io::Result<NonNull<u8>> {
        let mut chunks = lock(&self.chunks);
        if let Some(chunk) = chunks.free.pop().and_then(|address| NonNull::new(address as *mut u8)) {
            return Ok(chunk);
        }
        let chunk = map(&self.tail_path, tail::chunk_offset(chunks.mapped), tail::CHUNK_SIZE)?;
        chunks.mapped += 1;
        Ok(chunk)
    }

    fn give_back(&self, chunk: NonNull<u8>) {
        lock(&self.chunks).free.push(chunk.as_ptr() as usize);
    }
}
