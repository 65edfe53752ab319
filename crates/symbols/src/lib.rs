//! From addresses in native code, and from Python's instructions, to functions and source lines.
//!
//! [`RawStacks`] reads the stacks that a trace's processes logged, and resolves them by the host program's DWARF or PDB
//! and by Python's line tables. [`OwnCode`] says which frame is a stack's site. On Linux, [`function_names`] reads a
//! library's symbols, an [`Unwinder`] finds the callers in a sample's copy of a stack, and an [`Image`] is a CPU
//! runtime's compiled kernel, with its line table and its instructions.

#[cfg(target_os = "linux")]
mod functions;
mod host_samples;
#[cfg(target_os = "linux")]
mod image;
mod native;
mod own_code;
#[cfg(windows)]
mod pdb;
mod python;
mod stacks;
#[cfg(target_os = "linux")]
mod unwind;

pub use native::call_sites;
pub use own_code::{OwnCode, is_librarys_header};
pub use stacks::RawStacks;
#[cfg(target_os = "linux")]
pub use {
    functions::function_names,
    image::{Decoded, Function, Image, Listing, Place},
    unwind::{Registers, Unwinder},
};
