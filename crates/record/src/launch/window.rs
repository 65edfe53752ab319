//! What is recorded, and when: `--delay`, `--duration`, `--exclude`, and pausing by request.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use clscope_format::api::{Function, Role};
use clscope_format::control::{Mode, PauseEvent};
use clscope_format::layout;
use clscope_os::write_whole;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub paused: bool,
    pub delay: Option<Duration>,
    /// How long to record, counted from each time that the recording starts or resumes.
    pub duration: Option<Duration>,
    pub excluded: Vec<Function>,
    pub time_every: Option<u32>,
    /// The slowdown that timing in bursts is to keep within, as a share.
    pub overhead_budget: Option<f64>,
    pub amd_markers: bool,
    /// What to measure beyond calls and commands.
    pub measure: clscope_postprocess::Request,
}

impl Scope {
    pub fn mode(&self, function: Function, paused: bool) -> Mode {
        let role = function.spec().role;
        match (paused, self.excluded.contains(&function)) {
            (false, false) if self.measure.call_sites => Mode::RecordCallers,
            (false, false) => Mode::Record,
            _ if function.names_objects() => Mode::Hide,
            // Leaving out a function must not lose commands, or the waits that place them in time.
            (false, true) if matches!(role, Role::Enqueue(_) | Role::Wait) => Mode::Hide,
            _ => Mode::Skip,
        }
    }
}

/// What `clscope pause` or `clscope resume` leaves in a launcher's folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Pause,
    Resume,
}

impl Request {
    fn word(self) -> &'static str {
        if self == Self::Pause { "pause" } else { "resume" }
    }

    pub fn send(self, launcher: &Path) -> io::Result<()> {
        write_whole(&launcher.join(layout::REQUEST), self.word().as_bytes())
    }

    /// Whether a request still waits. The launcher removes one once it has acted on it.
    pub fn is_pending(launcher: &Path) -> bool {
        launcher.join(layout::REQUEST).exists()
    }

    pub(super) fn receive(launcher: &Path) -> Option<Self> {
        let word = fs::read(launcher.join(layout::REQUEST)).ok()?;
        [Self::Pause, Self::Resume].into_iter().find(|request| request.word().as_bytes() == word)
    }

    pub(super) fn acknowledge(launcher: &Path) {
        let _ = fs::remove_file(launcher.join(layout::REQUEST));
    }
}

pub struct Window {
    pub paused: bool,
    /// When the window next opens or closes by itself.
    changes_at: Option<Instant>,
    duration: Option<Duration>,
    /// How many bytes of the file of pause events have been read.
    events_read: u64,
}

impl Window {
    pub fn new(scope: &Scope, now: Instant) -> Self {
        let changes_at = scope.delay.and_then(|delay| now.checked_add(delay));
        let mut window = Self { paused: true, changes_at, duration: scope.duration, events_read: 0 };
        window.update(now, (!scope.paused && scope.delay.is_none()).then_some(Request::Resume));
        window
    }

    pub fn time_to_change(&self, now: Instant) -> Duration {
        self.changes_at.map_or(Duration::MAX, |at| at.saturating_duration_since(now))
    }

    /// Follows the program's own pauses and resumptions. Returns whether there have been any since the last look.
    pub fn follow(&mut self, now: Instant, pause_events: &Path) -> bool {
        let latest = File::open(pause_events).and_then(|mut file| {
            let (mut bytes, start) = ([0; PauseEvent::SIZE], file.seek(SeekFrom::End(-(PauseEvent::SIZE as i64)))?);
            file.read_exact(&mut bytes).map(|()| (start + PauseEvent::SIZE as u64, PauseEvent::from_bytes(bytes)))
        });
        let Some((length, event)) = latest.ok().filter(|&(length, _)| length > self.events_read) else { return false };
        self.events_read = length;
        self.update(now, Some(if event.paused { Request::Pause } else { Request::Resume }));
        true
    }

    /// Opens or closes the window if that is due or requested; a request overrides what was due. Returns whether
    /// `paused` changed.
    pub fn update(&mut self, now: Instant, request: Option<Request>) -> bool {
        let changes = match request {
            Some(request) => (request == Request::Pause) != self.paused,
            None => self.time_to_change(now).is_zero(),
        };
        if changes {
            self.paused = !self.paused;
            self.changes_at = self.duration.filter(|_| !self.paused).and_then(|duration| now.checked_add(duration));
        }
        changes
    }
}
