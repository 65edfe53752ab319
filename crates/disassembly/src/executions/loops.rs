//! Which loop of the source each loop of the machine code was made from, and how far it was unrolled.

use rustc_hash::{FxHashMap, FxHashSet};

use super::source::{Scope, Source};
use crate::graph::Graph;
use crate::{Decoded, Place};

/// No compiler unrolls a loop further and keeps it a loop.
const MOST_UNROLLED: u64 = 1024;

#[derive(Clone, PartialEq)]
pub struct Origin {
    pub source_loop: usize,
    /// The loop's first line, and then the calls that it was inlined at.
    pub stack: Vec<Place>,
}

/// For each of the graph's loops, its origin. A built-in function's own loop has none.
pub fn origins(code: &[Decoded], graph: &Graph, source: &Source<'_>) -> Vec<Option<Origin>> {
    let mut origins = Vec::<Option<Origin>>::new();
    for repeated in &graph.loops {
        let leaves = |block| graph.successors(block).any(|to| to == repeated.header || !repeated.blocks.contains(&to));
        let deciding =
            repeated.blocks.iter().filter(|&&block| leaves(block)).map(|&block| &code[graph.blocks[block].end - 1]);
        let origin_of = |instruction: &Decoded| {
            let depth = instruction.stack.iter().position(|place| source.loop_at(place.frame).is_some())?;
            let frame = instruction.stack[depth].frame;
            let source_loop = source.loop_at(frame)?;
            let found = &source.loops[source_loop];
            let stack = [&[Place { frame: found.first, column: 0 }], &instruction.stack[depth + 1..]].concat();
            Some((
                depth == 0 && [found.first.line, found.last_line].contains(&frame.line),
                Origin { source_loop, stack },
            ))
        };
        let outer = Vec::from_iter(std::iter::successors(repeated.parent, |&outer| graph.loops[outer].parent));
        let is_new = |(_, origin): &(bool, Origin)| outer.iter().all(|&outer| origins[outer].as_ref() != Some(origin));
        let lines =
            repeated.blocks.iter().flat_map(|&block| &code[graph.blocks[block].clone()]).filter_map(Decoded::frame);
        let has_body = FxHashSet::from_iter(lines).len() > 1;
        // An unrolled inner loop's `break` can leave it too, so the outermost is taken, and a condition before any other line.
        let best = deciding.filter_map(origin_of).filter(is_new).filter(|&(is_condition, _)| is_condition || has_body);
        let best = best.min_by_key(|(is_condition, origin)| (!is_condition, origin.stack.len(), origin.source_loop));
        origins.push(best.map(|(_, origin)| origin));
    }
    origins
}

/// How many trips of the source's loop are one of the machine code's.
///
/// Every register that the loop steps by a constant steps by a multiple of that number. Of the numbers that this allows,
/// it is the greatest for which most of the body has that many copies.
pub fn unrolling(
    code: &[Decoded],
    graph: &Graph,
    origins: &[Option<Origin>],
    index: usize,
    source: &Source<'_>,
    scope: Scope,
) -> u64 {
    let instructions = |block: &usize| &code[graph.blocks[*block].clone()];
    let all = || graph.loops[index].blocks.iter().flat_map(instructions);
    let own = || {
        graph.loops[index].blocks.iter().filter(|&&block| graph.loop_of[block] == Some(index)).flat_map(instructions)
    };

    let mut writes = FxHashMap::<_, usize>::default();
    all().for_each(|instruction| *writes.entry(&instruction.destination).or_default() += 1);
    let steps = own().filter(|it| writes[&it.destination] == 1).filter_map(|it| it.increment);
    // A loop whose step is not constant is unrolled by a power of two, and leaves the remainder to another.
    let has_remainder = origins.iter().filter(|&origin| *origin == origins[index]).count() > 1;
    let Some(step) = steps.reduce(greatest_common_divisor).or(has_remainder.then_some(MOST_UNROLLED)) else { return 1 };

    let mut alike = FxHashMap::<_, u64>::default();
    own().for_each(|it| *alike.entry((&it.stack, &it.opcode)).or_default() += 1);
    // What is left over of an inner loop that was kept says nothing about this one.
    let inner = graph.loops.iter().zip(origins).filter(|(inner, _)| inner.parent == Some(index));
    let kept = FxHashSet::from_iter(inner.filter_map(|(_, origin)| Some(origin.as_ref()?.source_loop)));
    let is_left_over = |place: &Place| source.loops_around(place.frame).any(|it| kept.contains(&it));
    let copies = alike.into_iter().filter(|((stack, _), _)| !stack.iter().any(is_left_over));
    let copies =
        copies.filter_map(|((stack, _), count)| Some((count, count as f64 / source.share(stack, scope)?.copies)));
    let copies = Vec::from_iter(copies);
    let total: u64 = copies.iter().map(|&(count, _)| count).sum();
    let is_borne_out = |factor: &u64| {
        let enough = copies.iter().filter(|&&(_, copies)| copies >= 0.75 * *factor as f64);
        enough.map(|&(count, _)| count).sum::<u64>() * 2 > total
    };
    (2..=step.min(MOST_UNROLLED)).rev().filter(|factor| step.is_multiple_of(*factor)).find(is_borne_out).unwrap_or(1)
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
