//! Chooses the shortest unit of commands that repeats.
//!
//! A unit is a bag of commands and not a sequence, so queues and threads may interleave as they please. Each command
//! that recurs is tried as the *anchor*, which starts every iteration.

use std::cmp::Reverse;

use clscope_model::{QueueId, Run, entry};
use clscope_store::Commands;
use rustc_hash::FxHashMap;

use super::symbol::{Symbol, Symbols};
use crate::path::StepCommand;

/// The commands that are looked at: a few, and then more if those have no loop.
const SAMPLE_SIZES: [usize; 2] = [1 << 16, 1 << 19];
const MAX_ANCHORS_TRIED: usize = 48;
pub const LEAST_ITERATIONS: usize = 3;
/// A command is part of the unit if this share of the iterations have it.
const LEAST_PRESENCE: f64 = 0.8;
/// Queues and threads drift against each other, so a command also is if most iterations have it, and its count is within
/// this share of a multiple of theirs.
const COUNT_TOLERANCE: f64 = 0.02;
/// An iteration can be told by the commands that this share of them have.
const FIRM_PRESENCE: f64 = 0.95;
/// A unit that has this share of the recurring commands is enough. The rest are extras of some iterations.
const AMPLE_COVERAGE: f64 = 0.96;
/// With this share it is enough too, if it has at least as many kinds of command as the rest.
const LEAST_COVERAGE: f64 = 0.85;
/// Sizes are ignored if the loop that goes by them explains less than this share of what the loop without them does.
const LEAST_EXPLAINED_BY_SIZES: f64 = 0.75;
/// A loop of transfers needs this many iterations for each launch in the program. Fewer are a kernel's inputs or outputs.
const LEAST_TRANSFERS_PER_LAUNCH: usize = 32;

type Counts = Vec<(Symbol, u32)>;

pub struct Unit {
    pub(super) process: usize,
    pub(super) symbols: Symbols,
    pub(super) anchor: Anchor<Symbol>,
    /// Each of the unit's commands, and how many of it an iteration has.
    pub(super) commands: Counts,
    /// How many of those are in nearly every iteration.
    pub(super) firm_kinds: usize,
}

/// A command, or only those of it that follow a certain other on their queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Anchor<S> {
    pub symbol: S,
    pub after: Option<S>,
}

impl Anchor<u32> {
    fn matches(&self, item: &Self) -> bool {
        item.symbol == self.symbol && self.after.is_none_or(|_| item == self)
    }
}

struct Sampled {
    call: u64,
    ns: u64,
    process: usize,
    queue: QueueId,
    symbol: Symbol,
}

impl Unit {
    /// `None` if the program has no loop.
    pub fn find(commands: &Commands<'_>, run: &Run) -> Option<Self> {
        let mut symbols = Symbols::new(run);
        for size in SAMPLE_SIZES {
            let mut sample = Vec::new();
            let is_whole = commands.sample(size, |command| {
                let symbol = symbols.of(&StepCommand::of(command, commands));
                let (call, ns, process, queue) = (command.call, command.enqueued_ns, command.process, command.queue);
                sample.push(Sampled { call, ns, process, queue, symbol });
            });
            let mut counts = Vec::<usize>::new();
            sample.iter().for_each(|command| *entry(&mut counts, command.process) += 1);
            let process = (0..counts.len()).min_by_key(|&process| Reverse(counts[process]))?;
            sample.retain(|command| command.process == process);
            sample.sort_by_key(|command| command.call);
            if let Some(Candidate { has_sizes, anchor, commands, firm_kinds, .. }) = Candidate::best(&sample) {
                symbols.has_sizes = has_sizes;
                return Some(Self { process, symbols, anchor, commands, firm_kinds });
            }
            if is_whole {
                break;
            }
        }
        None
    }
}

/// The best unit with sizes, or the best without them.
struct Candidate {
    has_sizes: bool,
    anchor: Anchor<Symbol>,
    commands: Counts,
    firm_kinds: usize,
    /// See [`Sequence::explained_by`].
    explained: usize,
}

impl Candidate {
    /// Sizes that come round in order mark the step. Where they follow the data, they mark only a phase, or chance.
    fn best(sample: &[Sampled]) -> Option<Self> {
        match [true, false].map(|has_sizes| Sequence::of(sample, has_sizes).best_unit()) {
            [Some(with), Some(without)] => {
                let are_sizes_telling = with.explained as f64 >= without.explained as f64 * LEAST_EXPLAINED_BY_SIZES;
                Some(if are_sizes_telling { with } else { without })
            }
            [with, without] => with.or(without),
        }
    }
}

/// A sample, with its symbols numbered.
struct Sequence<'a> {
    sample: &'a [Sampled],
    has_sizes: bool,
    launches: usize,
    symbols: Vec<Symbol>,
    /// Each command's symbol, and that of the one before it on its queue if that is another.
    items: Vec<Anchor<u32>>,
}

/// How well one anchor cuts the sequence.
struct Trial {
    anchor: Anchor<u32>,
    /// Where the anchor first comes.
    first: usize,
    /// The stretches between two anchors.
    iterations: usize,
    /// The iterations from the unit's first launch to its last, and their time.
    steps: usize,
    span_ns: u64,
    commands: Vec<(u32, u32)>,
    firm_kinds: usize,
}

/// How one symbol is spread over the iterations.
#[derive(Clone, Copy, Default)]
struct Spread {
    total: usize,
    iterations: usize,
    /// The latest iteration that had it, and its count there.
    latest: (usize, u32),
    /// The count that most iterations have, if there is one, by Boyer and Moore's vote.
    usual: (u32, usize),
}

impl Spread {
    fn add(&mut self, iteration: usize) {
        if self.latest.0 != iteration {
            self.vote();
            (self.latest, self.iterations) = ((iteration, 0), self.iterations + 1);
        }
        (self.latest.1, self.total) = (self.latest.1 + 1, self.total + 1);
    }

    fn presence(&self, iterations: usize) -> f64 {
        self.iterations as f64 / iterations as f64
    }

    fn is_in_unit(&self, iterations: usize) -> bool {
        let (presence, each) = (self.presence(iterations), self.total as f64 / iterations as f64);
        presence >= LEAST_PRESENCE || presence > 0.55 && (each / each.round() - 1.0).abs() <= COUNT_TOLERANCE
    }

    fn vote(&mut self) {
        self.usual = match (self.usual, std::mem::take(&mut self.latest.1)) {
            (usual, 0) => usual,
            ((_, 0), count) => (count, 1),
            ((usual, lead), count) => (usual, if count == usual { lead + 1 } else { lead - 1 }),
        };
    }
}

impl<'a> Sequence<'a> {
    fn of(sample: &'a [Sampled], has_sizes: bool) -> Self {
        let (mut symbols, mut numbers, mut latest) = (Vec::new(), FxHashMap::default(), Vec::new());
        let item = |command: &Sampled| {
            let symbol = if has_sizes { command.symbol } else { command.symbol.without_size() };
            let symbol = *numbers.entry(symbol).or_insert_with(|| {
                symbols.push(symbol);
                symbols.len() as u32 - 1
            });
            let after: &mut Option<u32> = entry(&mut latest, command.queue);
            Anchor { symbol, after: after.replace(symbol).filter(|&after| after != symbol) }
        };
        let items = sample.iter().map(item).collect();
        let launches = sample.iter().filter(|command| command.symbol.is_kernel()).count();
        Self { sample, has_sizes, launches, symbols, items }
    }

    /// Anchors with the same count cut alike, so one of each count is enough: a plain one, and then the earliest.
    fn anchors(&self) -> Vec<Anchor<u32>> {
        let mut counts = FxHashMap::<Anchor<u32>, (usize, usize)>::default();
        for (position, &item) in self.items.iter().enumerate() {
            for anchor in std::iter::once(Anchor { after: None, ..item }).chain(item.after.map(|_| item)) {
                counts.entry(anchor).or_insert((0, position)).0 += 1;
            }
        }
        let mut ranked = Vec::from_iter(counts.into_iter().filter(|(_, (count, _))| *count >= LEAST_ITERATIONS));
        ranked.sort_by_key(|&(anchor, (count, first))| (Reverse(count), anchor.after.is_some(), first));
        ranked.dedup_by_key(|(_, (count, _))| *count);
        ranked.into_iter().map(|(anchor, _)| anchor).take(MAX_ANCHORS_TRIED).collect()
    }

    /// Of the loops that last at least half as long as the longest, the one with most iterations.
    fn best_unit(&self) -> Option<Candidate> {
        let trials = Vec::from_iter(self.anchors().into_iter().filter_map(|anchor| self.try_anchor(anchor)));
        let longest_ns = trials.iter().map(|trial| trial.span_ns).max()?;
        let lasting = trials.into_iter().filter(|trial| trial.span_ns >= longest_ns / 2);
        let best = lasting.min_by_key(|trial| (Reverse(trial.steps), trial.steps.abs_diff(trial.iterations + 1)))?;
        let symbol = |number: u32| self.symbols[number as usize];
        Some(Candidate {
            has_sizes: self.has_sizes,
            anchor: Anchor { symbol: symbol(best.anchor.symbol), after: best.anchor.after.map(symbol) },
            commands: best.commands.iter().map(|&(number, count)| (symbol(number), count)).collect(),
            firm_kinds: best.firm_kinds,
            explained: self.explained_by(&best),
        })
    }

    /// Where the unit's first and last launches are. Other kernels before and after them may use the same transfers.
    fn launches_of(&self, is_in_unit: impl Fn(usize) -> bool) -> Option<(usize, usize)> {
        let is_launch =
            |item: &Anchor<u32>| self.symbols[item.symbol as usize].is_kernel() && is_in_unit(item.symbol as usize);
        self.items.iter().position(is_launch).zip(self.items.iter().rposition(is_launch))
    }

    /// The commands that come as the unit says, less those that it expects in vain.
    fn explained_by(&self, trial: &Trial) -> usize {
        let mut usual = vec![0; self.symbols.len()];
        trial.commands.iter().for_each(|&(symbol, count)| usual[symbol as usize] = count);
        // The anchor may lie in the middle of a step, so what came before the first one completes the last.
        let (before, after) = self.items.split_at(trial.first);
        let (mut spreads, mut iterations, mut found) = (vec![Spread::default(); usual.len()], 0, 0);
        for item in after.iter().chain(before) {
            iterations += usize::from(trial.anchor.matches(item));
            let spread = &mut spreads[item.symbol as usize];
            spread.add(iterations);
            found += usize::from(spread.latest.1 <= usual[item.symbol as usize]);
        }
        let expected = iterations * usual.iter().sum::<u32>() as usize;
        found.saturating_sub(expected - found)
    }

    fn try_anchor(&self, anchor: Anchor<u32>) -> Option<Trial> {
        let is_anchor = |item: &Anchor<u32>| anchor.matches(item);
        let (first, last) = (self.items.iter().position(is_anchor)?, self.items.iter().rposition(is_anchor)?);
        let (mut spreads, mut iterations) = (vec![Spread::default(); self.symbols.len()], 0);
        for item in &self.items[first..last] {
            iterations += usize::from(is_anchor(item));
            spreads[item.symbol as usize].add(iterations);
        }
        spreads.iter_mut().for_each(Spread::vote);

        // A command that comes only once or twice says nothing about what repeats.
        let is_in_unit = |spread: &Spread| spread.is_in_unit(iterations);
        let recurring =
            spreads.iter().zip(0..).filter(|(spread, _)| is_in_unit(spread) || spread.iterations >= LEAST_ITERATIONS);
        let (unit, extras): (Vec<_>, Vec<_>) = recurring.partition(|(spread, _)| is_in_unit(spread));
        let total = |symbols: &[(&Spread, u32)]| symbols.iter().map(|(spread, _)| spread.total).sum::<usize>() as f64;
        let has_kernel =
            |symbols: &[(&Spread, u32)]| symbols.iter().any(|&(_, symbol)| self.symbols[symbol as usize].is_kernel());
        let coverage = total(&unit) / (total(&unit) + total(&extras));
        let is_covered = coverage >= AMPLE_COVERAGE || coverage >= LEAST_COVERAGE && unit.len() >= extras.len();

        let (from, to) = self.launches_of(|symbol| is_in_unit(&spreads[symbol])).unwrap_or((first, last));
        let steps = 1 + self.items[from..=to].iter().skip(1).filter(|item| is_anchor(item)).count();
        let span_ns = self.sample[to.min(last)].ns.saturating_sub(self.sample[from.max(first)].ns);

        // A run of transfers is the program's loop only if it is long, most of the run, and no kernel recurs around it.
        let all_ns = self.sample.last()?.ns - self.sample[0].ns;
        let is_long = iterations >= self.launches * LEAST_TRANSFERS_PER_LAUNCH;
        let does_work = has_kernel(&unit) || is_long && span_ns >= all_ns / 2 && !has_kernel(&extras);
        (is_covered && does_work && total(&unit) >= (last - first) as f64 / 2.0).then(|| Trial {
            anchor,
            first,
            iterations,
            steps,
            span_ns,
            firm_kinds: unit.iter().filter(|(spread, _)| spread.presence(iterations) >= FIRM_PRESENCE).count(),
            commands: unit.into_iter().map(|(spread, symbol)| (symbol, spread.usual.0)).collect(),
        })
    }
}
