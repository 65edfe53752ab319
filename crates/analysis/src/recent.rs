use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A map that keeps at least the `KEPT` keys that were written last, and at most twice as many.
pub struct Recent<K, V, const KEPT: usize> {
    young: FxHashMap<K, V>,
    old: FxHashMap<K, V>,
}

impl<K, V, const KEPT: usize> Default for Recent<K, V, KEPT> {
    fn default() -> Self {
        Self { young: FxHashMap::default(), old: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V: Default, const KEPT: usize> Recent<K, V, KEPT> {
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.young.get(&key).or_else(|| self.old.get(&key))
    }

    #[inline]
    pub fn entry(&mut self, key: K) -> &mut V {
        if self.young.len() >= KEPT && !self.young.contains_key(&key) {
            let kept = self.old.remove(&key);
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.young.extend(kept.map(|value| (key, value)));
        }
        self.young.entry(key).or_insert_with(|| self.old.remove(&key).unwrap_or_default())
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.young.iter().chain(&self.old).map(|(key, value)| (*key, value))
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
