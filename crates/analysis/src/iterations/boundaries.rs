//! Where iterations begin, in bounded memory.

use borsh::{BorshDeserialize, BorshSerialize};

const MOST_KEPT: usize = 1 << 16;

#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Boundaries {
    /// The start of the first iteration, and of every [`Boundaries::stride`]-th after it. It is on the device's time
    /// where every command was timed, and otherwise that of the enqueue.
    pub starts_ns: Vec<u64>,
    halvings: u32,
}

impl Boundaries {
    /// How many iterations lie between two starts.
    pub fn stride(&self) -> u64 {
        1 << self.halvings
    }

    /// `earlier` iterations came before this one.
    #[inline(always)]
    pub(super) fn add(&mut self, earlier: u64, start_ns: u64) {
        if earlier.trailing_zeros() < self.halvings {
            return;
        }
        if self.starts_ns.len() == MOST_KEPT {
            (self.starts_ns, self.halvings) = (self.starts_ns.iter().copied().step_by(2).collect(), self.halvings + 1);
        }
        self.starts_ns.push(start_ns.max(self.starts_ns.last().copied().unwrap_or(0)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_loop_keeps_evenly_spaced_starts() {
        let mut boundaries = Boundaries::default();
        (0..200_000).for_each(|earlier| boundaries.add(earlier, earlier * 10));
        assert_eq!(boundaries.stride(), 4);
        assert!(boundaries.starts_ns.iter().copied().eq((0..2_000_000).step_by(40)));
    }
}
