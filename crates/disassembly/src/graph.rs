//! Machine code's basic blocks, dominators and loops.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Reversed};
use rustc_hash::FxHashMap;

use crate::{Decoded, Flow};

pub struct Graph {
    /// Each block's instructions.
    pub blocks: Vec<Range<usize>>,
    /// The first block of the kernel, and of each function.
    pub roots: Vec<usize>,
    /// The blocks that can be reached, each after its predecessors but for loops' back edges.
    pub order: Vec<usize>,
    /// Outer loops come before those in them.
    pub loops: Vec<Loop>,
    /// Each block's innermost loop.
    pub loop_of: Vec<Option<usize>>,
    /// The blocks, and then one node that leads to every root and one that every end leads to.
    edges: DiGraph<(), (), usize>,
    dominators: Dominators<NodeIndex<usize>>,
    post_dominators: Dominators<NodeIndex<usize>>,
    /// Each block's place in `order`.
    ranks: Vec<usize>,
}

pub struct Loop {
    pub header: usize,
    /// With those of the loops inside it.
    pub blocks: BTreeSet<usize>,
    pub parent: Option<usize>,
}

impl Graph {
    pub fn of(code: &[Decoded]) -> Self {
        let index_of = FxHashMap::from_iter(code.iter().enumerate().map(|(index, it)| (it.address, index)));
        let targets = |instruction: &Decoded| -> Vec<usize> {
            let addresses = match &instruction.flow {
                Flow::Jump(address) => std::slice::from_ref(address),
                Flow::Branch(addresses) => addresses,
                _ => &[],
            };
            addresses.iter().filter_map(|address| index_of.get(address).copied()).collect()
        };
        let (mut entries, mut starts) = (BTreeSet::new(), BTreeSet::from([code.len()]));
        for (index, instruction) in code.iter().enumerate() {
            entries.extend((index == 0 || instruction.symbol.is_some()).then_some(index));
            match instruction.flow {
                Flow::Next => {}
                Flow::Call(address) => entries.extend(index_of.get(&address)),
                _ => starts.extend(targets(instruction).into_iter().chain([index + 1])),
            }
        }
        starts.extend(&entries);
        let starts = Vec::from_iter(starts);
        let blocks = Vec::from_iter(starts.windows(2).map(|pair| pair[0]..pair[1]));
        let block_at = |index: usize| starts.partition_point(|&start| start < index);
        let roots = Vec::from_iter(entries.iter().map(|&index| block_at(index)));

        let (start, end, mut edges) = (blocks.len(), blocks.len() + 1, DiGraph::<(), (), usize>::default());
        (0..=end).for_each(|_| _ = edges.add_node(()));
        edges.extend_with_edges(roots.iter().map(|&root| (start, root)));
        for (block, span) in blocks.iter().enumerate() {
            let last = &code[span.end - 1];
            let goes_on = !matches!(last.flow, Flow::Jump(_) | Flow::End);
            let next = (goes_on && span.end < code.len() && !entries.contains(&span.end)).then_some(block + 1);
            let successors = BTreeSet::from_iter(targets(last).into_iter().map(block_at).chain(next));
            // A branch with nowhere to go but on is a conditional end.
            let may_end = successors.is_empty() || last.flow == Flow::Branch(Vec::new());
            edges.extend_with_edges(successors.into_iter().chain(may_end.then_some(end)).map(|to| (block, to)));
        }

        let mut search = DfsPostOrder::new(&edges, start.into());
        let mut order = Vec::from_iter(std::iter::from_fn(|| search.next(&edges)).map(NodeIndex::index));
        order.retain(|&block| block < start);
        order.reverse();
        let mut ranks = vec![usize::MAX; blocks.len()];
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        let (dominators, post_dominators) =
            (simple_fast(&edges, start.into()), simple_fast(Reversed(&edges), end.into()));
        let (loops, loop_of) = (Vec::new(), vec![None; blocks.len()]);
        let mut graph = Self { blocks, roots, order, loops, loop_of, edges, dominators, post_dominators, ranks };
        graph.find_loops();
        graph
    }

    /// Finds the natural loops. A cycle that can be entered at several places is none.
    fn find_loops(&mut self) {
        let mut latches = BTreeMap::<usize, Vec<usize>>::new();
        for &block in &self.order {
            let is_back = |&to: &usize| self.ranks[to] <= self.ranks[block] && self.dominates(to, block);
            self.successors(block)
                .filter(is_back)
                .for_each(|to| latches.entry(self.ranks[to]).or_default().push(block));
        }
        for (rank, mut pending) in latches {
            let header = self.order[rank];
            let mut blocks = BTreeSet::from([header]);
            while let Some(block) = pending.pop() {
                if self.ranks[block] != usize::MAX && blocks.insert(block) {
                    pending.extend(self.predecessors(block));
                }
            }
            let parent = self.loop_of[header];
            blocks.iter().for_each(|&block| self.loop_of[block] = Some(self.loops.len()));
            self.loops.push(Loop { header, blocks, parent });
        }
    }

    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(block.into(), Outgoing).map(NodeIndex::index).filter(|&to| to < self.blocks.len())
    }

    /// The blocks from which a loop can be left.
    pub fn exits(&self, index: usize) -> impl Iterator<Item = usize> {
        let blocks = &self.loops[index].blocks;
        blocks.iter().copied().filter(|&block| self.successors(block).any(|to| !blocks.contains(&to)))
    }

    fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(block.into(), Incoming).map(NodeIndex::index).filter(|&to| to < self.blocks.len())
    }

    /// The blocks that every way to this one passes, the nearest first.
    pub fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        let all = self.dominators.strict_dominators(block.into()).into_iter().flatten();
        all.map(NodeIndex::index).filter(|&dominator| dominator < self.blocks.len())
    }

    pub fn dominates(&self, first: usize, second: usize) -> bool {
        let mut near = self.dominators(second).take_while(|&block| self.ranks[block] >= self.ranks[first]);
        first == second || near.any(|block| block == first)
    }

    /// Whether every way on from `first` passes `second`.
    pub fn always_leads(&self, first: usize, second: usize) -> bool {
        self.post_dominators.dominators(first.into()).into_iter().flatten().any(|block| block.index() == second)
    }

    /// Whether either block leads to the other without going round a loop.
    pub fn are_in_sequence(&self, one: usize, other: usize) -> bool {
        let (first, last) = if self.ranks[one] < self.ranks[other] { (one, other) } else { (other, one) };
        let (mut pending, mut seen) = (vec![first], BTreeSet::new());
        while let Some(block) = pending.pop() {
            let is_on_way = |&to: &usize| (self.ranks[block] + 1..=self.ranks[last]).contains(&self.ranks[to]);
            pending.extend(self.successors(block).filter(is_on_way).filter(|&to| seen.insert(to)));
        }
        seen.contains(&last)
    }
}
