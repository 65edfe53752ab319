use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A map that keeps at least the `KEPT` keys that were written last, and at most twice as many.
pub struct LruMap<K, V, const KEPT: usize> {
    entries: Vec<Entry<K, V>>,
    places: FxHashMap<K, usize>,
    /// The place of the latest key, which is nearly always the next one wanted.
    last: usize,
    young: usize,
}

struct Entry<K, V> {
    key: K,
    /// Whether it has been written since the last eviction.
    is_young: bool,
    value: V,
}

impl<K, V, const KEPT: usize> Default for LruMap<K, V, KEPT> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: FxHashMap::default(), last: 0, young: 0 }
    }
}

impl<K: Copy + Eq + Hash, V: Default, const KEPT: usize> LruMap<K, V, KEPT> {
    #[inline(always)]
    fn is_last(&self, key: K) -> bool {
        self.entries.get(self.last).is_some_and(|last| last.key == key)
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        let place = if self.is_last(key) { self.last } else { *self.places.get(&key)? };
        Some(&self.entries[place].value)
    }

    #[inline(always)]
    pub fn entry(&mut self, key: K) -> &mut V {
        if !self.is_last(key) {
            self.switch_to(key);
        }
        &mut self.entries[self.last].value
    }

    fn switch_to(&mut self, key: K) {
        if self.young >= KEPT {
            self.evict();
        }
        self.last = self.places.get(&key).copied().unwrap_or_else(|| {
            self.places.insert(key, self.entries.len());
            self.entries.push(Entry { key, is_young: false, value: V::default() });
            self.entries.len() - 1
        });
        self.young += usize::from(!std::mem::replace(&mut self.entries[self.last].is_young, true));
    }

    #[cold]
    fn evict(&mut self) {
        self.entries.retain_mut(|entry| std::mem::take(&mut entry.is_young));
        self.places.clear();
        self.places.extend(self.entries.iter().map(|entry| entry.key).zip(0..));
        self.young = 0;
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.entries.iter().map(|entry| (entry.key, &entry.value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_use_outlives_any_number_of_others() {
        let mut map = LruMap::<u32, u32, 4>::default();
        for other in 1..100 {
            *map.entry(0) += 1;
            *map.entry(other) = other;
        }
        assert_eq!([0, 1, 99].map(|key| map.get(key).copied()), [Some(99), None, Some(99)]);
        assert!(map.iter().count() <= 8);
    }
}
