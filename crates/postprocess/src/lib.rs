//! Everything that `record` measures beyond calls and commands: line costs, counters, stacks and captures.
//!
//! A [`Request`] says what to measure. [`Live`] runs the back ends' samplers and collectors beside the program. When
//! that has ended, the [`Pipeline`] chooses a back end for each kernel, runs it in a worker process, and stores the
//! results in the trace. Nothing here prints or exits: it reports by [`Event`]s, and returns values.

#![forbid(unsafe_code)]

mod backends;
mod calibration;
mod captures;
mod counters;
mod experiment;
mod jobs;
mod lines;
mod live;
mod machine_code;
mod pipeline;
mod replayer;
mod replays;
mod request;
mod source_cache;
mod source_files;
mod stacks;
mod tuning;

pub use captures::stored::{CaptureFilter, StoredCapture};
pub use clscope_backend::LineMethod;
pub use clscope_symbols::OwnCode;
pub use experiment::run_experiment;
pub use jobs::JOBS;
pub use live::{Collected, Live};
pub use machine_code::{BuildOrder, KernelCode, disassemble_build};
pub use pipeline::{Error, Event, Pipeline, Processed, Step, Summarize};
pub use request::{LineChoice, ReplayLimits, Request};
pub use source_cache::SourceCache;
pub use tuning::{Patch, TuneOrder, Tuned, tune};
