//! The released names of items that have since been renamed. Each is exported from the module that had it.

use std::path::{Path, PathBuf};

use crate::frame::{HEADER_SIZE, Header};
// Not a type alias, through which the variants could not be imported.
#[deprecated = "renamed to `Injection`"]
pub use crate::record::Injection as Entrance;
use crate::record::MetadataRecord;
use crate::wire::{Decoder, Encoder, Malformed};
use crate::{control, layout};

#[deprecated = "renamed to `SHARDS`"]
pub const LANES: usize = layout::SHARDS;

#[deprecated = "renamed to `PAUSE_EVENTS`"]
pub const TURNS: &str = layout::PAUSE_EVENTS;

#[deprecated = "renamed to `shard_file`"]
pub fn lane_file(log: &Path, lane: usize) -> PathBuf {
    layout::shard_file(log, lane)
}

#[deprecated = "renamed to `PauseEvent`"]
pub type Turn = control::PauseEvent;

#[deprecated = "renamed to `MetadataRecord`"]
pub type Fact<'a> = MetadataRecord<'a>;

impl Header {
    #[deprecated = "renamed to `finalize`"]
    pub fn seal(self, records: &[u8]) -> [u8; HEADER_SIZE] {
        self.finalize(records)
    }

    #[deprecated = "renamed to `parse_finalized`"]
    pub fn parse_sealed(bytes: &[u8; HEADER_SIZE]) -> Option<Self> {
        Self::parse_finalized(bytes)
    }
}

impl Encoder<'_> {
    #[deprecated = "renamed to `metadata`"]
    pub fn fact(&mut self, ticks: u64, fact: MetadataRecord<'_>) {
        self.metadata(ticks, fact);
    }
}

impl Decoder {
    #[deprecated = "renamed to `metadata`"]
    pub fn fact(&mut self) -> Result<MetadataRecord<'_>, Malformed> {
        self.metadata()
    }
}
