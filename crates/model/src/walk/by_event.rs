use std::collections::VecDeque;

use rustc_hash::FxHashMap;

/// A map from events, for values that mostly leave in the order in which they came. Those that do are found without
/// hashing, and lie side by side.
pub struct ByEvent<T> {
    slots: Vec<(u64, Option<T>)>,
    free: VecDeque<usize>,
    /// Each event's slot, unless that has since been emptied or given to another.
    places: FxHashMap<u64, usize>,
    /// The slot after the one that was emptied last.
    expected: usize,
}

impl<T> Default for ByEvent<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: VecDeque::new(), places: FxHashMap::default(), expected: 0 }
    }
}

impl<T> ByEvent<T> {
    pub fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }

    #[inline(always)]
    fn holds(&self, place: usize, event: u64) -> bool {
        matches!(self.slots.get(place), Some((own, Some(_))) if *own == event)
    }

    /// Returns the value that the event had.
    #[inline(always)]
    pub fn insert(&mut self, event: u64, value: T) -> Option<T> {
        let place = self.free.pop_front().unwrap_or_else(|| self.add_slot());
        let earlier = self.places.insert(event, place).filter(|&earlier| self.holds(earlier, event));
        self.slots[place] = (event, Some(value));
        if self.places.len() > 2 * self.slots.len() + 64 {
            self.forget_stale_places();
        }
        earlier.and_then(|earlier| self.empty(earlier))
    }

    #[cold]
    fn add_slot(&mut self) -> usize {
        self.slots.push((0, None));
        self.slots.len() - 1
    }

    #[cold]
    fn forget_stale_places(&mut self) {
        self.places.clear();
        let filled = self.slots.iter().enumerate().filter(|(_, (_, value))| value.is_some());
        self.places.extend(filled.map(|(place, &(event, _))| (event, place)));
    }

    #[inline(always)]
    fn place_of(&self, event: u64) -> Option<usize> {
        if self.holds(self.expected, event) {
            return Some(self.expected);
        }
        self.places.get(&event).copied().filter(|&place| self.holds(place, event))
    }

    #[inline(always)]
    fn empty(&mut self, place: usize) -> Option<T> {
        self.free.push_back(place);
        self.slots[place].1.take()
    }

    #[inline(always)]
    pub fn remove(&mut self, event: u64) -> Option<T> {
        let place = self.place_of(event)?;
        self.expected = place + 1;
        self.empty(place)
    }

    pub fn get_mut(&mut self, event: u64) -> Option<&mut T> {
        self.place_of(event).and_then(|place| self.slots[place].1.as_mut())
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.slots.into_iter().filter_map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 32, ..Config::default() })]

        #[test]
        fn it_behaves_as_a_plain_map_does(steps in prop::collection::vec((any::<bool>(), 0..8_u64), 0..3000)) {
            let (mut map, mut plain) = (ByEvent::default(), FxHashMap::default());
            for (value, (inserts, event)) in steps.into_iter().enumerate() {
                // The events in use drift, which leaves stale places behind.
                let event = event + value as u64 / 8;
                match inserts {
                    true => prop_assert_eq!(map.insert(event, value), plain.insert(event, value)),
                    false => prop_assert_eq!(map.remove(event), plain.remove(&event)),
                }
                let old = (value as u64 / 8).wrapping_sub(1);
                prop_assert_eq!((map.remove(old), map.is_empty()), (plain.remove(&old), plain.is_empty()));
            }
        }
    }
}
