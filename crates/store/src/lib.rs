//! Tables that are made from a trace's log in one pass, and caches that keep what has been computed from it.
//!
//! [`ingest`] scans the log once, and gives a table of [`Commands`] that any number of threads can then read. An analysis
//! may write tables of its own to the same [`Spool`] meanwhile. A [`Lookup`] finds single calls, and lasts in a
//! [`cache`].

pub mod cache;
mod codec;
mod commands;
mod lookup;
mod pipe;
mod sink;
mod spool;

use std::thread::ScopedJoinHandle;

pub use codec::{Decoder, Encoder};
pub use commands::{CommandReader, CommandRow, Commands, ingest};
pub use lookup::{CallClass, FoundCall, Lookup, LookupLayout, LookupWriter};
pub use pipe::{Inlet, Outlet, pipe};
pub use sink::{Extent, Sink};
pub use spool::{Spool, Table, TableReader, TableWriter};

/// A thread's result. Its panic becomes the caller's.
pub fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
