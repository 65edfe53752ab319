//! Keeps the first pass's findings in a long trace, so that later readers make one pass and not two.

use std::path::PathBuf;

use clscope_format::frame::checksum;

use super::prepass::Findings;
use crate::Trace;
use crate::store::read_whole;

/// The cache's file, in the first launcher's folder. It holds a [`Trace::cache_key`], and then JSON.
const NAME: &str = "survey.cache";
/// A shorter trace is scanned in a moment.
const LEAST_TRACE_BYTES: u64 = 4 << 20;
/// A sparse trace's findings can take longer to read than to make.
const LEAST_SAVING: u64 = 16;

impl Trace {
    /// The path and the contents of a cache of the first pass's findings, if they are worth keeping.
    pub fn prepass_to_keep(&self) -> Option<(PathBuf, Vec<u8>)> {
        let findings = self.prepass.0.get().filter(|findings| findings.renamings.is_empty())?;
        let (path, json) = (self.cache_path()?, serde_json::to_vec(findings).ok()?);
        (json.len() as u64 <= self.size() / LEAST_SAVING).then(|| (path, [&self.cache_key(&json)[..], &json].concat()))
    }

    /// `None` if there is none, or it is stale or damaged.
    pub(super) fn cached_findings(&self) -> Option<Findings> {
        let bytes = read_whole(&self.cache_path()?).ok()?;
        let (_, json) = bytes.split_first_chunk().filter(|&(key, json)| *key == self.cache_key(json))?;
        serde_json::from_slice(json).ok().filter(Findings::is_sound)
    }

    fn cache_path(&self) -> Option<PathBuf> {
        let is_worth_it = self.import.is_none() && self.size() >= LEAST_TRACE_BYTES && !crate::stored::caches_are_off();
        self.launchers.first().filter(|_| is_worth_it).map(|launcher| launcher.folder.join(NAME))
    }

    /// Ties findings to these very frames, on this clock, as this release reads them.
    fn cache_key(&self, json: &[u8]) -> [u8; 8] {
        let frames =
            self.frames.iter().flat_map(|frame| [frame.log as u64, frame.start_ns, frame.header.length.into()]);
        let numbers = frames.chain([checksum(json), checksum(env!("CARGO_PKG_VERSION").as_bytes())]);
        checksum(&Vec::from_iter(numbers.flat_map(u64::to_le_bytes))).to_le_bytes()
    }
}
