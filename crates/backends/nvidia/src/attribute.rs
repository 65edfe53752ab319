//! Turns samples into lines' costs.
//!
//! A plain share of the samples would be wrong: they count waiting warps, and young warps wait longest. A cycle is
//! charged instead to the instruction that was issued in it or, if none was, to one that a warp was stuck on:
//!
//! ```text
//! share = (1 - idle) * share of the instructions that ran + idle * share of samples in which nothing was issued
//! ```
//!
//! The instructions are counted where that is possible. A sample sees one warp, so the fewer there are, the more often it
//! sees one issue: the end of a brief kernel can get many times its due.

use std::collections::{BTreeMap, BTreeSet};

use clscope_model::profile::{self, Fault, Frame, Hardware, KernelLines, Place, SourceFile, Stall, Table};
use clscope_replay::Marked;
use serde::{Deserialize, Serialize};

use crate::machine_lines::MachineLines;
use crate::ptx::{Function, Instruction, Loads, Module, Scoreboard};
use crate::stalls::{self, ISSUED, LONG_WAIT, NOT_ISSUED, SHORT_WAIT, TOO_MANY_ACCESSES};

/// A stall or a load with a smaller part in a line's cost is not listed.
const WORTH_LISTING: f64 = 0.02;

/// What was seen at one address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct At<T> {
    pub function: String,
    pub offset: u64,
    pub seen: T,
}

/// Sample counts, by stall reason.
pub type Samples = BTreeMap<String, u64>;

/// An instruction's counts for one launch.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub instructions: u64,
    pub lanes: u64,
    pub sectors: u64,
    pub ideal_sectors: u64,
}

impl Counts {
    fn active_lanes(self) -> Option<f64> {
        (self.instructions > 0).then(|| self.lanes as f64 / self.instructions as f64)
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.lanes += other.lanes;
        self.sectors += other.sectors;
        self.ideal_sectors += other.ideal_sectors;
    }
}

#[derive(Clone, Default)]
pub(crate) struct Cost<'a> {
    /// Shares of the kernel, by reason.
    shares: BTreeMap<&'a str, f64>,
    pub samples: u64,
    counts: Counts,
    /// The shares that were spent waiting for each line's loads.
    waits: BTreeMap<Frame, f64>,
}

impl<'a> Cost<'a> {
    pub fn share(&self) -> f64 {
        self.shares.values().sum()
    }

    fn add(&mut self, other: &Self) {
        other.shares.iter().for_each(|(reason, share)| *self.shares.entry(reason).or_default() += share);
        other.waits.iter().for_each(|(load, share)| *self.waits.entry(*load).or_default() += share);
        self.samples += other.samples;
        self.counts += other.counts;
    }
}

pub struct Attribution<'a> {
    pub module: &'a Module<'a>,
    pub machine: &'a MachineLines,
    pub files: &'a [SourceFile],
    /// The index in `files` of each of the module's file numbers.
    pub file_numbers: BTreeMap<u32, usize>,
}

impl<'a> Attribution<'a> {
    /// For PTX that was built from the `marked` texts.
    pub(crate) fn new(module: &'a Module<'a>, machine: &'a MachineLines, marked: &'a Marked) -> Self {
        let numbered = module.files.iter().filter_map(|(&number, path)| Some((number, marked.file_named(path)?)));
        Self { module, machine, files: &marked.files, file_numbers: numbered.collect() }
    }

    /// Fills in the lines of `kernel`, which has its name, time and cycles already. `counts` is empty if there are
    /// none.
    pub fn fill(&self, samples: &[At<Samples>], counts: &[At<Counts>], kernel: &mut KernelLines) {
        let Some(entry) = self.module.kernel(&kernel.name) else { return };
        let functions = self.module.reachable(entry);
        let mut costs: Vec<_> =
            functions.iter().map(|function| vec![Cost::default(); function.instructions.len()]).collect();
        let mut table = Table::new(self.files);

        for (at, cost) in self.weigh(samples, counts) {
            kernel.samples += cost.samples;
            match self.find(&functions, &at) {
                Some((function, instruction)) => costs[function][instruction].add(&cost),
                None => table.add(&[], &at.function, cost.share(), cost.samples),
            }
        }

        let mut lines = BTreeMap::<Frame, Cost<'_>>::new();
        for (function, costs) in functions.iter().zip(&mut costs) {
            self.blame_loads(function, costs);
            let callers = self.callers(function, &functions);
            for (instruction, cost) in function
                .instructions
                .iter()
                .zip(&*costs)
                .filter(|(_, cost)| cost.samples + cost.counts.instructions > 0)
            {
                let stack: Vec<_> = self.frames(instruction).chain(callers.iter().copied()).collect();
                table.add(&stack, function.name, cost.share(), cost.samples);
                stack.first().into_iter().for_each(|&frame| lines.entry(frame).or_default().add(cost));
            }
            kernel.instructions.extend(self.listing(function, costs));
        }
        for load in lines.values().flat_map(|cost| cost.waits.keys().copied()).collect::<Vec<_>>() {
            table.add(&[load], "", 0.0, 0);
            lines.entry(load).or_default();
        }
        // Fewer than a warp's, if groups are small. It takes the sums, since CUPTI gives each count a record of its own.
        let most_lanes = costs.iter().flatten().filter_map(|cost| cost.counts.active_lanes()).fold(0.0, f64::max);
        for (frame, position) in table.fill(kernel) {
            let Some(cost) = lines.get(&frame) else { continue };
            let hardware = self.hardware(frame, cost, &lines, !counts.is_empty());
            let unneeded = |needed: f64, spent: f64| (1.0 - needed / spent).max(0.0);
            let Counts { instructions, lanes, sectors, ideal_sectors } = cost.counts;
            let accessing = hardware.load_wait_share + cost.shares.get(TOO_MANY_ACCESSES).unwrap_or(&0.0);
            kernel.add_avoidable(
                Fault::Uncoalesced,
                position,
                accessing * unneeded(ideal_sectors as f64, sectors as f64),
            );
            let executing = cost.shares.get(ISSUED).unwrap_or(&0.0);
            kernel.add_avoidable(
                Fault::Divergence,
                position,
                executing * unneeded(lanes as f64, instructions as f64 * most_lanes),
            );
            kernel.lines[position].hardware = Some(hardware);
        }
    }

    /// The cost of each address, by the formula at the top of this file.
    pub(crate) fn weigh<'s>(&self, samples: &'s [At<Samples>], counts: &'s [At<Counts>]) -> Vec<(At<()>, Cost<'s>)> {
        let mut places = BTreeMap::<(&str, u64), Cost<'s>>::new();
        // Other kernels put the inputs back.
        for at in samples.iter().filter(|at| self.machine.has(&at.function)) {
            let cost = places.entry((&at.function, at.offset)).or_default();
            for (reason, &count) in at.seen.iter().filter(|&(_, &count)| count > 0) {
                let stall = reason.strip_suffix(NOT_ISSUED);
                cost.samples += if stall.is_none() { count } else { 0 };
                if let Some(reason) = stall.or((reason == ISSUED).then_some(ISSUED)) {
                    *cost.shares.entry(reason).or_default() += count as f64;
                }
            }
        }
        for at in counts
            .iter()
            .filter(|at| at.seen.instructions + at.seen.lanes + at.seen.ideal_sectors + at.seen.sectors > 0)
        {
            places.entry((&at.function, at.offset)).or_default().counts += at.seen;
        }

        let has_counts = places.values().any(|cost| cost.counts.instructions > 0);
        let mut issues = Vec::new();
        for cost in places.values_mut() {
            let sampled = cost.shares.remove(ISSUED).unwrap_or(0.0);
            issues.push(if has_counts { cost.counts.instructions as f64 } else { sampled });
        }
        let all = places.values().map(|cost| cost.samples).sum::<u64>().max(1) as f64;
        let (idle, all_issues) = (places.values().map(Cost::share).sum::<f64>() / all, issues.iter().sum::<f64>());
        let weighed = |(((function, offset), mut cost), issued): (((&str, u64), Cost<'s>), f64)| {
            cost.shares.values_mut().for_each(|share| *share /= all);
            cost.shares.extend((issued > 0.0).then(|| (ISSUED, (1.0 - idle).max(0.0) * issued / all_issues)));
            (At { function: function.to_owned(), offset, seen: () }, cost)
        };
        places.into_iter().zip(issues).map(weighed).collect()
    }

    /// The function and the instruction that an address belongs to. The code that sets up a function belongs to its
    /// first.
    pub(crate) fn find<T>(&self, functions: &[&Function<'_>], at: &At<T>) -> Option<(usize, usize)> {
        let line = self.machine.line(&at.function, at.offset)?;
        let function = functions.iter().position(|function| function.holds(line))?;
        let instructions = &functions[function].instructions;
        let after = instructions.partition_point(|instruction| instruction.line <= line);
        (!instructions.is_empty()).then(|| (function, after.saturating_sub(1)))
    }

    /// An instruction's places. Those in the compiler's own headers are left out, so a built-in function's cost is its
    /// caller's.
    pub(crate) fn places(&self, instruction: &Instruction<'_>) -> impl Iterator<Item = clscope_disassembly::Place> {
        self.module.stack(instruction).filter_map(|place| {
            let frame = Frame { file: *self.file_numbers.get(&place.file)?, line: place.line };
            Some(clscope_disassembly::Place { frame, column: place.column })
        })
    }

    fn frames(&self, instruction: &Instruction<'_>) -> impl Iterator<Item = Frame> {
        self.places(instruction).map(|place| place.frame)
    }

    /// The stack above a function that was not inlined, as far as there is only one way to it.
    pub(crate) fn callers(&self, function: &Function<'_>, functions: &[&Function<'_>]) -> Vec<Frame> {
        let (mut stack, mut callee) = (Vec::new(), function.name);
        for _ in 0..functions.len() {
            let all = functions.iter().flat_map(|caller| caller.instructions.iter().map(|call| (caller.name, call)));
            let calls = all.filter(|(_, call)| self.module.callee(call).is_some_and(|called| called.name == callee));
            let ways: BTreeSet<_> =
                calls.map(|(caller, call)| (caller, self.frames(call).collect::<Vec<_>>())).collect();
            let Some((caller, frames)) = ways.first().filter(|_| ways.len() == 1) else { break };
            stack.extend(frames);
            callee = caller;
        }
        stack
    }

    /// Charges waits to the loads that caused them. A wait for several loads is divided by the memory that each moves.
    /// Failing that it is the last one's, since they return in order.
    fn blame_loads(&self, function: &Function<'_>, costs: &mut [Cost<'_>]) {
        let loads = Loads::of(function);
        for waiter in 0..costs.len() {
            for (reason, scoreboard) in [(LONG_WAIT, Scoreboard::Long), (SHORT_WAIT, Scoreboard::Short)] {
                let Some(&share) = costs[waiter].shares.get(reason) else { continue };
                let awaited =
                    loads.awaited_by(waiter, scoreboard, |instruction| self.machine.has_code(instruction.line));
                let sectors: u64 = awaited.iter().map(|&load| costs[load].counts.sectors).sum();
                let last = awaited.iter().rfind(|&&load| load < waiter).or(awaited.last());
                for load in &awaited {
                    let part = match sectors {
                        0 => f64::from(Some(load) == last),
                        _ => costs[*load].counts.sectors as f64 / sectors as f64,
                    };
                    if let Some(frame) = self.frames(&function.instructions[*load]).next() {
                        *costs[waiter].waits.entry(frame).or_default() += share * part;
                    }
                }
            }
        }
    }

    fn hardware(&self, frame: Frame, cost: &Cost<'_>, lines: &BTreeMap<Frame, Cost<'_>>, has_counts: bool) -> Hardware {
        let stall = |(reason, share): (&str, f64)| Stall {
            reason: reason.to_owned(),
            meaning: stalls::meaning(reason).to_owned(),
            share,
        };
        let place = |(load, _): (Frame, f64)| Place { file: self.files[load.file].name.clone(), line: load.line };
        let counts = Some(cost.counts).filter(|_| has_counts);
        Hardware {
            stalls: main_parts(&cost.shares, cost.share()).map(stall).collect(),
            load_wait_share: lines
                .values()
                .filter_map(|line| line.waits.get(&frame))
                .fold(0.0, |sum, share| sum + share),
            waits_for: main_parts(&cost.waits, cost.share()).map(place).collect(),
            instructions: counts.map(|counts| counts.instructions),
            active_lanes: counts.and_then(Counts::active_lanes),
            sectors: counts.map(|counts| counts.sectors),
            ideal_sectors: counts.map(|counts| counts.ideal_sectors),
        }
    }

    /// A function's straight runs of instructions that cost anything.
    fn listing(&self, function: &Function<'_>, costs: &[Cost<'_>]) -> Vec<profile::Instruction> {
        let (all, mut symbol) =
            (Vec::from_iter(function.instructions.iter().zip(costs)), Some(function.name.to_owned()));
        let blocks = all
            .chunk_by(|a, b| a.0.block == b.0.block)
            .filter(|block| block.iter().any(|(_, cost)| cost.samples > 0 || cost.share() > 0.0));
        let listed = |&(instruction, cost): &(&Instruction<'_>, &Cost<'_>)| {
            let (file, line) =
                self.frames(instruction).next().map(|frame| (self.files[frame.file].name.clone(), frame.line)).unzip();
            profile::Instruction {
                symbol: symbol.take(),
                address: instruction.line as u64 + 1,
                text: instruction.text.split_whitespace().collect::<Vec<_>>().join(" "),
                file,
                line,
                samples: cost.samples,
                share: Some(cost.share()),
                ..profile::Instruction::default()
            }
        };
        blocks.flatten().map(listed).collect()
    }
}

/// Each part as a share of `whole`, the greatest first.
fn main_parts<K: Copy>(parts: &BTreeMap<K, f64>, whole: f64) -> impl Iterator<Item = (K, f64)> {
    let mut parts: Vec<_> =
        parts.iter().map(|(&key, part)| (key, part / whole)).filter(|&(_, share)| share >= WORTH_LISTING).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts.into_iter()
}
