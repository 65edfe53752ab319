//! `repeated-build`: one process builds the same source with the same options for the same devices again.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use clscope_format::api::{Function, Object, Returns, Role};
use clscope_model::{BuildId, Call, Run, count_of};
use rustc_hash::FxBuildHasher;

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::lru_map::LruMap;
use crate::place::{CallLocation, Tally};
use crate::{Place, Report};

#[derive(Default)]
pub struct Builds {
    /// A hash of the devices of each context and program, by process and handle.
    devices: LruMap<(usize, u64), u64, 4096>,
    seen: BTreeSet<(usize, BuildId, u64)>,
    repeats: BTreeMap<BuildId, Tally>,
}

impl Builds {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        let spec = call.function.spec();
        if spec.role == Role::Build || matches!(spec.returns, Returns::Handle(Object::Context | Object::Program)) {
            self.note(call);
        }
    }

    fn note(&mut self, call: &Call<'_>) {
        let Some(finish) = call.finish.filter(|_| call.succeeded()) else { return };
        let owner = || self.devices.get((call.process, call.number(0)?)).copied();
        let devices = match (call.function, call.named("device_list").numbers()) {
            (Function::clCreateContext, _) => FxBuildHasher.hash_one(call.named("devices").numbers()),
            (Function::clCreateContextFromType, _) => {
                FxBuildHasher.hash_one((call.argument(0).numbers(), call.number(1)))
            }
            (_, []) => owner().unwrap_or(0),
            (_, listed) => FxBuildHasher.hash_one(listed),
        };
        if finish.returned != 0 {
            *self.devices.entry((call.process, finish.returned)) = devices;
        }
        if let Some(build) =
            call.build.filter(|&build| !self.seen.insert((call.process, build, devices)) && !call.hidden)
        {
            self.repeats.entry(build).or_default().add(CallLocation::of(call), call.duration_ns().unwrap_or(0));
        }
    }

    pub fn findings(self, scale: Scale, report: &Report, run: &Run) -> Option<Finding> {
        let mut repeats = Vec::from_iter(self.repeats);
        repeats.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.amount));
        let mut all = Tally::default();
        repeats.iter().for_each(|(_, tally)| all.absorb(tally));
        let working_ns = scale.working_ns.saturating_add(report.wall.builds_ns);
        Scale { working_ns }.matters(all.amount, Confidence::Shown).then(|| {
            let message = format!(
                "{} repeated an earlier one: the same program, options and devices.",
                count_of(all.count, "build")
            );
            let fix = "Build once, and keep the program and its kernels.";
            let place = |(build, tally): &(BuildId, Tally)| Place {
                build: Some(run.builds[*build].id.clone()),
                ..tally.places(run).swap_remove(0)
            };
            Finding::of(Rule::RepeatedBuild, &all, run, message, fix)
                .at(repeats.iter().map(place))
                .with("programs", Figure::Count(repeats.len() as u64))
                .with("mean repeat", Figure::Ns(all.amount / all.count))
        })
    }
}
