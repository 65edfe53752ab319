//! Released items that have been replaced.

use crate::{Index, Source};

impl Index {
    #[deprecated(note = "it holds a copy of the text for each build; use `source` or `each_source`")]
    pub fn sources(&self) -> &[Source] {
        self.all_sources.get_or_init(|| self.each_source().collect())
    }
}
