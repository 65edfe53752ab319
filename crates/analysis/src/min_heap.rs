use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// A priority queue, least first, for items that mostly arrive in order. Those cost no sifting.
pub struct MinHeap<T> {
    in_order: VecDeque<T>,
    strays: BinaryHeap<Reverse<T>>,
}

impl<T: Ord> Default for MinHeap<T> {
    fn default() -> Self {
        Self { in_order: VecDeque::new(), strays: BinaryHeap::new() }
    }
}

impl<T: Ord> MinHeap<T> {
    #[inline]
    pub fn push(&mut self, item: T) {
        while let Some(later) = self.in_order.pop_back_if(|last| *last > item) {
            self.strays.push(Reverse(later));
        }
        self.in_order.push_back(item);
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.in_order.len() + self.strays.len()
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&T> {
        self.in_order.front().into_iter().chain(self.strays.peek().map(|Reverse(stray)| stray)).min()
    }

    #[inline(always)]
    pub fn pop_if(&mut self, is_due: impl FnOnce(&T) -> bool) -> Option<T> {
        match self.strays.peek() {
            Some(Reverse(stray)) if self.in_order.front().is_none_or(|first| stray < first) => {
                is_due(stray).then(|| self.strays.pop())?.map(|Reverse(stray)| stray)
            }
            _ => self.in_order.pop_front_if(|first| is_due(first)),
        }
    }
}
