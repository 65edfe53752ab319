//! The agent's references to events.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use clscope_format::api::Function::{clReleaseEvent, clRetainEvent};
use clscope_format::api::{Object, cl};

use super::{Driver, Live};

/// One reference to an event. It is given up by way of [`Owed`], and leaks if it is dropped.
pub struct Retained {
    driver: Driver,
    event: usize,
}

impl Retained {
    #[inline]
    pub fn new(event: Live<'_>) -> Result<Self, i32> {
        if event.kind() != Object::Event {
            return Err(cl::INVALID_VALUE);
        }
        // SAFETY: it is a live event, and the reference that is taken over has just been added.
        unsafe {
            event.driver().count_reference(clRetainEvent, event.handle())?;
            Ok(Self::take_over(event.driver(), event.handle()))
        }
    }

    /// # Safety
    /// The caller has a reference to `event`, and gives it up.
    #[inline]
    pub unsafe fn take_over(driver: Driver, event: u64) -> Self {
        Self { driver, event: event as usize }
    }

    #[inline]
    pub fn live(&self) -> Live<'_> {
        // SAFETY: the reference keeps it alive.
        unsafe { Live::new(self.driver, Object::Event, self.event as u64) }
    }
}

/// The events that a thread has finished with. Releasing one can run the program's destructor callbacks, which may
/// throw, jump or be cancelled, so it is left until the thread is outside [`crate::process::contain`].
pub struct Owed {
    events: Cell<ManuallyDrop<Vec<Retained>>>,
    any: Cell<bool>,
}

impl Owed {
    pub const fn new() -> Self {
        Self { events: Cell::new(ManuallyDrop::new(Vec::new())), any: Cell::new(false) }
    }

    pub fn add(&self, events: impl IntoIterator<Item = Retained>) {
        let mut all = self.events.take();
        all.extend(events);
        self.any.set(!all.is_empty());
        self.events.set(all);
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.any.get()
    }

    /// Releases the events. It holds nothing that needs dropping, and no borrow: a callback may come back into the
    /// agent.
    pub fn release(&self) {
        self.any.set(false);
        let mut events = self.events.take();
        for Retained { driver, event } in events.iter() {
            // SAFETY: the reference is ours, and the list is cleared next. A failure only leaks the event.
            let _ = unsafe { driver.count_reference(clReleaseEvent, *event as u64) };
        }
        events.clear();
        // The room is kept for the next time, unless a callback has begun another list.
        let newer = self.events.replace(events);
        self.add(ManuallyDrop::into_inner(newer));
    }

    /// Frees the list, and leaks any events that are still on it.
    pub fn forget(&self) {
        self.any.set(false);
        drop(ManuallyDrop::into_inner(self.events.take()));
    }
}
