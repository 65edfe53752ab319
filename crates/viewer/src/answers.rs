//! The answers that the viewer puts together itself. The rest are the analyses' and the index's own types.

use std::collections::BTreeMap;

use clscope_analysis::calls::CallRecord;
use clscope_index::Catalog;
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
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallsPage {
    pub rows: Vec<CallsPageRow>,
    /// Whether another page follows.
    pub more: bool,
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallsPageRow {
    /// The call's index in the trace, by which the page asks for its details.
    pub call: u64,
    pub record: CallRecord,
}
