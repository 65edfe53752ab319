//! The released names of items that have since been renamed. The fields `Reference::stage` and `ReplayBuffers::bench`
//! are deprecated where they are declared.

use crate::{Kernel, ReplayBuffers, ReplayDevice};

#[deprecated = "renamed to `ReplayDevice`"]
pub type Bench = ReplayDevice;

#[deprecated = "renamed to `ReplayBuffers`"]
pub type Stage<'a> = ReplayBuffers<'a>;

impl Kernel<'_> {
    #[deprecated = "renamed to `work_group_info`"]
    pub fn facts(&self, question: u32) -> Vec<u64> {
        self.work_group_info(question)
    }
}
