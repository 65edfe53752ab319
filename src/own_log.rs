//! clscope's own log, which every trace holds. `CLSCOPE_LOG=debug` or `trace` makes it say more.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};

use crate::text;

pub const LEVEL_VARIABLE: &str = "CLSCOPE_LOG";

static LOG: LazyLock<OwnLog> = LazyLock::new(|| OwnLog { start: Instant::now(), state: Mutex::default() });

struct OwnLog {
    start: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Lines wait here until there is a trace.
    unwritten: String,
    file: Option<File>,
}

pub fn install() {
    let level = std::env::var(LEVEL_VARIABLE).ok().filter(|level| !level.is_empty()).map(|level| {
        level.parse().unwrap_or_else(|_| {
            text::tell(&format!("{LEVEL_VARIABLE}={level} is none of info, debug and trace; using debug"));
            LevelFilter::Debug
        })
    });
    log::set_max_level(level.unwrap_or(LevelFilter::Info).max(LevelFilter::Info));
    let _ = log::set_logger(&*LOG);
}

pub fn write_to(path: &Path) {
    if let Ok(mut state) = LOG.state.lock() {
        state.file = File::create(path).ok();
    }
    LOG.flush();
}

pub fn close() {
    if let Ok(mut state) = LOG.state.lock() {
        state.file = None;
    }
}

impl Log for OwnLog {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let (seconds, message) = (self.start.elapsed().as_secs_f64(), record.args().to_string());
        if let Ok(mut state) = self.state.lock() {
            state.unwritten += &format!("{seconds:10.6} {:5} {}\n", record.level(), text::safe(&message));
        }
        self.flush();
    }

    fn flush(&self) {
        if let Ok(State { unwritten, file: Some(file) }) = self.state.lock().as_deref_mut() {
            // On a full disk, the trace's own problems say more than this could.
            let _ = file.write_all(std::mem::take(unwritten).as_bytes());
        }
    }
}
