//! Counts what a CPU runtime's kernels use, by reading counters that cover whole processes.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use clscope_format::clock::Clock;
use clscope_model::counters::{RawCounters, Reading};

use crate::os::{self, Counters};

pub const INTERVAL_NS: u64 = 1_000_000;

/// Reads the counters of the programs that this process starts from now on.
pub struct LiveCollector {
    stop: Sender<()>,
    thread: JoinHandle<io::Result<File>>,
}

fn difference(mut now: RawCounters, before: &RawCounters) -> RawCounters {
    now.add(before, -1.0);
    now
}

impl LiveCollector {
    /// Starts to read. The readings wait in `spool_folder`. The error says why perf events are refused.
    pub fn start(spool_folder: &Path) -> Result<Self, String> {
        let counters = Counters::of_children()?;
        let mut spool = BufWriter::new(tempfile::tempfile_in(spool_folder).map_err(|error| error.to_string())?);
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let (mut since, mut before, mut is_running) = (Clock::System.ticks(), counters.read(), true);
            while is_running {
                is_running = stopped.recv_timeout(Duration::from_nanos(INTERVAL_NS)) == Err(RecvTimeoutError::Timeout);
                let (totals, ns) = (counters.read(), Clock::System.ticks());
                Reading { span: since..ns, amounts: difference(totals, &before) }.write(&mut spool)?;
                (since, before) = (ns, totals);
            }
            let mut file = spool.into_inner()?;
            file.rewind().map(|()| file)
        });
        Ok(Self { stop, thread })
    }

    /// Stops, and returns the file of readings, whose times are on the system's clock.
    pub fn finish(self) -> Result<BufReader<File>, String> {
        drop(self.stop);
        let spool = self.thread.join().map_err(|_| "the collector failed".to_owned())?;
        spool.map(BufReader::new).map_err(|error| format!("the readings could not be stored ({error})"))
    }
}

/// Reads this process's own counters. It must be made before the runtime starts its threads.
pub struct OwnCollector(Option<Counters>);

impl OwnCollector {
    pub fn start() -> Self {
        Self(Counters::of_this_process().ok())
    }

    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> (T, RawCounters) {
        let read = || self.0.as_ref().map_or_else(os::own_usage, Counters::read);
        let (before, result) = (read(), work());
        (result, difference(read(), &before))
    }
}
