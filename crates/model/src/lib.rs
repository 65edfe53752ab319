//! A trace, as calls and commands on one clock.
//!
//! [`Trace::open`] finds the frames of every log. [`Trace::walk`] merges them in time order and
//! shows a [`Visitor`] each [`Call`] and [`Command`]. Nothing is kept that grows with the number of
//! calls, and no input, however damaged, is an error past `open`: it becomes a [`Problem`].

#![forbid(unsafe_code)]

pub mod calibration;
mod call;
pub mod capture;
mod clock;
mod command;
pub mod counters;
mod deprecated;
pub mod exit;
mod figure;
pub mod host_samples;
pub mod import;
pub mod kernel_name;
mod lists;
pub mod manifest;
mod problem;
pub mod profile;
mod raw_command;
mod run;
mod sample;
pub mod spirv;
pub mod stacks;
mod store;
pub mod stored;
pub mod threads;
mod tuning;
pub mod units;
mod variants;
mod walk;

pub use call::{Call, Finish, Launch, RoutineCall};
pub use clock::{Bracket, Doubt, Fetch, Reading};
pub use command::{Command, Outcome, Shape, Times};
pub use figure::{Basis, Marked};
pub use lists::entry;
pub use problem::{Problem, Severity, clipped, count_of};
pub use raw_command::{RawCommand, RawOutcome, Template, TemplateId};
pub use run::*;
pub use sample::Sample;
pub use stacks::{CallStack, StackId};
pub use store::{FrameId, Launcher, OpenError, StoredCall, Trace, is_being_written, launcher_folders, open_plain};
pub use tuning::{NearMiss, TunedChange, Tuning};
pub use walk::kernels::{KernelArgument, KernelState};
pub use walk::limit::{Limit, NoSuchRange, Window};
pub use walk::objects::{Binding, Detail, Entry, Objects};
pub use walk::prepass::{Calibrator, Placer, Scan};
pub use walk::{Both, CommandSink, Progress, Visitor};
