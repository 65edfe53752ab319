//! The program's references to objects other than memory.

use clscope_format::api::Object;
use rustc_hash::FxHashMap;

use crate::place::CallLocation;

/// One process's reference counts. Handles that it did not create, such as root devices, are not counted.
#[derive(Default)]
pub struct References {
    counts: FxHashMap<(Object, u64), (u64, CallLocation)>,
    /// A retain that `counts` does not have yet. C++ wrappers release what they retain a call or two later.
    retained: Option<(Object, u64)>,
}

impl References {
    #[inline]
    pub fn create(&mut self, object: Object, handle: u64, creator: CallLocation) {
        self.retained.take_if(|retained| *retained == (object, handle));
        self.counts.insert((object, handle), (1, creator));
    }

    #[inline(always)]
    pub fn retain(&mut self, object: Object, handle: u64) {
        if let Some(earlier) = self.retained.replace((object, handle)) {
            self.counts.get_mut(&earlier).into_iter().for_each(|(count, _)| *count += 1);
        }
    }

    #[inline(always)]
    pub fn release(&mut self, object: Object, handle: u64) {
        if self.retained.take_if(|retained| *retained == (object, handle)).is_none() {
            match self.counts.get_mut(&(object, handle)) {
                Some((count @ 2.., _)) => *count -= 1,
                _ => drop(self.counts.remove(&(object, handle))),
            }
        }
    }

    pub fn into_unreleased(self) -> impl Iterator<Item = (Object, CallLocation)> {
        self.counts.into_iter().map(|((object, _), (_, creator))| (object, creator))
    }
}
