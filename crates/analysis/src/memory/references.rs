//! The program's references to objects other than memory.

use clscope_format::api::Object;
use rustc_hash::FxHashMap;

use crate::place::CallLocation;

/// One process's reference counts. Handles that it did not create, such as root devices, are not counted.
#[derive(Default)]
pub struct References(FxHashMap<(Object, u64), (u64, CallLocation)>);

impl References {
    #[inline]
    pub fn create(&mut self, object: Object, handle: u64, creator: CallLocation) {
        self.0.insert((object, handle), (1, creator));
    }

    #[inline]
    pub fn retain(&mut self, object: Object, handle: u64) {
        self.0.entry((object, handle)).and_modify(|(count, _)| *count += 1);
    }

    #[inline]
    pub fn release(&mut self, object: Object, handle: u64) {
        match self.0.get_mut(&(object, handle)) {
            Some((count @ 2.., _)) => *count -= 1,
            _ => drop(self.0.remove(&(object, handle))),
        }
    }

    pub fn into_unreleased(self) -> impl Iterator<Item = (Object, CallLocation)> {
        self.0.into_iter().map(|((object, _), (_, creator))| (object, creator))
    }
}
