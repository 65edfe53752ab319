//! Tables that are made from a trace's log in one pass, and caches that keep what has been computed from it.
//!
//! [`ingest`] scans the log once, and gives a table of [`Commands`] that any number of threads can then read. An analysis
//! may write tables of its own to the same [`Spool`] meanwhile. A [`Lookup`] finds single calls, and lasts in a
//! [`cache`].

pub mod cache;
mod codec;
mod commands;
mod lookup;
mod sink;
mod spool;

pub use codec::{Decoder, Encoder};
pub use commands::{CommandReader, CommandRow, Commands, ingest};
pub use lookup::{CallClass, FoundCall, Lookup, LookupLayout, LookupWriter};
pub use sink::{Extent, Sink};
pub use spool::{Spool, Table, TableReader, TableWriter};
