//! How the threads that read a trace hand one another their work. They pass batches, since waking a thread takes as
//! long as reading hundreds of records, and they reuse the batches, since so does touching a new page.

use std::num::NonZero;
use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Scope, ScopedJoinHandle};

/// How many batches a thread may be ahead of the one that it feeds.
pub const BATCHES_IN_FLIGHT: usize = 3;
/// More would outrun the one thread that takes their results.
const MAX_WORKERS: usize = 4;

/// How many cores to read a trace with: `CLSCOPE_CORES`, or as many as this process may use.
pub fn cores() -> usize {
    let asked = std::env::var("CLSCOPE_CORES").ok().and_then(|cores| cores.parse().ok());
    asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
}

/// A thread's result. Its panic becomes the caller's.
pub fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Storage that is waiting to be used again.
#[derive(Default)]
pub struct Pool<T>(Arc<Mutex<Vec<T>>>);

/// A value that returns to its [`Pool`] when it is dropped.
#[derive(Default)]
pub struct Pooled<T: Default> {
    value: T,
    pool: Option<Arc<Mutex<Vec<T>>>>,
}

impl<T: Default> Pool<T> {
    /// A value that still holds whatever its last user left in it.
    pub fn take(&self) -> Pooled<T> {
        let value = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default();
        Pooled { value, pool: Some(self.0.clone()) }
    }
}

impl<T: Default> Drop for Pooled<T> {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.lock().unwrap_or_else(PoisonError::into_inner).push(std::mem::take(&mut self.value));
        }
    }
}

impl<T: Default> Deref for Pooled<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Default> DerefMut for Pooled<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Gives `make` of each item, in order. Threads work ahead of the caller, and end when the iterator is dropped.
pub fn map_ahead<'scope, T: Send + Sync + 'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    items: Vec<T>,
    make: impl Fn(&T) -> R + Send + Sync + 'scope,
) -> impl Iterator<Item = R> + Send + 'scope {
    let count = (cores() / 2).clamp(1, MAX_WORKERS);
    let shared = Arc::new((items, make));
    let results = Vec::from_iter((0..count).map(|worker| {
        let (shared, (sender, receiver)) = (shared.clone(), mpsc::sync_channel(BATCHES_IN_FLIGHT));
        scope.spawn(move || {
            let (items, make) = &*shared;
            items.iter().skip(worker).step_by(count).try_for_each(|item| sender.send(make(item)).map_err(drop))
        });
        receiver
    }));
    (0..count).cycle().map_while(move |worker| results[worker].recv().ok())
}

/// The end of a pipe at which items are put in.
pub(crate) struct Inlet<T> {
    batch: Pooled<Vec<T>>,
    pool: Pool<Vec<T>>,
    full: SyncSender<Pooled<Vec<T>>>,
}

/// A pipe for small items. The receiver ends once the inlet is closed or dropped.
pub(crate) fn pipe<T>() -> (Inlet<T>, Receiver<Pooled<Vec<T>>>) {
    let (pool, (full, receiver)) = (Pool::default(), mpsc::sync_channel(BATCHES_IN_FLIGHT));
    (Inlet { batch: pool.take(), pool, full }, receiver)
}

impl<T> Inlet<T> {
    const BATCH_ITEMS: usize = 4096;

    /// Waits if the other thread is far behind.
    #[inline(always)]
    pub fn push(&mut self, item: impl FnOnce() -> T) {
        if self.batch.len() == Self::BATCH_ITEMS {
            self.send();
        }
        self.batch.extend(std::iter::once_with(item));
    }

    #[cold]
    fn send(&mut self) {
        // The other thread ends early only by a panic, which joining it passes on.
        _ = self.full.send(std::mem::replace(&mut self.batch, self.pool.take()));
        self.batch.clear();
    }

    pub fn close(mut self) {
        self.send();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_is_done_ahead_comes_in_order_and_may_be_left() {
        std::thread::scope(|scope| {
            assert!(map_ahead(scope, Vec::from_iter(0..1000), |item| item * 2).eq((0..2000).step_by(2)));
            assert_eq!(map_ahead(scope, Vec::from_iter(0..1000), |item| *item).nth(5), Some(5));
        });
    }
}
