//! Lets several processes replay on one device: they build side by side, and take turns to run.
//!
//! A process takes its turn when it first gives the device work, and keeps it until it builds again or ends. Until
//! [`share`] has been called, it has the device to itself.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

struct Sharing {
    lock: PathBuf,
    is_waiting: Box<dyn Fn() + Send + Sync>,
    turn: Mutex<Option<File>>,
}

static SHARING: OnceLock<Sharing> = OnceLock::new();

/// Takes turns with the processes that name the same file. `is_waiting` is called again and again during a wait, which is
/// no hang.
pub fn share(lock: PathBuf, is_waiting: impl Fn() + Send + Sync + 'static) {
    SHARING.get_or_init(|| Sharing { lock, is_waiting: Box::new(is_waiting), turn: Mutex::default() });
}

/// Locks a file, until the result is dropped. `None` where files cannot be locked.
pub fn wait_for(lock: &Path) -> Option<File> {
    let file = File::create(lock).ok()?;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => SHARING.get().into_iter().for_each(|sharing| (sharing.is_waiting)()),
            locked => return locked.ok().map(|()| file),
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

pub fn take() {
    if let Some(sharing) = SHARING.get()
        && let turn @ None = &mut *sharing.turn.lock().unwrap_or_else(PoisonError::into_inner)
    {
        log::debug!("waits for the device");
        *turn = wait_for(&sharing.lock);
        log::debug!("has the device");
    }
}

pub fn give_up() {
    if SHARING.get().and_then(|sharing| sharing.turn.lock().ok()?.take()).is_some() {
        log::debug!("leaves the device");
    }
}
