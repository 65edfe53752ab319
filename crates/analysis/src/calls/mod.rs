//! Single calls, with their arguments and their commands. The field names are the JSON of
//! `clscope calls`.

mod argument;
mod inspection;
mod launch;
mod listing;
mod lookup;

use std::fmt::{self, Display, Formatter};

pub use argument::Argument;
use argument::Fields;
use clscope_format::api::{Returns, Scalar, names};
use clscope_format::record::DeviceTimes;
use clscope_model::counters::Values;
use clscope_model::manifest::Site;
use clscope_model::stacks::Stack;
use clscope_model::{Call, Command, Outcome, Run};
pub use inspection::{Anchor, Inspection, inspect};
pub use launch::{LaunchArgument, launch_arguments};
pub use listing::{DispatchCounters, Filter, list};
pub use lookup::{PageFilter, list_from_tables, look_up, page, records};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallRecord {
    /// [`Call::index`].
    #[serde(skip)]
    pub index: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The system's id.
    pub process: u64,
    pub thread: u64,
    pub name: &'static str,
    pub start_ns: u64,
    /// `None`, like `result`, for a call that never returned; and where an imported file has no times.
    pub end_ns: Option<u64>,
    /// How many calls an imported row stands for, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<u64>,
    pub result: Option<i32>,
    /// The name of a result that is not 0.
    pub error: Option<String>,
    /// The object or pointer that it returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returned: Option<Argument>,
    #[serde(serialize_with = "as_map")]
    #[cfg_attr(feature = "ts", ts(type = "Record<string, unknown>"))]
    pub args: Vec<(&'static str, Argument)>,
    /// The name of the kernel that it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// That name as a person reads it, if it is mangled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    /// The frames that led to the call, if its stack was taken. The viewer's records lack it, since pages keep thousands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "ts", ts(skip))]
    pub stack: Option<Stack>,
    /// The name of its thread's innermost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandRecord>,
}

/// An enqueued command's outcome and times.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CommandRecord {
    pub kind: &'static str,
    pub device: String,
    /// Numbers the queues of one process, from 1.
    pub queue: u64,
    pub bytes: Option<u64>,
    /// `timed`, or why not: `failed`, `refused`, `implausible`, `no-event`, `unfinished` or `not-in-file`.
    pub status: &'static str,
    pub error: Option<String>,
    /// The command's times on the same clock as the calls.
    #[serde(flatten)]
    pub times: TimesRecord,
    /// The command's times as the driver gave them.
    pub raw: TimesRecord,
    /// The counters of a dispatch that `--counters` could tell apart from the rest.
    pub counters: Option<Values>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct TimesRecord {
    pub queued_ns: Option<u64>,
    pub submit_ns: Option<u64>,
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
}

fn as_map<S: serde::Serializer>(args: &[(&str, Argument)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(args.iter().map(|(name, value)| (name, value)))
}

impl CallRecord {
    pub fn new(call: &Call<'_>, run: &Run) -> Self {
        let returned = match (call.function.spec().returns, call.finish) {
            (Returns::Handle(object), Some(finish)) => {
                Some(Argument::scalar(call.objects, Scalar::Handle(object), finish.returned))
            }
            _ => None,
        };
        Self {
            index: call.index,
            rank: run.processes[call.process].rank,
            range: call.range.map(|range| run.ranges[range].name.clone()),
            process: run.processes[call.process].pid,
            thread: call.thread,
            name: call.function.name(),
            start_ns: call.start_ns,
            end_ns: call.finish.filter(|_| call.is_timed).map(|finish| finish.end_ns),
            repeats: Some(call.repeats).filter(|&repeats| repeats > 1),
            result: call.finish.map(|finish| finish.status),
            error: call.error().map(names::status),
            returned,
            args: Argument::all(call),
            kernel: kernel_name(call, run).map(str::to_owned),
            display_name: call.kernel().and_then(|kernel| run.demangled.get(&kernel.id?).cloned()),
            build: call.build.map(|build| run.builds[build].id.clone()),
            site: call.site.map(|site| run.sites[site].clone()),
            stack: call.stack.map(|stack| Stack(run.stacks.clone(), stack.id)),
            command: None,
        }
    }
}

pub(crate) fn kernel_name<'a>(call: &Call<'_>, run: &'a Run) -> Option<&'a str> {
    Some(&run.kernels[call.kernel()?.id?].name)
}

impl Display for CallRecord {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}({})", self.name, Fields(&self.args))?;
        match (&self.error, &self.returned) {
            _ if self.result.is_none() => out.write_str(" did not return")?,
            (Some(error), _) => write!(out, " = {error}")?,
            (None, Some(returned)) => write!(out, " = {returned}")?,
            (None, None) => {}
        }
        self.repeats.iter().try_for_each(|repeats| write!(out, " {repeats} times"))?;
        self.display_name.iter().chain(&self.kernel).take(1).try_for_each(|kernel| write!(out, " [{kernel}]"))?;
        self.site.iter().try_for_each(|site| write!(out, " at {site}"))
    }
}

impl CommandRecord {
    pub fn new(command: &Command, run: &Run) -> Self {
        let (status, error, times, raw) = match command.outcome {
            Outcome::Timed(times) => ("timed", None, Some(times.host), Some(times.raw)),
            Outcome::Failed(error) => ("failed", Some(names::execution_status(error)), None, None),
            Outcome::Refused(error) => ("refused", Some(names::status(error)), None, None),
            Outcome::Implausible(raw) => ("implausible", None, None, Some(raw)),
            Outcome::Skipped(_) => ("skipped", None, None, None),
            Outcome::NoEvent => ("no-event", None, None, None),
            Outcome::Unfinished if run.is_imported => ("not-in-file", None, None, None),
            Outcome::Unfinished => ("unfinished", None, None, None),
        };
        Self {
            kind: command.work.name(),
            device: run.devices[command.device].label.clone(),
            queue: run.queues[command.queue].number,
            bytes: command.bytes,
            status,
            error,
            times: times.into(),
            raw: raw.into(),
            counters: None,
        }
    }

    pub fn duration_ns(&self) -> Option<u64> {
        self.times.start_ns.and(self.raw.end_ns?.checked_sub(self.raw.start_ns?))
    }
}

impl From<Option<DeviceTimes>> for TimesRecord {
    fn from(times: Option<DeviceTimes>) -> Self {
        Self {
            queued_ns: times.map(|times| times.queued),
            submit_ns: times.map(|times| times.submit),
            start_ns: times.map(|times| times.start),
            end_ns: times.map(|times| times.end),
        }
    }
}
