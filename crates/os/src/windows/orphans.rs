//! No helper outlives the launcher on Windows.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Child, Command};

use super::processes::Process;

pub fn spawn_detached<'a>(_command: &mut Command, _shared: impl Iterator<Item = &'a File>) -> io::Result<Child> {
    Err(io::ErrorKind::Unsupported.into())
}

pub struct Orphans;

impl Orphans {
    pub fn new(_variable: &str, _value: &Path) -> Self {
        Self
    }

    pub fn list(&mut self, others: impl IntoIterator<Item = Process>) -> Vec<Process> {
        others.into_iter().collect()
    }
}
