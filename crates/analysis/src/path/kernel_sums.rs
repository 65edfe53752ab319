//! Each kernel's time on one chain. Chains are copied at every command, so copies share all but what differs.

use std::rc::Rc;

const FAN_BITS: u32 = 4;
const FAN: usize = 1 << FAN_BITS;

/// A persistent trie from a kernel's slot to its sum.
#[derive(Clone, Default)]
pub struct KernelSums {
    root: Option<Rc<Node>>,
    /// The levels of branches above the leaves.
    height: u32,
}

#[derive(Clone)]
enum Node {
    Leaf([u64; FAN]),
    Branch([Option<Rc<Node>>; FAN]),
}

#[inline]
fn digit(slot: usize, height: u32) -> usize {
    (slot >> (FAN_BITS * height)) % FAN
}

impl KernelSums {
    #[inline]
    fn has_room_for(&self, slot: usize) -> bool {
        slot >> (FAN_BITS * self.height) < FAN
    }

    #[inline]
    pub fn add(&mut self, slot: usize, ns: u64) {
        while !self.has_room_for(slot) {
            let children = std::array::from_fn(|_| self.root.take());
            *self = Self { root: Some(Rc::new(Node::Branch(children))), height: self.height + 1 };
        }
        let (mut node, mut height) = (&mut self.root, self.height);
        loop {
            let empty = || Rc::new(if height == 0 { Node::Leaf([0; FAN]) } else { Node::Branch(Default::default()) });
            match Rc::make_mut(node.get_or_insert_with(empty)) {
                Node::Leaf(sums) => return sums[digit(slot, 0)] += ns,
                Node::Branch(children) => (node, height) = (&mut children[digit(slot, height)], height - 1),
            }
        }
    }

    pub fn get(&self, slot: usize) -> u64 {
        let (mut node, mut height) = (self.root.as_deref().filter(|_| self.has_room_for(slot)), self.height);
        while let Some(Node::Branch(children)) = node {
            (node, height) = (children[digit(slot, height)].as_deref(), height - 1);
        }
        if let Some(Node::Leaf(sums)) = node { sums[digit(slot, 0)] } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_sums_while_the_original_grows() {
        let mut sums = KernelSums::default();
        let copies = Vec::from_iter((0..5000).map(|slot| {
            sums.add(slot, slot as u64 + 1);
            sums.add(0, 1);
            sums.clone()
        }));
        for last in [1, 15, 16, 255, 256, 4095, 4096, 4999] {
            let expected = |slot| {
                if slot == 0 {
                    last + 2
                } else if slot <= last {
                    slot + 1
                } else {
                    0
                }
            };
            assert!((0..6000).all(|slot| copies[last].get(slot) == expected(slot) as u64));
        }
    }
}
