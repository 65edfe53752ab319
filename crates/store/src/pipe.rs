//! Hands batches from a scan to another thread, which returns them to be filled again.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

const BATCHES_IN_FLIGHT: usize = 3;

/// The end of a pipe at which batches are filled.
pub struct Inlet<B> {
    pub batch: B,
    full: SyncSender<B>,
    emptied: Receiver<B>,
}

/// The end of a pipe at which batches are used.
pub struct Outlet<B> {
    full: Receiver<B>,
    emptied: Sender<B>,
}

pub fn pipe<B: Default>() -> (Inlet<B>, Outlet<B>) {
    let ((send_full, full), (send_emptied, emptied)) = (mpsc::sync_channel(BATCHES_IN_FLIGHT), mpsc::channel());
    (Inlet { batch: B::default(), full: send_full, emptied }, Outlet { full, emptied: send_emptied })
}

impl<B: Default> Inlet<B> {
    /// Waits if the other thread is far behind.
    #[cold]
    pub fn send(&mut self) {
        // The other thread ends early only by a panic, which joining it passes on.
        _ = self.full.send(std::mem::replace(&mut self.batch, self.emptied.try_recv().unwrap_or_default()));
    }

    /// Sends the last batch, which lets the other thread end.
    pub fn close(mut self) {
        self.send();
    }
}

impl<B> Outlet<B> {
    /// Gives `empty` each batch, until the inlet is closed or dropped.
    pub fn drain(self, mut empty: impl FnMut(&mut B)) {
        for mut batch in self.full {
            empty(&mut batch);
            _ = self.emptied.send(batch);
        }
    }
}
