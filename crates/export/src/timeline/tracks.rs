//! Numbers, names and describes each track when it is first used.

use std::io;

use clscope_model::{QueueId, Run, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Sink, Slice, Track, TrackKind};

/// Invented process and thread ids start here, above any that Linux gives out.
const FIRST_INVENTED_ID: u32 = 1 << 23;

/// What a track shows. Processes are given by their index.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Thread { process: usize, thread: u64 },
    Ranges { process: usize, thread: u64 },
    Queue { queue: QueueId, device: usize, row: usize },
    Counter { process: usize, name: String },
    Memory,
    Pauses { launcher: usize },
    Problems,
}

pub struct Tracks<'a, S> {
    trace: &'a Trace,
    sink: S,
    /// The exported id of each process. `None` stands for the run as a whole.
    pids: FxHashMap<Option<usize>, u32>,
    tracks: FxHashMap<Subject, (Track, String)>,
    used_ids: FxHashSet<u32>,
    next_invented_id: u32,
}

impl<'a, S: Sink> Tracks<'a, S> {
    pub fn new(trace: &'a Trace, sink: S) -> Self {
        let (pids, tracks, used_ids) = Default::default();
        Self { trace, sink, pids, tracks, used_ids, next_invented_id: FIRST_INVENTED_ID }
    }

    pub fn slice(&mut self, subject: &Subject, slice: &Slice<'_>, run: &Run) -> io::Result<()> {
        self.describe(subject, run)?;
        self.sink.slice(self.tracks[subject].0, slice)
    }

    pub fn level(&mut self, subject: &Subject, ns: u64, value: f64, run: &Run) -> io::Result<()> {
        self.describe(subject, run)?;
        let (track, name) = &self.tracks[subject];
        self.sink.level(*track, name, ns, value)
    }

    pub fn finish(self) -> io::Result<()> {
        self.sink.finish()
    }

    fn describe(&mut self, subject: &Subject, run: &Run) -> io::Result<()> {
        if self.tracks.contains_key(subject) {
            return Ok(());
        }
        let (process, kind, name) = match *subject {
            Subject::Thread { process, thread } => (Some(process), TrackKind::Thread, format!("Thread {thread}")),
            Subject::Ranges { process, thread } => {
                (Some(process), TrackKind::Slices, format!("Ranges of thread {thread}"))
            }
            Subject::Queue { queue, device, row } => {
                let (queue, device) = (&run.queues[queue], &run.devices[device].label);
                // Users' queries select tracks by name, so the released wording stays.
                let row = if row == 0 { String::new() } else { format!(", lane {}", row + 1) };
                (Some(queue.process), TrackKind::Slices, format!("Queue {} on {device}{row}", queue.number))
            }
            Subject::Counter { process, ref name } => (Some(process), TrackKind::Counter, name.clone()),
            Subject::Memory => (None, TrackKind::Counter, "Live memory".to_owned()),
            Subject::Pauses { launcher } => {
                let rank = self.trace.launchers[launcher].manifest.rank;
                (None, TrackKind::Slices, rank.map_or("Pauses".to_owned(), |rank| format!("Pauses of rank {rank}")))
            }
            Subject::Problems => (None, TrackKind::Slices, "Problems".to_owned()),
        };
        let pid = self.pid(process, run)?;
        let tid = match *subject {
            Subject::Thread { process, thread } if thread == run.processes[process].pid => pid,
            Subject::Thread { thread, .. } => self.unique_id(Some(thread)),
            _ => self.unique_id(None),
        };
        self.sink.track(Track { pid, tid }, kind, &name)?;
        self.tracks.insert(subject.clone(), (Track { pid, tid }, name));
        Ok(())
    }

    fn pid(&mut self, index: Option<usize>, run: &Run) -> io::Result<u32> {
        if let Some(&pid) = self.pids.get(&index) {
            return Ok(pid);
        }
        let process = index.map(|index| &run.processes[index]);
        let pid = self.unique_id(process.map(|process| process.pid));
        let name = process.map_or("Run".to_owned(), |process| {
            let launcher = &self.trace.launchers[process.launcher];
            let command = if process.command.is_empty() { &launcher.manifest.command } else { &process.command };
            let program = command.first().map_or("Process", |path| clscope_model::manifest::file_name(path));
            let real_pid =
                if u64::from(pid) == process.pid { String::new() } else { format!(" (pid {})", process.pid) };
            let place = process.rank.map(|rank| format!(", rank {rank} on {}", launcher.manifest.host));
            format!("{program}{real_pid}{}", place.unwrap_or_default())
        });
        self.pids.insert(index, pid);
        self.sink.process(pid, &name).map(|()| pid)
    }

    /// The system's own id, unless another host, or the program before an `exec`, has had it.
    fn unique_id(&mut self, own: Option<u64>) -> u32 {
        let own = own.and_then(|id| u32::try_from(id).ok()).filter(|id| (1..FIRST_INVENTED_ID).contains(id));
        own.filter(|&id| self.used_ids.insert(id)).unwrap_or_else(|| {
            self.next_invented_id += 1;
            self.next_invented_id
        })
    }
}
