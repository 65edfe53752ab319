//! The stacks of the host's samples, each kept once.

use clscope_symbols::{Registers, Unwinder};
use rustc_hash::FxHashMap;

use super::address_space::AddressSpaces;
use super::{Located, Location, ModuleKind};

/// What a perf event has beyond a timer's sample.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub thread: u32,
    /// `None` in a 32-bit process, and on processors whose stacks cannot be unwound.
    pub registers: Option<Registers>,
    pub stack: &'a [u8],
}

type Node = (Location, Option<usize>);

#[derive(Default)]
pub struct Stacks {
    unwinder: Unwinder,
    pub nodes: Vec<Node>,
    numbers: FxHashMap<Node, usize>,
}

impl Stacks {
    /// Bounds the launcher's memory. Beyond it, a sample keeps only its innermost frame.
    const MOST_NODES: usize = 1 << 20;

    /// Gives a sample its stack. Generated code has no unwind tables, and is nearly always a kernel's.
    pub fn complete(&mut self, sample: Located, snapshot: Option<Snapshot<'_>>, spaces: &AddressSpaces) -> Located {
        let locate = |address| spaces.find(sample.process, address).map(|at| (at, &*spaces.module(at).path));
        let is_generated = spaces.module(sample.at).kind == ModuleKind::Generated;
        let unwound = snapshot.filter(|_| !is_generated && self.nodes.len() < Self::MOST_NODES);
        let unwound = unwound.and_then(|it| Some(self.unwinder.callers(it.registers?, it.stack, locate)));
        let (callers, is_whole) = unwound.unwrap_or_default();
        // Like a return address, the place lies after the start of its instruction.
        let innermost =
            Location { offset: if is_generated { 0 } else { sample.at.offset.wrapping_add(1) }, ..sample.at };
        let stack = callers.into_iter().rev().chain([innermost]).fold(None, |caller, at| {
            Some(*self.numbers.entry((at, caller)).or_insert_with(|| {
                self.nodes.push((at, caller));
                self.nodes.len() - 1
            }))
        });
        Located { thread: snapshot.map_or(0, |it| it.thread), stack: stack.unwrap_or(0) as u32, is_whole, ..sample }
    }
}
