//! The library that runs inside the profiled program. It logs calls, device times and metadata, and makes the captures,
//! line tables and samples that the launcher asks for. It analyses nothing.
//!
//! The agent gets under a loader by [`injection`], which sets up a [`dispatch_table`] for the driver. Each of that
//! table's [`hooks`] has one [`call`] to [`intercept`]: it writes to the [`log`], and leaves the command's event with
//! [`timing`].
//!
//! The program comes first. Nothing here prints, handles a signal, keeps a descriptor open, waits
//! for the device, holds a lock across a driver call, or lets a panic out. Nothing is torn down
//! either: drivers and exit handlers call in until the very end.

// The entry points are exported only from the embedded build, and everything hangs from them.
#![cfg_attr(not(embedded), allow(dead_code))]

mod arguments;
mod binaries;
mod call;
mod callbacks;
mod capture;
mod describe;
mod dispatch_table;
mod driver;
mod extensions;
mod hooks;
mod injection;
mod intercept;
mod lines;
mod log;
mod markers;
mod memory;
mod os;
mod process;
mod repeats;
mod shortcuts;
mod stacks;
mod thread;
mod timing;
mod uploads;

/// For the launcher, which does for the program what the agent does for its children.
#[cfg(windows)]
pub use os::load_into;

/// Lets the root build script find this source, however cargo came by it.
#[cfg(not(embedded))]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
