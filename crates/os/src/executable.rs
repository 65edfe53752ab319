//! What a program's file says about it. Each system reads its own kind.

use std::path::PathBuf;

pub enum Executable {
    Binary(Binary),
    /// A script, with the interpreter and argument of its `#!` line.
    Script {
        interpreter: PathBuf,
        argument: String,
    },
    /// Text with no `#!` line, which shells run as their own.
    Text,
    /// A program for another operating system, with that system's name.
    Foreign(&'static str),
    Unknown,
}

pub struct Binary {
    pub architecture: String,
    pub is_32_bit: bool,
    /// Whether this machine's processor can run the binary.
    pub is_native: bool,
    pub dynamic_linker: Option<PathBuf>,
    pub imports_opencl: bool,
    pub imports_clearenv: bool,
    pub imports_amd_markers: bool,
}

#[derive(Default)]
pub struct Libraries {
    pub found: Vec<PathBuf>,
    /// The names of the libraries that are not found.
    pub missing: Vec<String>,
    /// What is wrong with the libraries that are found and will not do.
    pub outdated: Vec<String>,
}
