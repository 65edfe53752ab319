//! Searches for the fastest variant of a captured kernel that gives the same output. This builds and runs variants that
//! may crash or hang, so it belongs in a process of its own.
//!
//! A [`Job`] says what to tune. Its `Space` holds the changes that can be made to that kernel, the `search` chooses which
//! to try, and the `Bench` measures them. Every trial goes into the [`Journal`], from which another process goes on if
//! this one is lost. Meanwhile each [`Builder`] builds a variant that the `forecast` expects.

#![forbid(unsafe_code)]

mod bench;
mod builders;
mod change;
mod defines;
mod forecast;
mod job;
mod journal;
mod others;
mod outcome;
mod programs;
mod ratio;
mod search;
mod source;
mod space;

pub use builders::Builder;
pub use job::{Define, Formulas, Hint, Job, Usage};
pub use journal::Journal;
pub use outcome::{Checked, Kept, Outcome};
