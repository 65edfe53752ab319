//! Everything that the agent asks of the operating system beyond `std`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{files::*, jit::*, libraries::*, sampling, sanitizers::*, threads::*};

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::{files::*, image::Redirections, libraries::*, lifetime::*, remote::load_into, threads::*};
