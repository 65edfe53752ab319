//! Runs every back end's collector of live counters beside the program.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use clscope_backend::{Collect, Collector, LiveCounters, Session, Settings, no_live_counters};
use clscope_model::counters::Reading;
use clscope_model::{Launcher, Problem};
use clscope_os::Environment;
use clscope_worker::{Channel, Failure, Job, Running, Worker};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::backends::{self, Listed};
use crate::jobs::not_offered;

/// In the order in which they were started.
pub struct Collectors(Vec<Started>);

struct Started {
    backend: Listed,
    interval_ns: u64,
    collector: Result<Box<dyn Collector>, Problem>,
}

/// One back end's readings, or the reason that it has none.
pub struct Spool {
    pub backend: Listed,
    pub interval_ns: u64,
    file: Result<BufReader<File>, Problem>,
}

impl Collectors {
    pub fn start(folder: &Path, environment: &Environment, settings: &Settings) -> Self {
        let mut live = Vec::from_iter(backends::all().filter_map(|backend| Some((backend, backend.counters()?.live?))));
        // A collector in the launcher counts every process that starts after it, so the workers come first.
        live.sort_by_key(|(_, live)| matches!(live.collect, Collect::InLauncher(_)));
        let start = |(backend, LiveCounters { interval_ns, collect })| {
            let collector = match collect {
                Collect::InLauncher(start) => start(folder),
                Collect::InWorker(_) => WorkerCollector::start(backend, folder, environment, settings),
            };
            Started { backend, interval_ns, collector }
        };
        Self(live.into_iter().map(start).collect())
    }

    pub fn finish(self) -> Vec<Spool> {
        let finish = |Started { backend, interval_ns, collector }| Spool {
            backend,
            interval_ns,
            file: collector.and_then(Collector::finish),
        };
        self.0.into_iter().rev().map(finish).collect()
    }
}

impl Spool {
    /// The readings in order, on the trace's clock.
    pub fn readings(self, launcher: &Launcher) -> Result<impl Iterator<Item = Reading>, Problem> {
        let mut file = self.file?;
        Ok(std::iter::from_fn(move || Reading::read(&mut file)).map(|reading| Reading {
            span: launcher.ns_of_system(reading.span.start)..launcher.ns_of_system(reading.span.end),
            ..reading
        }))
    }
}

/// The launcher's end of a collector that runs in a worker process.
struct WorkerCollector {
    running: Running<CollectCounters>,
    spool: NamedTempFile,
}

impl WorkerCollector {
    fn start(
        backend: Listed,
        folder: &Path,
        environment: &Environment,
        settings: &Settings,
    ) -> Result<Box<dyn Collector>, Problem> {
        let started = NamedTempFile::new_in(folder).and_then(|spool| {
            let job = CollectCounters { backend, settings: settings.clone(), spool: spool.path().into() };
            Ok(Self { running: Worker::new(environment.clone(), None).start(&job, folder)?, spool })
        });
        let mut collector =
            started.map_err(|error| no_live_counters(&format!("the collector could not be started ({error}).")))?;
        explained(collector.running.first_answer())?;
        Ok(Box::new(collector))
    }
}

impl Collector for WorkerCollector {
    fn finish(self: Box<Self>) -> Result<BufReader<File>, Problem> {
        explained(self.running.stop())?;
        let file = self.spool.reopen().map(BufReader::new);
        file.map_err(|error| no_live_counters(&format!("its readings could not be read ({error}).")))
    }
}

fn explained(answer: Result<Result<(), Problem>, Failure>) -> Result<(), Problem> {
    answer.unwrap_or_else(|failure| Err(no_live_counters(&format!("the collector {failure}."))))
}

/// Writes readings to the spool until it is stopped. Its interim answer says that it has begun.
#[derive(Serialize, Deserialize)]
pub struct CollectCounters {
    backend: Listed,
    settings: Settings,
    /// A path, which need not be UTF-8 as JSON's must.
    spool: OsString,
}

impl Job for CollectCounters {
    const NAME: &'static str = "collect";
    /// It stops by itself, and so leaves the device's counters as it found them.
    const DIES_WITH_PARENT: bool = false;
    type Answer = Result<(), Problem>;

    fn run(self, channel: &Channel<Self::Answer>) -> Self::Answer {
        let Some(LiveCounters { collect: Collect::InWorker(collect), .. }) =
            self.backend.counters().and_then(|counters| counters.live)
        else {
            return Err(not_offered(self.backend, "live counters"));
        };
        let not_stored = |error| no_live_counters(&format!("the readings could not be stored ({error})."));
        let mut spool = BufWriter::new(File::create(&self.spool).map_err(not_stored)?);
        let session = Session {
            started: &|| channel.send_interim(&Ok(())),
            is_running: &|| channel.is_open_after(Duration::ZERO),
            store: &mut |reading| _ = reading.write(&mut spool),
        };
        collect(&self.settings, session).map_err(|cause| no_live_counters(&format!("{cause} {}", cause.fix)))?;
        spool.flush().map_err(not_stored)
    }
}
