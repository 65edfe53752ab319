//! Follows every object from its creation to its last release, keeping only those that are live.

use std::collections::BTreeMap;

use clscope_format::api::{Function, Object, cl};
use clscope_model::{Call, Launch, RoutineCall, Run, Trace};

use super::block::{Block, BlockKind, Size};
use super::churn::Churn;
use super::coverage::Coverage;
use super::effects::{Effects, Life};
use super::holdings::{Holdings, Touch, all_of};
use super::levels::Levels;
use super::{Amount, LeakRow, Memory};
use crate::place::{CallLocation, Tally};
use crate::summary::entry;

#[derive(Default)]
pub struct Ledger {
    processes: Vec<Holdings>,
    pub(super) levels: Levels,
    churn: Churn,
    allocations: Tally,
    /// The latest [`Block::serial`].
    serial: u64,
    /// Whether only a window of the run is counted.
    is_part: bool,
    unsized_count: u64,
    never_used: Tally,
    /// The objects that were never released, by their kind and whether they are memory.
    unreleased: BTreeMap<(&'static str, bool), Tally>,
    has_unfinished_calls: bool,
    has_updated_commands: bool,
    /// Each block that has gone, and when, for a caller that sets this and keeps emptying it.
    pub(super) gone: Option<Vec<(Box<Block>, u64)>>,
}

impl Ledger {
    /// Releases count from their start: before one returns, another thread may be given the same handle.
    #[inline(always)]
    pub fn call_began(&mut self, call: &Call<'_>) {
        match Effects::of(call.function).life {
            Life::Releases(Object::Memory) => self.release(call, call.number(0)),
            Life::Releases(object) => {
                entry(&mut self.processes, call.process).references.release(object, call.number(0).unwrap_or(0));
            }
            Life::Frees(at) => {
                entry(&mut self.processes, call.process).settle_uses();
                for address in all_of(call.argument(at)) {
                    let block = entry(&mut self.processes, call.process).svm.remove(&address);
                    block.into_iter().for_each(|block| self.free(block, call));
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub fn call(&mut self, call: &Call<'_>) -> Touch {
        self.has_unfinished_calls |= call.finish.is_none();
        let Some(finish) = call.finish else { return Touch::default() };
        let (effects, holdings) = (Effects::of(call.function), entry(&mut self.processes, call.process));
        match effects.life {
            Life::Creates(_) if finish.returned == 0 => {}
            Life::Creates(Object::Memory | Object::Address) => {
                self.create(Box::new(Block::created_by(call, finish.returned, finish.end_ns)), finish.returned);
            }
            // A link that fails still gives a program.
            Life::Creates(object) => holdings.references.create(object, finish.returned, CallLocation::of(call)),
            _ if finish.status != cl::SUCCESS => return Touch::default(),
            Life::CreatesInto(_, at) if call.number(at).is_none() => {}
            Life::CreatesInto(object, at) => {
                all_of(call.argument(at))
                    .for_each(|handle| holdings.references.create(object, handle, CallLocation::of(call)));
            }
            Life::Retains(Object::Memory) => {
                holdings
                    .objects
                    .entry(call.number(0).unwrap_or(0))
                    .and_modify(|block| block.holders = block.holders.saturating_add(1));
            }
            Life::Retains(object) => holdings.references.retain(object, call.number(0).unwrap_or(0)),
            Life::Releases(Object::Memory) | Life::Frees(_) => {
                if let Some(at) = call.function.spec().event {
                    let event = all_of(call.argument(at));
                    event.for_each(|event| holdings.references.create(Object::Event, event, CallLocation::of(call)));
                }
                self.churn.ended_freeing(call);
            }
            Life::Releases(_) => {}
            Life::Unchanged => {
                use Function::{clUpdateMutableCommandsKHR, clUpdateMutableCommandsKHR_old};
                self.has_updated_commands |=
                    matches!(call.function, clUpdateMutableCommandsKHR | clUpdateMutableCommandsKHR_old);
            }
        }
        let is_use = effects.launches || !effects.objects.is_empty() || !effects.addresses.is_empty();
        if !is_use || finish.status != cl::SUCCESS {
            return Touch::default();
        }
        let mut fresh = None;
        let touch = self.processes[call.process].note_uses(call, effects, finish.returned, &mut fresh);
        if let Some((creator, ns)) = fresh.zip(call.duration_ns().filter(|_| !call.blocks())) {
            self.churn.first_used(creator, call.function, ns);
        }
        touch
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>) {
        let Some(handle) = handle else { return };
        let references = &mut entry(&mut self.processes, call.process).references;
        match Effects::of(call.function).life {
            Life::Retains(object) => references.retain(object, handle),
            Life::Releases(object) => references.release(object, handle),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>) -> Touch {
        let (holdings, mut fresh) = (entry(&mut self.processes, call.process), None);
        if let Some(event) = launch.event {
            holdings.references.create(Object::Event, event, CallLocation::of_routine(call));
        }
        let touch = holdings.note_launch(call.kernel, launch, &mut fresh);
        fresh.into_iter().for_each(|creator| self.churn.first_used(creator, call.function, call.duration_ns()));
        touch
    }

    fn create(&mut self, mut block: Box<Block>, handle: u64) {
        let holdings = &mut self.processes[block.process()];
        let is_svm = block.kind == BlockKind::Svm;
        holdings.settle_uses();
        // A handle is reused only after a release, which then went unseen.
        if let Some(earlier) = if is_svm { holdings.svm.remove(&handle) } else { holdings.objects.remove(&handle) } {
            self.retire(earlier, block.created_ns, block.created_ns);
        }
        let holdings = &mut self.processes[block.process()];
        if let Some(parent) = block.parent_handle().and_then(|parent| holdings.objects.get_mut(&parent)) {
            parent.holders = parent.holders.saturating_add(1);
            block.context = parent.context;
        }
        self.allocations.add(block.creator, block.own_bytes());
        self.serial += 1;
        block.serial = self.serial;
        self.levels.add(&block);
        self.churn.allocated(&mut block);
        let _ = if is_svm { holdings.svm.insert(handle, block) } else { holdings.objects.insert(handle, block) };
    }

    pub fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        let Some(block) = entry(&mut self.processes, process).objects.get_mut(&image) else { return };
        let Size::Pixels(pixels) = block.size else { return };
        block.size = Size::Bytes(pixels.saturating_mul(bytes));
        self.allocations.add_many(block.creator, 0, block.own_bytes());
        // Other threads may have allocated since.
        block.serial = self.serial;
        self.levels.add(block);
        self.churn.allocated(block);
    }

    /// The last view of an object that has been released takes that object with it.
    fn release(&mut self, call: &Call<'_>, mut next: Option<u64>) {
        entry(&mut self.processes, call.process).settle_uses();
        while let Some(handle) = next.take() {
            let objects = &mut entry(&mut self.processes, call.process).objects;
            if let Some(Block { holders: holders @ 2.., .. }) = objects.get_mut(&handle).map(Box::as_mut) {
                *holders -= 1;
            } else if let Some(block) = objects.remove(&handle) {
                next = block.parent_handle();
                self.free(block, call);
            }
        }
    }

    fn free(&mut self, mut block: Box<Block>, call: &Call<'_>) {
        self.churn.began_to_free(&block, call);
        block.released_ns = Some(call.start_ns);
        self.retire(block, call.start_ns, call.start_ns);
    }

    fn retire(&mut self, block: Box<Block>, ns: u64, gone_ns: u64) {
        self.levels.remove(&block, ns);
        self.unsized_count += u64::from(block.bytes().is_none() && block.parent.is_none());
        if block.was_never_used() {
            self.never_used.add(block.creator, block.own_bytes());
        }
        if let Some(gone) = &mut self.gone {
            gone.push((block, gone_ns));
        }
    }

    /// Forgets all that came before `ns`, except the objects that are still live.
    pub(super) fn count_from(&mut self, ns: u64) {
        for holdings in &mut self.processes {
            holdings.settle_uses();
            holdings.objects.values_mut().chain(holdings.svm.values_mut()).for_each(|block| block.forget_uses());
        }
        self.levels.restart(ns, self.serial);
        (self.allocations, self.never_used, self.churn.bytes, self.unreleased) = Default::default();
        (self.unsized_count, self.is_part) = (0, true);
    }

    pub fn process_ended(&mut self, process: usize, run: &Run) {
        self.process_ended_at(process, run.processes[process].end_ns);
    }

    pub(super) fn process_ended_at(&mut self, process: usize, ns: u64) {
        entry(&mut self.processes, process).settle_uses();
        let Holdings { references, objects, svm, .. } = std::mem::take(entry(&mut self.processes, process));
        for (object, creator) in references.into_unreleased() {
            self.unreleased.entry((object.name(), false)).or_default().add(creator, 0);
        }
        for block in objects.into_values().chain(svm.into_values()) {
            self.unreleased.entry((block.kind.into(), true)).or_default().add(block.creator, block.own_bytes());
            // Unlike a released object, it was still there at that very moment.
            self.retire(block, ns, ns.saturating_add(1));
        }
    }

    pub fn coverage(&self, trace: &Trace, run: &Run) -> Coverage {
        let mut coverage = Coverage::of(trace, run, self.has_unfinished_calls);
        if self.is_part {
            coverage.leaks_unknown =
                Some("Only a part of the run is counted, so what it still held does not count as leaked.");
        }
        let updates = "The arguments that clUpdateMutableCommandsKHR gave to kernels are not recorded.";
        Coverage { uses_unknown: coverage.uses_unknown.or(self.has_updated_commands.then_some(updates)), ..coverage }
    }

    /// The time that [`Memory::churn`] took.
    pub fn churn_time(&self) -> &Tally {
        &self.churn.time
    }

    pub fn summary(&self, trace: &Trace, run: &Run) -> Memory {
        let coverage = self.coverage(trace, run);
        let amount = |tally: &Tally, is_memory: bool| Amount {
            count: tally.count,
            bytes: is_memory.then_some(tally.amount),
            places: tally.places(run),
        };
        let memory = Memory {
            allocations: self.allocations.count,
            allocated_bytes: self.allocations.amount,
            unsized_count: self.unsized_count,
            never_used: (coverage.uses_unknown.is_none() && !self.is_part).then(|| amount(&self.never_used, true)),
            reasons: coverage.reasons(),
            ..Memory::default()
        };
        if coverage.releases_unknown.is_some() {
            return memory;
        }
        let held = self.unreleased.values().map(|tally| tally.amount).fold(0, u64::saturating_add);
        let row = |(&(kind, is_memory), tally)| LeakRow { kind, amount: amount(tally, is_memory) };
        let mut leaks: Vec<_> = self.unreleased.iter().map(row).collect();
        leaks.sort_by_key(|leak| std::cmp::Reverse((leak.amount.bytes, leak.amount.count)));
        Memory {
            peak_bytes: Some(self.levels.all.peak),
            peak_ns: (self.levels.all.peak > 0).then_some(self.levels.all.peak_ns),
            at_peak: self.levels.at_peak(run),
            leaked_bytes: coverage.leaks_unknown.is_none().then_some(held),
            held_at_end_bytes: Some(held),
            leaks: coverage.leaks_unknown.is_none().then_some(leaks),
            churn: Some(amount(&self.churn.bytes, true)),
            contexts: self.levels.contexts(run, false),
            ..memory
        }
    }
}
