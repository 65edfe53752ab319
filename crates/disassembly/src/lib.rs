//! What is done with any GPU's machine code, once a back end has decoded it.
//!
//! A back end [`rebuild`]s a program with line tables, and turns each kernel into a [`Listing`] of [`Decoded`]
//! instructions. From there on nothing knows of vendors: the control flow gives the loops and the loads that each wait is
//! for, and the lines' exact counts give how often each basic block runs.

mod decoded;
mod describe;
mod executions;
mod graph;
mod line_table;
mod rebuild;
mod waits;

use std::error::Error;

use clscope_format::problem::Code;
use clscope_model::Problem;
pub use decoded::{Decoded, Flow, Listing, Place, Wait, self_increment};
pub use describe::Executions;
use libloading::Library;
pub use line_table::{LineTable, Relocation};
pub use rebuild::{CodeObject, Files, Listings, Request, rebuild};

/// `cause` ends a sentence.
pub fn no_machine_code(cause: impl std::fmt::Display, fix: &str) -> Problem {
    Problem::note(Code::NoMachineCode, format!("There is no machine code to show: {cause}."), fix)
}

/// The result of `open` for the first library of these names that loads and suits it. None is ever unloaded.
pub fn with_first_library<T>(
    names: &[&str],
    fix: &str,
    mut open: impl FnMut(&'static Library) -> Result<T, String>,
) -> Result<T, Problem> {
    let mut failures = Vec::new();
    for name in names {
        // SAFETY: its constructors run, in a process that exists for this.
        let loaded = unsafe { Library::new(*name) }.map_err(|error| error.source().unwrap_or(&error).to_string());
        match loaded.and_then(|library| open(Box::leak(Box::new(library))).map_err(|why| format!("{name}: {why}"))) {
            Ok(opened) => return Ok(opened),
            Err(why) => failures.push(why),
        }
    }
    Err(no_machine_code("no disassembler for it was found", fix).with_evidence(failures))
}
