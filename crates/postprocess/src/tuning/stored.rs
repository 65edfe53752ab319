//! Keeps a result in the trace, for the viewer.

use std::io;

use clscope_format::layout;
use clscope_model::{Trace, TunedChange, Tuning};

use super::Tuned;

impl Tuned {
    /// Takes the place of the kernel's earlier result, and of a list that cannot be read.
    pub fn store_in(&self, trace: &Trace) -> io::Result<()> {
        let (Self { capture, outcome, patch }, Some(launcher)) = (self, trace.launchers.first()) else { return Ok(()) };
        let changes = outcome.changes.iter().cloned();
        let tuning = Tuning {
            name: capture.kernel.clone(),
            build: capture.build.clone().into(),
            device: Some(capture.device.label.clone()),
            dispatch: capture.dispatch.number,
            tried: outcome.tried,
            speedup: outcome.speedup,
            error: outcome.output_matches.map(|_| outcome.error),
            is_confirmed: outcome.is_confirmed,
            changes: changes
                .map(|it| TunedChange { text: it.text, gain: it.gain, assumes: it.assumes, host: it.host })
                .collect(),
            near_misses: outcome.near_misses.clone(),
            patch: patch.as_ref().map(|patch| String::from_utf8_lossy(&patch.diff).into_owned()),
            problems: outcome.problems.clone(),
        };
        let mut tunings = launcher.tunings().unwrap_or_default();
        tunings.retain(|old| (&old.name, &old.build, &old.device) != (&tuning.name, &tuning.build, &tuning.device));
        tunings.push(tuning);
        clscope_os::write_whole(&launcher.folder.join(layout::TUNINGS), &serde_json::to_vec_pretty(&tunings)?)
    }
}
