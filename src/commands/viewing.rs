//! Opens a trace for the viewer, served or exported.

use std::path::Path;

use anyhow::{Context, Result};
use clscope_format::layout::env::TEMPORARY;
use clscope_viewer::{Bundle, Viewed};

use super::selection::{Selection, Times};
use crate::text::ProgressBar;

pub const BUNDLE: Bundle =
    Bundle { script: include_str!("../../web/dist/viewer.js"), style: include_str!("../../web/dist/viewer.css") };

pub fn open(path: &Path, baseline: Option<&Path>, times: &Times) -> Result<Viewed> {
    let named = |path: &Path| {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Selection::of_rank(None).open(path, times).map(|trace| (name, trace))
    };
    let (viewed, baseline) = (named(path)?, baseline.map(named).transpose()?);
    let bar = ProgressBar::new("indexing the trace");
    Viewed::new(viewed, baseline, &|done| bar.show(done)).with_context(|| {
        format!("cannot write an index in {}, or in the temporary folder ({TEMPORARY})", path.display())
    })
}
