//! Estimates how often each basic block runs, from the exact counts of the source's lines.
//!
//! An instruction's own line will not do: compilers hoist code out of loops, unroll them, and run both arms of a short
//! `if`. So a loop's trips come from the source's loop, a block that always follows another runs as often as that, and
//! only a conditional block goes by its lines.

mod loops;
mod source;

use clscope_model::profile::{Frame, Trips};
pub use loops::{Origin, origins};
use rustc_hash::FxHashMap;
use source::Scope;
pub use source::Source;

use crate::Decoded;
use crate::graph::Graph;

/// Two chances that differ by less than this are the same.
const ALIKE: f64 = 0.999;

pub struct Estimate {
    /// By block: how often work-items run it, where the counts tell.
    pub executions: Vec<Option<f64>>,
    /// By loop.
    pub unrolled: Vec<Option<u64>>,
}

/// A loop's body, or what lies outside a function's loops.
#[derive(Clone, Copy)]
struct Level {
    scope: Scope,
    /// How often its first block runs.
    runs: f64,
}

struct Estimator<'a> {
    code: &'a [Decoded],
    graph: &'a Graph,
    source: &'a Source<'a>,
    origins: &'a [Option<Origin>],
    unrolled: Vec<Option<u64>>,
    /// The loops in each loop, and those in none.
    children: FxHashMap<Option<usize>, Vec<usize>>,
    /// By block: its level, and the chance that it runs when that does.
    levels: Vec<Option<Level>>,
    chances: Vec<Option<f64>>,
}

pub fn estimate(
    code: &[Decoded],
    graph: &Graph,
    source: &Source<'_>,
    origins: &[Option<Origin>],
    work_items: u64,
) -> Estimate {
    let unrolling = |(index, origin): (usize, &Option<Origin>)| {
        Some(loops::unrolling(code, graph, origins, index, source, source.loop_scope(origin.as_ref()?.source_loop)?))
    };
    let (unrolled, mut children) =
        (origins.iter().enumerate().map(unrolling).collect(), FxHashMap::<_, Vec<_>>::default());
    graph.loops.iter().enumerate().for_each(|(index, it)| children.entry(it.parent).or_default().push(index));
    let (levels, chances) = (vec![None; graph.blocks.len()], vec![None; graph.blocks.len()]);
    let mut estimator = Estimator { code, graph, source, origins, unrolled, children, levels, chances };
    for &block in &graph.order {
        let entered = graph.loop_of[block].filter(|&index| graph.loops[index].header == block);
        let within = entered.map_or(graph.loop_of[block], |index| graph.loops[index].parent);
        let above = graph.dominators(block).find(|&dominator| graph.loop_of[dominator] == within);
        let outer = above.map_or_else(|| estimator.function_level(block, work_items), |above| estimator.levels[above]);
        (estimator.levels[block], estimator.chances[block]) = match (entered, above) {
            (Some(index), _) => (outer.and_then(|outer| estimator.loop_level(index, outer)), Some(1.0)),
            (None, Some(above)) => (outer, outer.and_then(|level| estimator.chance(block, above, level))),
            (None, None) => (outer, Some(1.0)),
        };
    }
    let runs = |(level, chance): (&Option<Level>, &Option<f64>)| match (*level)?.runs {
        0.0 => Some(0.0),
        runs => Some(runs * (*chance)?),
    };
    Estimate {
        executions: estimator.levels.iter().zip(&estimator.chances).map(runs).collect(),
        unrolled: estimator.unrolled,
    }
}

fn outermost_first(instruction: &Decoded) -> impl Iterator<Item = Frame> {
    instruction.stack.iter().rev().map(|place| place.frame)
}

fn is_steady(trips: &Trips) -> bool {
    trips.mean_trips == Some(trips.max_trips as f64)
}

/// The trips that are left over when a loop's are taken `factor` at a time.
fn left_over(trips: &Trips, of: f64, factor: u64) -> f64 {
    if is_steady(trips) || trips.max_trips < factor { of % factor as f64 } else { of.min((factor - 1) as f64 / 2.0) }
}

impl Estimator<'_> {
    fn instructions(&self, block: usize) -> &[Decoded] {
        &self.code[self.graph.blocks[block].clone()]
    }

    fn function_level(&self, root: usize, work_items: u64) -> Option<Level> {
        let scope = match root == self.graph.roots[0] {
            true => Scope { source_loop: None, function: self.source.kernel, total: work_items },
            false => {
                let frame = self.instructions(root).iter().find_map(|instruction| instruction.stack.last())?.frame;
                let function = self.source.function_at(frame).filter(|&own| Some(own) != self.source.kernel)?;
                self.source.function_scope(function)
            }
        };
        Some(Level { scope, runs: scope.total as f64 })
    }

    fn loop_level(&self, index: usize, outer: Level) -> Option<Level> {
        if outer.runs == 0.0 {
            return Some(outer);
        }
        let (origin, factor) = (self.origins[index].as_ref()?, self.unrolled[index]?);
        let (scope, trips) =
            (self.source.loop_scope(origin.source_loop)?, self.source.loops[origin.source_loop].trips?);
        let copies = self.children[&self.graph.loops[index].parent].iter().copied();
        let copies = Vec::from_iter(copies.filter(|&other| self.origins[other] == self.origins[index]));

        // Another copy that is unrolled further leaves this one only the remainder.
        let mean = trips.mean_trips.unwrap_or(0.0);
        let coarser = copies.iter().filter_map(|&other| self.unrolled[other]).filter(|&other| other > factor).min();
        let own = coarser.map_or(mean, |coarser| left_over(trips, mean, coarser));
        // Copies of the body that each keep the loop's test leave nothing over.
        let keeps_tests = self.graph.exits(index).count() as u64 >= factor && coarser.is_none();
        let rounds = (own - if keeps_tests { 0.0 } else { left_over(trips, own, factor) }) / factor as f64;

        // Of copies that exclude one another, the one runs whose lines did.
        let header = |index: usize| self.graph.loops[index].header;
        let is_rival = |&other: &usize| {
            other == index
                || self.unrolled[other] == Some(factor) && !self.graph.are_in_sequence(header(index), header(other))
        };
        let scores = Vec::from_iter(copies.into_iter().filter(is_rival).map(|other| self.plausibility(other, scope)));
        let best = scores.iter().copied().max().filter(|&best| best == self.plausibility(index, scope));
        let chosen = best.map_or(0.0, |best| 1.0 / scores.iter().filter(|&&score| score == best).count() as f64);

        Some(Level {
            scope,
            runs: outer.runs * self.source.share(&origin.stack, outer.scope)?.chance * rounds * chosen,
        })
    }

    /// The lines of a loop that ran, less those that never did.
    fn plausibility(&self, index: usize, scope: Scope) -> i64 {
        let instructions = self.graph.loops[index].blocks.iter().flat_map(|&block| self.instructions(block));
        let has_run =
            instructions.filter_map(|it| Some((it.frame()?, self.source.share(&it.stack, scope)?.chance > 0.0)));
        FxHashMap::from_iter(has_run).into_values().map(|has_run| if has_run { 1 } else { -1 }).sum()
    }

    /// `above` is the block's nearest dominator on its level.
    fn chance(&self, block: usize, above: usize, level: Level) -> Option<f64> {
        if self.graph.always_leads(above, block) || self.chances[above] == Some(0.0) {
            return self.chances[above];
        }
        let known = self.graph.dominators(block).filter(|&it| self.graph.loop_of[it] == self.graph.loop_of[block]);
        let ceiling = known.filter_map(|dominator| self.chances[dominator]).next().unwrap_or(1.0);
        if let Some(chance) = self.chance_as_remainder(block) {
            return Some(ceiling * chance);
        }

        // Code from before the branch may have sunk into the block that needs it, so it has no say.
        let deciding = self.instructions(above).last()?;
        let is_later =
            |it: &Decoded| outermost_first(it).gt(outermost_first(deciding)) && it.frame() != deciding.frame();
        let chance_of = |it: &Decoded| Some(self.source.share(&it.stack, level.scope)?.chance.min(ceiling));
        let placed = Vec::from_iter(self.instructions(block).iter().filter_map(|it| Some((it, chance_of(it)?))));
        let is_sunk = |&(it, chance): &(&Decoded, f64)| !is_later(it) && chance >= ceiling * ALIKE;
        let others = Vec::from_iter(placed.iter().filter(|(it, _)| it.frame() != deciding.frame()));
        if others.len() * 4 < placed.len() || others.is_empty() {
            // The branch lies inside one line, where only an `if` and a loop have counts.
            let line = deciding.frame()?;
            return Some(self.chances[above]? * self.source.taken_share(line).or(self.source.entered_share(line))?);
        }
        // The block's own short arms may run in any case, and a little of what follows it may have been copied in.
        let mut votes = Vec::from_iter(others.into_iter().filter(|it| !is_sunk(it)).map(|&(_, chance)| chance));
        votes.sort_by(|a, b| b.total_cmp(a));
        Some(votes.get(votes.len() / 4).copied().filter(|_| votes.len() * 4 >= placed.len()).unwrap_or(ceiling))
    }

    /// If the block is a straight copy of an unrolled loop's body, for the trips that are left over: its chance.
    fn chance_as_remainder(&self, block: usize) -> Option<f64> {
        let stacks =
            Vec::from_iter(self.instructions(block).iter().map(|it| &it.stack).filter(|stack| !stack.is_empty()));
        let loops = self.children.get(&self.graph.loop_of[block])?;
        let is_copy_of = |origin: &Origin| {
            let is_inside =
                |place: &crate::Place| self.source.loops_around(place.frame).any(|it| it == origin.source_loop);
            !stacks.is_empty()
                && stacks.iter().filter(|stack| stack.iter().any(is_inside)).count() * 5 >= stacks.len() * 4
        };
        let copies =
            Vec::from_iter(loops.iter().filter(|&&index| self.origins[index].as_ref().is_some_and(is_copy_of)));
        let &&coarsest = copies.iter().max_by_key(|&&&index| self.unrolled[index])?;
        let factor = self.unrolled[coarsest].filter(|&factor| factor > 1)?;
        let trips = self.source.loops[self.origins[coarsest].as_ref()?.source_loop].trips?;
        let guarded = Vec::from_iter(
            copies.iter().filter(|&&&index| self.graph.dominates(block, self.graph.loops[index].header)),
        );
        if !guarded.is_empty() {
            return guarded.iter().all(|&&&index| self.unrolled[index] > Some(trips.max_trips)).then_some(0.0);
        }
        // Such copies hold 1, 2, 4 or more trips, and each runs if the remainder has that bit.
        let loop_size: usize =
            self.graph.loops[coarsest].blocks.iter().map(|&block| self.instructions(block).len()).sum();
        let held =
            (self.instructions(block).len() as f64 * factor as f64 / loop_size as f64).log2().round().max(0.0).exp2();
        let left = left_over(trips, trips.mean_trips.unwrap_or(0.0), factor);
        Some(match () {
            () if left == 0.0 || held > trips.max_trips as f64 => 0.0,
            () if held > 1.0 && is_steady(trips) => f64::from(left % (2.0 * held) >= held),
            () => 0.5,
        })
    }
}
