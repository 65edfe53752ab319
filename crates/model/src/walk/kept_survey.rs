//! Keeps the first pass's findings in a long trace, so that later readers make one pass and not two.

use std::path::PathBuf;

use clscope_format::frame::checksum;

use super::survey::Findings;
use crate::Trace;
use crate::store::read_whole;

/// In the first launcher's folder: a [`Trace::seal`], and then JSON.
const NAME: &str = "survey.cache";
/// A shorter trace is surveyed in a moment.
const LEAST_TRACE_BYTES: u64 = 4 << 20;
/// A sparse trace's findings can take longer to read than to make.
const LEAST_SAVING: u64 = 16;

impl Trace {
    /// Where to keep what a walk has found, and the file's contents; if that is worth it.
    pub fn survey_to_keep(&self) -> Option<(PathBuf, Vec<u8>)> {
        let (findings, _) = self.survey.0.get().filter(|(_, renamings)| renamings.is_empty())?;
        let (path, json) = (self.survey_path()?, serde_json::to_vec(findings).ok()?);
        (json.len() as u64 <= self.size() / LEAST_SAVING).then(|| (path, [&self.seal(&json)[..], &json].concat()))
    }

    /// `None` if there is none, or it is stale or damaged.
    pub(super) fn kept_survey(&self) -> Option<Findings> {
        let bytes = read_whole(&self.survey_path()?).ok()?;
        let (_, json) = bytes.split_first_chunk().filter(|&(seal, json)| *seal == self.seal(json))?;
        serde_json::from_slice(json).ok().filter(Findings::is_sound)
    }

    fn survey_path(&self) -> Option<PathBuf> {
        let is_worth_it = self.import.is_none() && self.size() >= LEAST_TRACE_BYTES && !crate::stored::caches_are_off();
        self.launchers.first().filter(|_| is_worth_it).map(|launcher| launcher.folder.join(NAME))
    }

    /// Ties findings to these very frames, on this clock, as this release reads them.
    fn seal(&self, json: &[u8]) -> [u8; 8] {
        let frames =
            self.frames.iter().flat_map(|frame| [frame.log as u64, frame.start_ns, frame.header.length.into()]);
        let numbers = frames.chain([checksum(json), checksum(env!("CARGO_PKG_VERSION").as_bytes())]);
        checksum(&Vec::from_iter(numbers.flat_map(u64::to_le_bytes))).to_le_bytes()
    }
}
