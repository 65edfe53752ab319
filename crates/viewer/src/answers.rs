//! The answers that the viewer puts together itself. The rest are the analyses' and the index's own types.

use std::collections::BTreeMap;

use clscope_analysis::calls::{CallRecord, LaunchArgument};
use clscope_index::Catalog;
use clscope_model::Tuning;
use serde::Serialize;

/// What the page asks for first.
#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Summary<'a> {
    pub name: &'a str,
    #[cfg_attr(feature = "ts", ts(as = "clscope_analysis::Report"))]
    pub report: &'a serde_json::value::RawValue,
    pub catalog: &'a Catalog,
    /// The meaning of each part of the critical path, by name.
    pub meanings: BTreeMap<&'static str, &'static str>,
    pub tunings: Vec<Tuning>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallsPage {
    pub rows: Vec<CallsPageRow>,
    /// Whether another page follows.
    pub more: bool,
    /// How many calls match, on all pages.
    pub total: usize,
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallsPageRow {
    /// The call's index in the trace, by which the page asks for its details.
    pub call: u64,
    pub record: CallRecord,
}

/// What led to a call.
#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallContext {
    /// The innermost first. Empty if this call's stack was not taken.
    pub stack: Vec<StackFrame>,
    /// Empty unless the call launched a kernel.
    pub arguments: Vec<LaunchArgument>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct StackFrame {
    pub label: String,
    pub file: Option<String>,
    /// Whether this frame is the call's site: the innermost of the user's own code.
    pub is_site: bool,
    /// The frame's line, if its file is here and older than the trace.
    pub text: Option<String>,
}

/// The commands that a thread enqueued in a stretch of time, wherever and whenever they then ran.
#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct EnqueuedRow {
    /// A kernel's name, or a kind of command.
    pub name: String,
    pub count: u64,
    /// How many have no times, and so are not in `total_ns`.
    pub untimed: u64,
    pub total_ns: u64,
}

/// The device time of the commands of one name that one stack enqueued.
#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct StackTime {
    /// The outermost frame first, and the commands' name last.
    pub path: Vec<String>,
    pub ns: u64,
}
