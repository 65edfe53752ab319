use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A map that keeps at least the `KEPT` keys that were written last, and at most twice as many.
pub struct Recent<K, V, const KEPT: usize> {
    /// Kept apart, since it is nearly always the next one wanted.
    last: Option<(K, V)>,
    young: FxHashMap<K, V>,
    old: FxHashMap<K, V>,
}

impl<K, V, const KEPT: usize> Default for Recent<K, V, KEPT> {
    fn default() -> Self {
        Self { last: None, young: FxHashMap::default(), old: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V: Default, const KEPT: usize> Recent<K, V, KEPT> {
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        let last = self.last.as_ref().filter(|last| last.0 == key).map(|last| &last.1);
        last.or_else(|| self.young.get(&key)).or_else(|| self.old.get(&key))
    }

    #[inline(always)]
    pub fn entry(&mut self, key: K) -> &mut V {
        if self.last.as_ref().is_none_or(|last| last.0 != key) {
            self.turn_to(key);
        }
        &mut self.last.get_or_insert_with(|| (key, V::default())).1
    }

    fn turn_to(&mut self, key: K) {
        let value = self.young.remove(&key).or_else(|| self.old.remove(&key)).unwrap_or_default();
        self.young.extend(self.last.replace((key, value)));
        if self.young.len() >= KEPT {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        let last = self.last.iter().map(|(key, value)| (key, value));
        last.chain(&self.young).chain(&self.old).map(|(key, value)| (*key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_use_outlives_any_number_of_others() {
        let mut recent = Recent::<u32, u32, 4>::default();
        for other in 1..100 {
            *recent.entry(0) += 1;
            *recent.entry(other) = other;
        }
        assert_eq!([0, 1, 99].map(|key| recent.get(key).copied()), [Some(99), None, Some(99)]);
        assert!(recent.iter().count() <= 8);
    }
}
