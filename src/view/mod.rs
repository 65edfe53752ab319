//! The viewer's back end. `web/` has the page, which asks [`Question`]s of a server, or of answers embedded in it.

pub mod page;
mod questions;
pub mod server;
mod snapshot;

use std::path::Path;

use anyhow::{Context, Result};
use clscope_index::Index;
use clscope_model::Trace;
pub use questions::Question;
use serde_json::{Value, json};

use crate::text::ProgressBar;

/// A trace that is ready to be looked at.
pub struct Viewed {
    name: String,
    trace: Trace,
    index: Index,
    /// The name and the report of the trace that it is compared with.
    baseline: Option<Value>,
}

impl Viewed {
    pub fn open(path: &Path, baseline: Option<&Path>) -> Result<Self> {
        let trace = crate::traces::open(path)?;
        let baseline = baseline.map(|path| Self::open(path, None)).transpose()?;
        let baseline = baseline.map(|old| json!({ "name": old.name, "report": old.index.report() }));
        let bar = ProgressBar::new("indexing the trace");
        let index = Index::open(&trace, &|done| bar.show(done)).with_context(|| {
            format!("cannot write an index in {}, or in the temporary folder (TMPDIR)", path.display())
        })?;
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Ok(Self { name, trace, index, baseline })
    }
}
