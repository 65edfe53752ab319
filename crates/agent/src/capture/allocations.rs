//! The allocations that kernels are given by address, and the pointers to them that lie in other data.

use std::collections::BTreeMap;

use clscope_format::api::Function::{self, *};
use clscope_format::api::cl;
use clscope_format::capture::{Form, Memory, Unified};

const WIDTH: usize = size_of::<usize>();

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub size: u64,
    made_by: Function,
}

impl Allocation {
    /// What a capture holds of it. `None` for a kind that cannot be copied and made again.
    pub fn memory(self) -> Option<Memory> {
        match self.made_by {
            clSVMAlloc => Some(Memory { size: self.size, flags: cl::MEM_READ_WRITE, form: Form::Svm }),
            clHostMemAllocINTEL => Some(Memory::unified(self.size, Unified::Host)),
            clDeviceMemAllocINTEL => Some(Memory::unified(self.size, Unified::Device)),
            clSharedMemAllocINTEL => Some(Memory::unified(self.size, Unified::Shared)),
            _ => None,
        }
    }

    fn end(self) -> u64 {
        self.start.saturating_add(self.size)
    }
}

/// The live allocations, by address.
#[derive(Clone, Default)]
pub struct Allocations(BTreeMap<u64, Allocation>);

impl Allocations {
    pub fn add(&mut self, made_by: Function, start: u64, size: u64) {
        self.0.insert(start, Allocation { start, size, made_by });
    }

    pub fn remove(&mut self, start: u64) {
        self.0.remove(&start);
    }

    /// The allocation that an address lies in, or else just behind, as the end of a range does.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        self.0.range(..=address).next_back().map(|(_, &allocation)| allocation).filter(|it| address <= it.end())
    }

    /// The words of some data that seem to be pointers, each as its place, its value and its allocation.
    pub fn pointers_in(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, u64, Allocation)> {
        // Nearly every word of a large buffer fails this test, which is quicker than a search.
        let span = self.0.values().next().zip(self.0.values().next_back()).map(|(low, high)| low.start..=high.end());
        let words = if span.is_some() { bytes.as_chunks::<WIDTH>().0 } else { &[] };
        words.iter().enumerate().filter_map(move |(index, &word)| {
            let address = usize::from_ne_bytes(word) as u64;
            let allocation = span.as_ref()?.contains(&address).then(|| self.find(address))??;
            Some((index * WIDTH, address, allocation))
        })
    }
}
