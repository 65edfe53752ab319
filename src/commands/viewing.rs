//! Opens a trace for the viewer, served or exported.

use std::path::Path;

use anyhow::{Context, Result};
use clscope_format::layout::env::TEMPORARY;
use clscope_model::Progress;
use clscope_viewer::{Bundle, Server, Viewed};

use super::selection::{Selection, Times};
use crate::text::{self, ProgressBar};

pub const BUNDLE: Bundle =
    Bundle { script: include_str!("../../web/dist/viewer.js"), style: include_str!("../../web/dist/viewer.css") };

pub fn open(path: &Path, baseline: Option<&Path>, times: &Times) -> Result<Viewed> {
    let bar = ProgressBar::new("indexing the trace");
    open_with(path, baseline, times, &|done| bar.show(done))
}

pub fn open_with(path: &Path, baseline: Option<&Path>, times: &Times, progress: Progress<'_>) -> Result<Viewed> {
    let are_namesakes = baseline.is_some_and(|baseline| baseline.file_name() == path.file_name());
    let named = |path: &Path| {
        let name =
            path.file_name().filter(|_| !are_namesakes).unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Selection::of_rank(None).open(path, times).map(|trace| (name, trace))
    };
    Viewed::new(named(path)?, baseline.map(named).transpose()?, progress).with_context(|| {
        format!("cannot write an index in {}, or in the temporary folder ({TEMPORARY})", path.display())
    })
}

/// Starts a browser at the server's page; or over SSH, says how to reach it.
pub fn lead_to(server: &Server, opens_browser: bool) {
    let port = server.port;
    if std::env::var_os("SSH_CONNECTION").is_some() {
        let forward = format!("ssh -N -L {port}:127.0.0.1:{port} {}", clscope_os::host_name());
        text::tell(&format!("On your own machine, forward the port and then open that URL: {forward}"));
    } else if opens_browser && open::that_detached(server.url()).is_err() {
        text::tell("No browser could be started. Open that URL in one.");
    }
}
