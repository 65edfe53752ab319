//! The library that runs inside the profiled program. It records raw facts and does nothing else.
//!
//! A loader comes in by an [`entrance`], which sets up a [`route`] to the driver. Each of the
//! [`hooks`] on that route has one [`call`] to [`intercept`]: it writes to the [`log`], and leaves the command's
//! event with [`timing`].
//!
//! The program comes first. Nothing here prints, handles a signal, keeps a descriptor open, waits
//! for the device, holds a lock across a driver call, or lets a panic out. Nothing is torn down
//! either: drivers and exit handlers call in until the very end.

// The entrances are exported only from the embedded build, and everything hangs from them.
#![cfg_attr(not(embedded), allow(dead_code))]

mod arguments;
mod call;
mod callbacks;
mod callers;
mod capture;
mod describe;
mod driver;
mod entrance;
mod extensions;
mod hooks;
mod intercept;
mod lines;
mod log;
mod markers;
mod memory;
mod os;
mod process;
mod route;
mod thread;
mod timing;

/// For the launcher, which does for the program what the agent does for its children.
#[cfg(windows)]
pub use os::load_into;

/// Lets the root build script find this source, however cargo came by it.
#[cfg(not(embedded))]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
