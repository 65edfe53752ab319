/// The most items that are kept. At least half as many are, once there have been that many.
const KEPT: usize = 512;

/// An even sample of numbered items, in bounded memory. A hash decides which stay: taking each Nth would miss whatever
/// comes in a cycle.
pub struct Thinned<T> {
    items: Vec<(u64, T)>,
    /// One item in 2 to this power is kept.
    level: u32,
}

impl<T> Default for Thinned<T> {
    fn default() -> Self {
        Self { items: Vec::new(), level: 0 }
    }
}

#[inline(always)]
fn is_kept(number: u64, level: u32) -> bool {
    let scrambled = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (scrambled ^ scrambled >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= level
}

impl<T> Thinned<T> {
    /// `item` is made only if it is kept.
    #[inline(always)]
    pub fn add(&mut self, number: u64, item: impl FnOnce() -> T) {
        if is_kept(number, self.level) {
            self.keep(number, item());
        }
    }

    #[cold]
    fn keep(&mut self, number: u64, item: T) {
        self.items.insert(self.items.partition_point(|(other, _)| *other <= number), (number, item));
        if self.items.len() > KEPT {
            self.level += 1;
            self.items.retain(|&(number, _)| is_kept(number, self.level));
        }
    }

    pub fn in_order(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(_, item)| item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_place_in_a_cycle_and_no_part_of_the_run_is_favoured() {
        let mut sample = Thinned::default();
        (0..100_000_u64).for_each(|number| sample.add(number, || number));
        let kept = Vec::from_iter(sample.in_order().copied());
        assert!(kept.is_sorted() && (KEPT / 3..=KEPT).contains(&kept.len()));
        for quarter in 0..4 {
            let shares = [|n| n % 4, |n| n / 25_000].map(|part: fn(u64) -> u64| {
                kept.iter().filter(|&&number| part(number) == quarter).count() as f64 / kept.len() as f64
            });
            assert!(shares.iter().all(|share| (0.18..0.32).contains(share)), "{shares:?}");
        }
    }
}
