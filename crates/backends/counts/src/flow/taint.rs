//! Follows the values that switches change, for up to 32 switches at once, to see whether a run would still be safe.
//!
//! Variables are followed step by step. Memory is not, since other work-items run meanwhile: a store anywhere taints the
//! loads everywhere. An `if` that went only one way in the real run can be *pinned* to that way, which ends the taint.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use clscope_model::profile::Frame;
use rustc_hash::FxHashMap;

use super::{Body, Cell, Cells, Choice, Element, Flow, Inputs, Jump, Location, Source, Step};
use crate::plan::{Plan, SiteId};

/// A set of switches, a bit each.
pub type Mask = u32;

/// The most steps that are followed, and how deep. Real kernels need a hundredth of that.
const FUEL: usize = 50_000_000;
const MOST_DEPTH: usize = 1500;

/// Why a run with a switch off might go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Address(Frame),
    /// An access might be made by a work-item that did not make it before.
    GuardedAccess(Frame),
    Loop(Frame),
    Barrier(Frame),
    Divisor(Frame),
    Untraceable(Frame),
    TooIntricate,
}

#[derive(Clone, Copy, Debug)]
pub struct Pin {
    /// The switches under which the condition must be held.
    pub switches: Mask,
    pub way: bool,
}

#[derive(Default)]
pub struct Findings {
    /// The first hazard of each switch that has one, by its bit's number.
    pub hazards: BTreeMap<u32, Hazard>,
    pub pins: BTreeMap<SiteId, Pin>,
    /// The switches that reach any condition.
    pub deciding: Mask,
    /// The switches that skip a barrier.
    pub skipping_barriers: Mask,
}

pub struct Question<'a> {
    pub plan: &'a Plan,
    /// The plan's cells, with those united that are one buffer in this dispatch.
    pub cells: &'a Cells,
    /// How often each region ran, if conditions may be pinned.
    pub counts: Option<&'a [u64]>,
    /// The switch of each part, or none.
    pub switches: &'a [Mask],
    /// Whether a division by zero traps, as on a CPU.
    pub traps: bool,
    /// Memory that is tainted from the start.
    pub seeds: &'a [(Cell, Mask)],
}

/// The taint of each variable, by its cell.
type Variables = Vec<Mask>;

/// The jumps to one target that have been passed.
#[derive(Default)]
struct Jumped {
    /// The switches that change whether one is taken.
    switches: Mask,
    variables: Variables,
}

struct Walk<'a> {
    question: &'a Question<'a>,
    flow: &'a Flow,
    findings: Findings,
    variables: Variables,
    /// By set of cells and member. `None` is a store that may hit any member.
    memory: FxHashMap<(Cell, Option<u32>), Mask>,
    /// All that each set holds.
    whole_memory: Vec<Mask>,
    has_memory_changed: bool,
    /// The switches that change whether the enclosing statements run.
    control: Mask,
    /// The switches that skip the current step, which therefore cannot harm them.
    skipped: Mask,
    breaks: Jumped,
    continues: Jumped,
    far_jumps: Mask,
    /// Whether a jump may lead into the middle of the current steps.
    is_unordered: bool,
    /// The elements that the real run is sure to have reached on the way here.
    reached: Vec<Element>,
    callers: Vec<&'a Body>,
    depth: usize,
    fuel: usize,
}

/// Adds one set of taints to another, which may be empty. Returns whether that changed it.
fn join(all: &mut Variables, more: &[Mask]) -> bool {
    all.resize(all.len().max(more.len()), 0);
    all.iter_mut().zip(more).fold(false, |changed, (all, more)| changed | (replace(all, *all | more) != *all))
}

pub fn follow(question: &Question<'_>) -> Findings {
    let (flow, cells) = (&question.plan.flow, question.cells.len());
    let mut walk = Walk {
        question,
        flow,
        findings: Findings::default(),
        variables: vec![0; cells],
        memory: FxHashMap::default(),
        whole_memory: vec![0; cells],
        has_memory_changed: true,
        control: 0,
        skipped: 0,
        breaks: Jumped::default(),
        continues: Jumped::default(),
        far_jumps: 0,
        is_unordered: false,
        reached: Vec::new(),
        callers: Vec::new(),
        depth: 0,
        fuel: FUEL,
    };
    question.seeds.iter().for_each(|&(cell, mask)| walk.store(cell.into(), false, mask));
    while take(&mut walk.has_memory_changed) {
        flow.bodies[&question.plan.functions[0].name].iter().for_each(|kernel| _ = walk.function(kernel, &[]));
    }
    if let Some(hazard) = flow.untraceable.map(Hazard::Untraceable).or((walk.fuel == 0).then_some(Hazard::TooIntricate))
    {
        walk.refuse(hazard, Mask::MAX);
        walk.findings.deciding = Mask::MAX;
    }
    walk.findings
}

impl<'a> Walk<'a> {
    fn refuse(&mut self, hazard: Hazard, switches: Mask) {
        let mut switches = switches & !self.skipped;
        while switches != 0 {
            self.findings.hazards.entry(switches.trailing_zeros()).or_insert(hazard);
            switches &= switches - 1;
        }
    }

    /// The switches that change whether the current step runs.
    fn path(&self) -> Mask {
        self.control | self.breaks.switches | self.continues.switches | self.far_jumps
    }

    fn spend(&mut self, fuel: usize) {
        self.fuel = self.fuel.saturating_sub(fuel);
    }

    fn snapshot(&mut self) -> Variables {
        self.spend(self.variables.len() / 16);
        self.variables.clone()
    }

    fn load(&self, Location { cell, member }: Location) -> Mask {
        let (set, traits) = (self.question.cells.find(cell), self.question.cells.traits(cell));
        let of_member = |member| self.memory.get(&(set, member)).copied().unwrap_or(0);
        // Without its barrier, a load may come before the store that it waited for.
        let racing = if traits.is_shared && traits.is_written { self.findings.skipping_barriers } else { 0 };
        match member.filter(|_| !traits.is_punned) {
            _ if !traits.is_memory => self.variables[cell.index()],
            Some(_) => of_member(member) | of_member(None) | racing,
            None => self.whole_memory[set.index()] | racing,
        }
    }

    fn store(&mut self, Location { cell, member }: Location, replaces: bool, taint: Mask) {
        if !self.question.cells.traits(cell).is_memory {
            let variable = &mut self.variables[cell.index()];
            *variable = if replaces && !self.is_unordered { taint } else { *variable | taint };
            return;
        }
        let set = self.question.cells.find(cell);
        let held = self.memory.entry((set, member)).or_default();
        self.has_memory_changed |= replace(held, *held | taint) != *held;
        self.whole_memory[set.index()] |= taint;
    }

    fn taint(&mut self, inputs: &Inputs) -> Mask {
        self.spend(inputs.len());
        self.flow.sources[inputs.clone()].iter().fold(0, |all, source| match *source {
            Source::Read(location) => all | self.load(location),
            Source::Part(part) => all | self.question.switches[part],
        })
    }

    fn decision(&mut self, inputs: &Inputs) -> Mask {
        let taint = self.taint(inputs);
        self.findings.deciding |= taint;
        taint
    }

    fn steps(&mut self, steps: &'a [Step]) {
        self.spend(if self.depth == MOST_DEPTH { FUEL } else { steps.len() });
        if self.fuel > 0 {
            self.depth += 1;
            steps.iter().for_each(|step| self.step(step));
            self.depth -= 1;
        }
    }

    /// Follows steps that may not run, as far as these switches decide.
    fn guarded(&mut self, switches: Mask, steps: &'a [Step]) {
        let (outer, reached) = (self.control, self.reached.len());
        self.control |= switches;
        self.steps(steps);
        self.control = outer;
        self.reached.truncate(reached);
    }

    fn step(&mut self, step: &'a Step) {
        match step {
            Step::Store { to, replaces, inputs } => {
                let taint = self.taint(inputs) | self.path();
                self.store(*to, *replaces, taint);
            }
            &Step::Alter(part, cell) => self.store(cell.into(), false, self.question.switches[part]),
            Step::Reach { frame, inputs, element, fixed_in } => {
                let taint = self.taint(inputs);
                self.refuse(Hazard::Address(*frame), taint);
                if fixed_in.is_none_or(|memory| self.question.cells.traits(memory).is_shared) {
                    self.reach(*frame, self.steady(inputs, *element));
                }
            }
            Step::Divide(..) if !self.question.traps => {}
            Step::Divide(frame, inputs) => {
                let taint = self.taint(inputs);
                self.refuse(Hazard::Divisor(*frame), taint);
            }
            &Step::Barrier(frame) => {
                self.refuse(Hazard::Barrier(frame), self.path());
                self.has_memory_changed |= self.skipped & !self.findings.skipping_barriers != 0;
                self.findings.skipping_barriers |= self.skipped;
            }
            Step::Choice(choice) => self.choice(choice),
            Step::Switch(inputs, steps) => {
                let switches = self.decision(inputs) | self.breaks.switches;
                let outer = (take(&mut self.breaks), replace(&mut self.is_unordered, true));
                self.guarded(switches, steps);
                (self.breaks, self.is_unordered) = outer;
            }
            Step::Loop { frame, repeats, body, tail } => self.repetition(repeats.then_some(*frame), body, tail),
            Step::Test(frame, inputs) => {
                let switches = self.decision(inputs);
                self.refuse(Hazard::Loop(*frame), switches);
                join(&mut self.breaks.variables, &self.variables);
            }
            &Step::Jump(jump) => self.jump(jump),
            Step::Call { callee, arguments, result } => {
                let arguments = Vec::from_iter(arguments.iter().map(|inputs| self.taint(inputs)));
                let overloads = self.flow.bodies[callee].iter().filter(|body| body.parameters.len() == arguments.len());
                let taint = overloads.fold(self.path(), |all, body| all | self.function(body, &arguments));
                self.store((*result).into(), true, taint);
            }
            Step::Part(part, steps) => {
                let (outer, switch) = (self.skipped, self.question.switches[*part]);
                self.skipped |= switch;
                self.guarded(switch, steps);
                self.skipped = outer;
            }
        }
    }

    /// The element, unless its address is read from memory, which may have changed in between.
    fn steady(&self, inputs: &Inputs, element: Option<Element>) -> Option<Element> {
        let is_memory =
            |source: &Source| matches!(source, Source::Read(read) if self.question.cells.traits(read.cell).is_memory);
        element.filter(|_| !self.is_unordered && !self.flow.sources[inputs.clone()].iter().any(is_memory))
    }

    /// An access that runs for other work-items than before is safe only if they reached its element anyway.
    fn reach(&mut self, frame: Frame, element: Option<Element>) {
        if self.path() & !self.skipped != 0 {
            self.spend(self.reached.len());
            if element.is_none_or(|element| !self.reached.contains(&element)) {
                self.refuse(Hazard::GuardedAccess(frame), self.path());
            }
        }
        self.reached.extend(element);
    }

    /// The elements that an arm is sure to reach, and whose addresses were settled before the choice.
    fn sure_elements(&self, choice: &Choice, arm: usize) -> Vec<Element> {
        let is_plain = |step: &&Step| matches!(step, Step::Store { .. } | Step::Alter(..) | Step::Reach { .. });
        let elements = choice.arms[arm].iter().take_while(is_plain).filter_map(|step| match step {
            Step::Reach { inputs, element, .. } => self.steady(inputs, *element),
            _ => None,
        });
        elements.filter(|element| element.assigned_at < choice.at).collect()
    }

    fn choice(&mut self, choice: &'a Choice) {
        let (switches, plan) = (self.decision(&choice.condition), self.question.plan);
        if let Some((branch, counts)) = choice.branch.map(|branch| &plan.branches[branch]).zip(self.question.counts)
            && let ways @ ([0, _] | [_, 0]) = branch.ways(counts)
        {
            let (way, switches) = (ways[0] > 0, (switches | self.path()) & !self.skipped);
            if switches != 0 {
                self.findings.pins.entry(branch.site).or_insert(Pin { switches, way }).switches |= switches;
            }
            return self.steps(&choice.arms[usize::from(!way)]);
        }

        let [if_true, if_false] = [0, 1].map(|arm| self.sure_elements(choice, arm));
        self.reached.extend(if_true.into_iter().filter(|element| if_false.contains(element)));
        let before = self.snapshot();
        self.guarded(switches, &choice.arms[0]);
        let after_first = replace(&mut self.variables, before);
        self.guarded(switches, &choice.arms[1]);
        join(&mut self.variables, &after_first);
    }

    /// Follows a loop, which has a frame if it can repeat.
    fn repetition(&mut self, frame: Option<Frame>, body: &'a [Step], tail: &'a [Step]) {
        let (path, control) = (self.path(), self.control);
        let outer = (take(&mut self.breaks), take(&mut self.continues), take(&mut self.reached));
        self.control = path;
        let mut at_top = self.snapshot();
        loop {
            let jumps = (self.breaks.switches, self.far_jumps);
            self.guarded(0, body);
            join(&mut self.variables, &take(&mut self.continues).variables);
            self.guarded(0, tail);
            let has_changed = join(&mut at_top, &self.variables) || jumps != (self.breaks.switches, self.far_jumps);
            self.variables.clone_from(&at_top);
            self.spend(at_top.len() / 16);
            if !has_changed {
                break;
            }
        }
        frame.into_iter().for_each(|frame| self.refuse(Hazard::Loop(frame), self.path()));
        if !self.breaks.variables.is_empty() && !self.is_unordered {
            self.variables = take(&mut self.breaks.variables);
        }
        (self.control, (self.breaks, self.continues, self.reached)) = (control, outer);
    }

    fn jump(&mut self, jump: Jump) {
        let path = self.path();
        let target = match jump {
            Jump::Break => &mut self.breaks,
            Jump::Continue => &mut self.continues,
            Jump::Far => return self.far_jumps |= path,
        };
        target.switches |= path;
        join(&mut target.variables, &self.variables);
    }

    /// Follows a call, and returns the taint of its result.
    fn function(&mut self, body: &'a Body, arguments: &[Mask]) -> Mask {
        // OpenCL C has no recursion, so this is a call of another overload.
        if self.callers.iter().any(|&caller| std::ptr::eq(caller, body)) {
            return 0;
        }
        let (path, control, was_unordered) = (self.path(), self.control, take(&mut self.is_unordered));
        let outer = (take(&mut self.breaks), take(&mut self.continues), take(&mut self.far_jumps));
        let reached = take(&mut self.reached);
        self.callers.push(body);
        body.parameters.iter().zip(arguments).for_each(|(&cell, &taint)| self.store(cell.into(), true, taint));
        self.store(body.result.into(), true, 0);
        (self.control, self.is_unordered) = (path, body.has_goto);

        // A `goto` may lead anywhere, so its function is taken for one loop.
        loop {
            let before = body.has_goto.then(|| (self.snapshot(), self.far_jumps));
            self.steps(&body.steps);
            if before.is_none_or(|(variables, jumps)| variables == self.variables && jumps == self.far_jumps) {
                break;
            }
        }
        if body.has_goto {
            self.refuse(Hazard::Loop(body.frame), self.far_jumps);
        }

        self.callers.pop();
        (self.control, self.is_unordered, self.reached) = (control, was_unordered, reached);
        (self.breaks, self.continues, self.far_jumps) = outer;
        self.load(body.result.into())
    }
}
