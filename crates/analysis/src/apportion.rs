//! Divides what calls cost among the places that they came from, when only some of them have a stack.
//!
//! The totals of each class of calls are exact. A call with a stack keeps its own cost, and the rest of its class's
//! total is shared out in proportion to what those calls stand for.

use std::collections::BTreeMap;

use clscope_format::api::{Function, Role, Work};
use clscope_model::{Call, CallStack, Command, KernelId, RoutineCall, entry};
use rustc_hash::FxHashMap;

/// Like calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub function: Function,
    /// The kernel that they launch.
    pub kernel: Option<KernelId>,
    pub failed: bool,
}

#[derive(Clone, Copy)]
pub enum Measure {
    Calls,
    /// Calls that have returned, and commands that have a time. They tell a sum of nothing from one that is unknown.
    Returned,
    Timed,
    HostNs,
    /// The time in calls that block.
    WaitingNs,
    DeviceNs,
    Bytes,
}

const MEASURES: usize = Measure::Bytes as usize + 1;
type Totals = [u64; MEASURES];

/// What the calls with a stack at one place showed of one measure.
#[derive(Clone, Copy, Default)]
struct Seen {
    own: u64,
    /// The sum of each call's amount times the other calls that it stands for.
    others: f64,
}

/// One class's part at one place.
pub struct Part<P> {
    pub class: Class,
    /// `None` if no call of the class has a stack.
    pub place: Option<P>,
    pub stacks: u64,
    /// Whether all calls of the class have a stack.
    pub is_exact: bool,
    /// Whether the calls that have none were divided among several places.
    pub is_divided: bool,
    amounts: Totals,
}

impl<P> std::ops::Index<Measure> for Part<P> {
    type Output = u64;

    fn index(&self, measure: Measure) -> &u64 {
        &self.amounts[measure as usize]
    }
}

pub struct Apportioner<P> {
    /// The totals of the classes, the commonest in lists: launches by kernel, and calls that take none by function.
    launches: Vec<Totals>,
    calls: Vec<Totals>,
    others: BTreeMap<Class, Totals>,
    seen: BTreeMap<Class, BTreeMap<P, [Seen; MEASURES]>>,
    /// The weights above 1 of the enqueues whose commands are still to come.
    weights: FxHashMap<u64, u32>,
}

impl<P> Default for Apportioner<P> {
    fn default() -> Self {
        let (launches, calls, others, seen, weights) = Default::default();
        Self { launches, calls, others, seen, weights }
    }
}

const LAUNCH: Function = Function::clEnqueueNDRangeKernel;

/// A call in an older trace has a site and no stack, and stands for itself.
#[inline(always)]
fn weight_of(stack: Option<CallStack>) -> u32 {
    stack.map_or(1, |stack| stack.weight)
}

impl<P: Copy + Ord> Apportioner<P> {
    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>, place: Option<P>) {
        let launches = call.function.spec().role == Role::Enqueue(Work::Kernel);
        let kernel = launches.then(|| call.kernel()?.id).flatten();
        let class = Class { function: call.function, kernel, failed: call.error().is_some() };
        let (has_returned, ns) = call.duration_ns().map_or((0, 0), |ns| (1, ns));
        let amounts = [
            (Measure::Calls, call.repeats),
            (Measure::Returned, has_returned),
            (Measure::HostNs, ns),
            (Measure::WaitingNs, if call.blocks() { ns } else { 0 }),
        ];
        self.add(class, place.map(|place| (place, weight_of(call.stack))), &amounts);
        self.keep_weight(call.index, call.function, call.stack);
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall, place: Option<P>) {
        // Other routine calls never have a stack.
        if call.function == LAUNCH {
            let class = Class { function: LAUNCH, kernel: call.kernel, failed: false };
            let amounts = [(Measure::Calls, 1), (Measure::Returned, 1), (Measure::HostNs, call.duration_ns())];
            self.add(class, place.map(|place| (place, weight_of(call.stack))), &amounts);
            self.keep_weight(call.index, LAUNCH, call.stack);
        }
    }

    /// A command comes after its enqueue.
    #[inline(always)]
    pub fn command(&mut self, command: &Command, place: Option<P>) {
        let class = Class { function: command.function, kernel: command.kernel, failed: false };
        let (is_timed, ns) = command.cost_ns().map_or((0, 0), |ns| (1, ns));
        let amounts =
            [(Measure::Timed, is_timed), (Measure::DeviceNs, ns), (Measure::Bytes, command.bytes.unwrap_or(0))];
        let place = place.map(|place| (place, self.weights.remove(&command.call).unwrap_or(1)));
        self.add(class, place, &amounts);
    }

    #[inline(always)]
    fn keep_weight(&mut self, call: u64, function: Function, stack: Option<CallStack>) {
        if let Some(CallStack { weight: weight @ 2.., .. }) = stack
            && matches!(function.spec().role, Role::Enqueue(_))
        {
            self.weights.insert(call, weight);
        }
    }

    #[inline(always)]
    fn add(&mut self, class: Class, place: Option<(P, u32)>, amounts: &[(Measure, u64)]) {
        let totals = self.totals(class);
        for &(measure, amount) in amounts {
            totals[measure as usize] = totals[measure as usize].saturating_add(amount);
        }
        if let Some((place, weight)) = place {
            self.see(class, place, weight, amounts);
        }
    }

    #[inline(always)]
    fn totals(&mut self, class: Class) -> &mut Totals {
        match class {
            Class { function: LAUNCH, kernel: Some(kernel), failed: false } => entry(&mut self.launches, kernel),
            Class { function, kernel: None, failed: false } => entry(&mut self.calls, function as usize),
            _ => self.others.entry(class).or_default(),
        }
    }

    #[inline(never)]
    fn see(&mut self, class: Class, place: P, weight: u32, amounts: &[(Measure, u64)]) {
        let seen = self.seen.entry(class).or_default().entry(place).or_default();
        for &(measure, amount) in amounts {
            let Seen { own, others } = &mut seen[measure as usize];
            (*own, *others) =
                (own.saturating_add(amount), *others + amount as f64 * f64::from(weight.saturating_sub(1)));
        }
    }

    /// `elsewhere` gives the places, each with its number of calls, of a class that has no stack in the part of the
    /// trace that was shown.
    pub fn parts(mut self, elsewhere: impl Fn(Class) -> Vec<(P, u64)>) -> Vec<Part<P>> {
        let launch = |(kernel, totals)| (Class { function: LAUNCH, kernel: Some(kernel), failed: false }, totals);
        let plain = |(&function, totals)| (Class { function, kernel: None, failed: false }, totals);
        let (launches, calls) = (self.launches.into_iter().enumerate(), Function::ALL.iter().zip(self.calls));
        let classes = launches.map(launch).chain(calls.map(plain)).chain(self.others);
        let mut parts = Vec::new();
        for (class, totals) in classes.filter(|(_, totals)| *totals != [0; MEASURES]) {
            let seen = self.seen.remove(&class).into_iter().flatten();
            let mut places = Vec::from_iter(seen.map(|(place, seen)| (Some(place), seen)));
            if places.is_empty() {
                let standing_for = |calls: u64| [Seen { others: calls as f64, own: 0 }; MEASURES];
                places.extend(elsewhere(class).into_iter().map(|(place, calls)| (Some(place), standing_for(calls))));
            }
            if places.is_empty() {
                places.push((None, [Seen { others: 1.0, own: 0 }; MEASURES]));
            }
            parts.extend(divide(class, totals, &places));
        }
        parts
    }
}

fn divide<P: Copy>(
    class: Class,
    totals: Totals,
    places: &[(Option<P>, [Seen; MEASURES])],
) -> impl Iterator<Item = Part<P>> {
    const CALLS: usize = Measure::Calls as usize;
    let all: [Seen; MEASURES] = std::array::from_fn(|measure| {
        let add =
            |sum: Seen, seen: Seen| Seen { own: sum.own.saturating_add(seen.own), others: sum.others + seen.others };
        places.iter().map(|(.., seen)| seen[measure]).fold(Seen::default(), add)
    });
    let is_exact = all[CALLS].own >= totals[CALLS];
    places.iter().map(move |&(place, seen)| {
        let share = |measure: usize| (all[measure].others > 0.0).then(|| seen[measure].others / all[measure].others);
        let share_of_calls = share(CALLS).unwrap_or(seen[CALLS].own as f64 / all[CALLS].own.max(1) as f64);
        let amounts = std::array::from_fn(|measure| {
            let rest = totals[measure].saturating_sub(all[measure].own) as f64;
            // Where the sample shows none of a measure, the numbers of calls decide.
            seen[measure].own.saturating_add((rest * share(measure).unwrap_or(share_of_calls)).round() as u64)
        });
        let is_divided = !is_exact && share_of_calls > 0.0 && share_of_calls < 1.0;
        Part { class, place, stacks: seen[CALLS].own, is_exact, is_divided, amounts }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINISH: Class = Class { function: Function::clFinish, kernel: None, failed: false };

    #[test]
    fn a_long_call_keeps_its_own_time_and_stands_for_no_other() {
        let mut sums = Apportioner::default();
        let mut wait = |place, ns| sums.add(FINISH, place, &[(Measure::Calls, 1), (Measure::HostNs, ns)]);
        wait(Some(('a', 1)), 1_000_000);
        (0..300).for_each(|call| wait((call % 100 == 0).then_some((if call == 0 { 'b' } else { 'c' }, 100)), 10));
        let parts = sums.parts(|_| Vec::new());
        let found = parts.iter().map(|part| (part.place.unwrap(), part[Measure::Calls], part[Measure::HostNs]));
        assert_eq!(Vec::from_iter(found), [('a', 1, 1_000_000), ('b', 100, 1_000), ('c', 200, 2_000)]);
        assert!(!parts[0].is_divided && parts[1].is_divided && !parts[1].is_exact);
    }
}
