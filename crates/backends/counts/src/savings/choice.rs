//! Chooses the parts of a kernel that are worth an experiment, by the estimate.

use std::collections::BTreeMap;

use clscope_format::capture::{Argument, Dispatch, Form};
use clscope_model::profile::{Frame, SavingKind};
use rustc_hash::FxHashMap;

use crate::estimate::{Cost, Estimate};
use crate::flow::{Cell, Cells};
use crate::patterns::{Pattern, WAVE};
use crate::plan::{Lengths, Part, PartId, PartKind, Plan, RegionId};
use crate::rewrite::switches::{MOST_SWITCHES, Move, Order};

/// For each kind, how many are tried and from which share. The estimate can be far out, so those are low.
const LOOPS: (usize, f64) = (10, 0.005);
const CALLS: (usize, f64) = (4, 0.03);
const BUILTINS: (usize, f64) = (3, 0.02);
const ATOMICS: (usize, f64) = (3, 0.005);
const ACCESSES: (usize, f64) = (5, 0.02);
const _: () = assert!(LOOPS.0 + CALLS.0 + BUILTINS.0 + ATOMICS.0 + 2 * ACCESSES.0 <= MOST_SWITCHES);

/// Loads stay within the first cache. Stores need more room, or all cores would contend for a few lines.
const LOAD_WINDOW: u64 = 16 << 10;
const STORE_WINDOW: u64 = 1 << 20;
/// An access that uses this share of its cache lines has little to gain from another order. Misalignment alone halves it.
const COALESCED: f64 = 0.45;

const IS_COALESCED: &str = "It is coalesced already.";
const IS_SMALL: &str = "Its buffer is small enough to stay in the cache.";
/// The reasons that mean that there is nothing to gain.
pub const NEEDLESS: [&str; 2] = [IS_COALESCED, IS_SMALL];

/// Parts that one switch turns off together.
#[derive(Clone)]
pub struct Candidate {
    pub kind: SavingKind,
    pub parts: Vec<PartId>,
    /// For an access, where it is sent; for any part, why it cannot be switched.
    pub switch: Result<Option<Move>, String>,
}

/// What parts must have in common to be one candidate. Macros and unrolling make many of each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    Loop(Frame),
    Call(Frame, &'a str),
    Builtin(Frame, &'a str),
    Atomics(Cell, RegionId, usize),
    /// The accesses of one buffer in one loop and file. With no steady stride, they must share a line too.
    Accesses(Cell, RegionId, usize, Result<i64, Frame>),
}

pub struct Chooser<'a> {
    pub estimate: &'a Estimate<'a>,
    pub cells: &'a Cells,
    pub dispatch: &'a Dispatch,
}

/// Running sums of the costs of the plan's operations, accesses and calls.
struct Sums([Vec<f64>; 3]);

impl Sums {
    fn of(plan: &Plan, counts: &[u64], costs: &[Cost]) -> Self {
        let (operations, accesses) = costs.split_at(plan.operations.len());
        let each_call = cost_of_each_call(plan, counts, costs);
        let calls =
            plan.calls.iter().map(|call| counts[call.region] as f64 * each_call.get(&*call.callee).unwrap_or(&0.0));
        let running = |costs: &mut dyn Iterator<Item = f64>| {
            std::iter::once(0.0).chain(costs.scan(0.0, |sum, ns| Some((*sum += ns, *sum).1))).collect()
        };
        Self([
            running(&mut operations.iter().map(|cost| cost.ns)),
            running(&mut accesses.chunks(2).map(|pair| pair[0].ns + pair[1].ns)),
            running(&mut { calls }),
        ])
    }

    fn within(&self, part: &Part) -> f64 {
        let before = |at: Lengths| self.0[0][at.operations] + self.0[1][at.accesses] + self.0[2][at.calls];
        before(part.contents.end) - before(part.contents.start)
    }
}

/// The mean cost of a call of each name, with what it calls in turn.
fn cost_of_each_call<'a>(plan: &'a Plan, counts: &[u64], costs: &[Cost]) -> FxHashMap<&'a str, f64> {
    /// Calls that nest deeper than this are left out of their callers' costs.
    const DEPTH: usize = 16;
    let name = |region: RegionId| &*plan.functions[plan.regions[region].function].name;
    let (mut own, mut entries) = (FxHashMap::<&str, f64>::default(), FxHashMap::<&str, f64>::default());
    costs.iter().for_each(|cost| *own.entry(name(cost.region)).or_default() += cost.ns);
    plan.functions
        .iter()
        .for_each(|function| *entries.entry(&function.name).or_default() += counts[function.entry] as f64);
    (0..DEPTH).fold(FxHashMap::default(), |each, _| {
        let mut totals = own.clone();
        for call in plan.calls.iter().filter(|call| *call.callee != *name(call.region)) {
            *totals.entry(name(call.region)).or_default() +=
                counts[call.region] as f64 * each.get(&*call.callee).unwrap_or(&0.0);
        }
        totals.into_iter().map(|(name, ns)| (name, ns / entries[name].max(1.0))).collect()
    })
}

impl Chooser<'_> {
    /// The candidates, the hottest first.
    pub fn candidates(&self) -> Vec<Candidate> {
        let (Estimate { plan, counts, .. }, costs) = (*self.estimate, self.estimate.costs());
        let (sums, total) = (Sums::of(plan, counts, &costs), costs.iter().map(|cost| cost.ns).sum::<f64>());
        let mut groups = BTreeMap::<Group<'_>, (Vec<PartId>, f64)>::new();
        for (id, part) in plan.parts.iter().enumerate().filter(|(_, part)| counts[part.region] > 0) {
            let (parts, heat) = groups.entry(self.group(part)).or_default();
            parts.push(id);
            *heat += sums.within(part) / total;
            // The estimate takes a call with constant arguments to be folded, which PoCL does not do.
            let if_called = counts[part.region] as f64 * self.estimate.weights.transcendental / total;
            if matches!(part.kind, PartKind::Builtin { .. }) && if_called >= BUILTINS.1 {
                *heat = heat.max(BUILTINS.1);
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));

        let (mut room, mut candidates) = ([LOOPS, CALLS, BUILTINS, ATOMICS, ACCESSES], Vec::new());
        for (group, (parts, heat)) in groups {
            let (kind, (left, least)) = match group {
                Group::Loop(_) => (SavingKind::Loop, &mut room[0]),
                Group::Call(..) => (SavingKind::Call, &mut room[1]),
                Group::Builtin(..) => (SavingKind::Call, &mut room[2]),
                Group::Atomics(..) => (SavingKind::Atomics, &mut room[3]),
                Group::Accesses(..) => (SavingKind::Cached, &mut room[4]),
            };
            if *left > 0 && heat >= *least {
                *left -= 1;
                let candidate = Candidate { kind, parts, switch: Ok(None) };
                match group {
                    Group::Accesses(memory, ..) => candidates.extend(self.of_accesses(memory, candidate)),
                    _ => candidates
                        .push(Candidate { switch: self.obstacle(&candidate).map_or(Ok(None), Err), ..candidate }),
                }
            }
        }
        candidates
    }

    fn group<'b>(&self, part: &'b Part) -> Group<'b> {
        match part.kind {
            PartKind::Loop { .. } => Group::Loop(part.first),
            PartKind::Call { .. } => Group::Call(part.first, &part.text),
            PartKind::Builtin { .. } => Group::Builtin(part.first, &part.text),
            PartKind::Atomic { memory, .. } => Group::Atomics(self.cells.find(memory), part.scope, part.first.file),
            PartKind::Access { memory, .. } => {
                let stride = self.pattern(part).and_then(|pattern| pattern.stride).ok_or(part.first);
                Group::Accesses(self.cells.find(memory), part.scope, part.first.file, stride)
            }
        }
    }

    fn pattern(&self, access: &Part) -> Option<&Pattern> {
        let site = self.estimate.plan.accesses[access.contents.start.accesses].site?;
        self.estimate.patterns.accesses.get(&site)
    }

    fn obstacle(&self, candidate: &Candidate) -> Option<String> {
        let has_labels =
            |&id: &PartId| matches!(self.estimate.plan.parts[id].kind, PartKind::Loop { has_labels: true });
        candidate.parts.iter().any(has_labels).then(|| "A `goto` or a `case` leads into it or out of it.".to_owned())
    }

    /// The two experiments on some accesses.
    fn of_accesses(&self, memory: Cell, cached: Candidate) -> [Candidate; 2] {
        let plan = self.estimate.plan;
        let parts = || cached.parts.iter().map(|&id| &plan.parts[id]);
        let moved = |order: &dyn Fn(u64) -> Result<Order, &'static str>| {
            let (buffer, bytes) = self.buffer(memory)?;
            Ok(Some(Move { buffer, bytes, order: order(bytes)? }))
        };
        let writes = parts().any(|part| plan.accesses[part.contents.start.accesses].writes);
        let in_cache = moved(&|bytes| match if writes { STORE_WINDOW } else { LOAD_WINDOW } {
            window if window <= bytes / 2 => Ok(Order::Window(window)),
            _ => Err(IS_SMALL),
        });
        let in_order = moved(&|bytes| self.better_order(&plan.parts[cached.parts[0]], bytes));
        [(SavingKind::Coalesced, in_order), (SavingKind::Cached, in_cache)].map(|(kind, switch)| Candidate {
            kind,
            switch: switch.map_err(|reason: &str| reason.to_owned()),
            ..cached.clone()
        })
    }

    fn better_order(&self, access: &Part, buffer_bytes: u64) -> Result<Order, &'static str> {
        let pattern = self.pattern(access).ok_or("Its addresses were not sampled.")?;
        let vector_bytes = if let PartKind::Access { vector_bytes, .. } = access.kind { vector_bytes } else { None };
        match pattern.stride.map(i64::unsigned_abs) {
            Some(stride) if stride <= pattern.bytes => Err(IS_COALESCED),
            None if pattern.line_use >= COALESCED || pattern.lines <= 2.0 => Err(IS_COALESCED),
            Some(stride) if Some(stride) <= vector_bytes => {
                Err("It takes some lanes of a vector, which cannot be moved apart.")
            }
            _ if buffer_bytes < 2 * WAVE as u64 * pattern.bytes.max(vector_bytes.unwrap_or(0)) => {
                Err("Its buffer is too small for another order.")
            }
            Some(stride) => Ok(Order::Transposed(stride.min(buffer_bytes))),
            None => Ok(Order::Streamed),
        }
    }

    /// The name of the one buffer that this memory is, and its size.
    fn buffer(&self, memory: Cell) -> Result<(std::sync::Arc<str>, u64), &'static str> {
        let buffers = self.estimate.plan.flow.buffers.iter().filter(|buffer| self.cells.find(buffer.memory) == memory);
        let mut buffers = buffers.map(|buffer| (&buffer.name, self.dispatch.arguments.get(buffer.argument)));
        match buffers.next() {
            Some((name, first @ Some(&Argument::Memory { object, offset })))
                if buffers.all(|(_, other)| other == first) =>
            {
                let bytes = self.dispatch.objects[object].size.saturating_sub(offset);
                if bytes > u32::MAX.into() {
                    Err("Its buffer is larger than 4 GiB.")
                } else {
                    Ok((name.clone(), bytes))
                }
            }
            _ => Err("It cannot be told which buffer it reaches."),
        }
    }
}

/// The plan's cells, with those united whose arguments lie in one allocation.
pub fn cells_of(plan: &Plan, dispatch: &Dispatch) -> Cells {
    let (mut cells, mut first_of_family) = (plan.flow.cells.clone(), BTreeMap::new());
    for buffer in &plan.flow.buffers {
        if let Some(&Argument::Memory { object, .. }) = dispatch.arguments.get(buffer.argument) {
            let family = if let Form::Buffer { family, .. } = dispatch.objects[object].form { family } else { object };
            let first = *first_of_family.entry(family).or_insert(buffer.memory);
            cells.unite(first, buffer.memory);
            cells.traits_mut(first).is_punned |= first != buffer.memory;
        }
    }
    cells
}

/// Which objects a run may change, whatever is switched off.
pub fn writable_objects(plan: &Plan, cells: &Cells, dispatch: &Dispatch) -> Vec<bool> {
    let mut is_writable = vec![true; dispatch.objects.len()];
    let has_images =
        dispatch.objects.iter().any(|object| matches!(object.form, Form::Image(image) if image.over_buffer.is_some()));
    let has_structs = dispatch.arguments.iter().any(|argument| matches!(argument, Argument::Struct { .. }));
    for buffer in plan.flow.buffers.iter().filter(|_| !has_images && !has_structs) {
        if let Some(&Argument::Memory { object, .. }) = dispatch.arguments.get(buffer.argument) {
            is_writable[object] = cells.traits(buffer.memory).is_written;
        }
    }
    is_writable
}
