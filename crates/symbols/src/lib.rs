//! From addresses in native code to functions, source lines and instructions.
//!
//! [`call_sites`] reads the host program's DWARF or PDB. On Linux, [`function_names`] reads a library's symbols, and an
//! [`Image`] is a CPU runtime's compiled kernel, with its line table and its instructions.

mod call_sites;
#[cfg(target_os = "linux")]
mod functions;
#[cfg(target_os = "linux")]
mod image;
#[cfg(windows)]
mod pdb;

pub use call_sites::call_sites;
#[cfg(target_os = "linux")]
pub use {
    functions::function_names,
    image::{Decoded, Function, Image, Listing, Place},
};
