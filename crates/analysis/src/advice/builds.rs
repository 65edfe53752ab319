//! `repeated-build`, `unused-build` and `compile-time`: programs that are built again, for nothing, or in every run.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use clscope_format::api::{Function, Object, Returns, Role, Work};
use clscope_model::{Build, BuildId, Call, KernelId, Origin, Run, count_of};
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
    /// All the compiling that is no repeat, with what the driver put off until later.
    firsts: BTreeMap<BuildId, Tally>,
    /// The builds whose binaries the program fetched.
    fetched: BTreeSet<BuildId>,
    /// Whether kernels may have run that are in no dispatch.
    has_command_buffers: bool,
}

impl Builds {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        let spec = call.function.spec();
        if spec.role == Role::Build || matches!(spec.returns, Returns::Handle(Object::Context | Object::Program)) {
            self.note(call);
        } else if let Some(build) = call.compiled_build().filter(|_| !call.hidden) {
            self.fetched.insert(build);
            let all = if self.repeats.contains_key(&build) { &mut self.repeats } else { &mut self.firsts };
            all.entry(build).or_default().add_many(CallLocation::of(call), 0, call.duration_ns().unwrap_or(0));
        }
        self.has_command_buffers |= spec.role == Role::Enqueue(Work::CommandBuffer);
    }

    /// A driver has compiled for so long at a kernel's launch.
    #[cold]
    pub fn compiled_late(&mut self, location: CallLocation, kernel: KernelId, ns: u64, run: &Run) {
        run.kernels[kernel]
            .build
            .into_iter()
            .for_each(|build| self.firsts.entry(build).or_default().add_many(location, 0, ns));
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
        if let Some(build) = call.build {
            let all =
                if self.seen.insert((call.process, build, devices)) { &mut self.firsts } else { &mut self.repeats };
            if !call.hidden {
                all.entry(build).or_default().add(CallLocation::of(call), call.duration_ns().unwrap_or(0));
            }
        }
    }

    /// `is_whole` is whether the trace has every dispatch of a run that ended well.
    pub fn findings(self, scale: Scale, is_whole: bool, report: &Report, run: &Run) -> impl Iterator<Item = Finding> {
        let scale = Scale { working_ns: scale.working_ns.saturating_add(report.wall.builds_ns) };
        let are_known = !report.kernels.is_empty() && report.kernels.iter().all(|row| row.build.is_some());
        let needed = (is_whole && are_known && !self.has_command_buffers).then(|| self.needed(report, run));
        let is_needed = |build: &BuildId| needed.as_ref().is_none_or(|needed| needed.contains(&*run.builds[*build].id));
        let (used, unused): (Vec<_>, Vec<_>) = self.firsts.iter().partition(|(build, _)| is_needed(build));
        let count = self.firsts.len() as u64;
        let findings = [
            repeated(self.repeats.iter().collect(), scale, run),
            never_run(unused, count, scale, run),
            self.slow(used, report, run),
        ];
        // Builds on several threads, or beside kernels, hold the run up for less than their sum.
        let sum_ns = self.firsts.values().chain(self.repeats.values()).map(|tally| tally.amount as f64).sum::<f64>();
        let alone = (report.wall.builds_ns as f64 / sum_ns).min(1.0);
        findings.into_iter().flatten().map(move |finding| {
            let saving_ns = finding.saving_ns.map(|ns| (ns as f64 * alone) as u64);
            Finding { saving_ns, ..finding }
        })
    }

    /// The ids of the builds that a kernel which ran came from.
    fn needed<'a>(&self, report: &Report, run: &'a Run) -> BTreeSet<&'a str> {
        let ran = BTreeSet::from_iter(report.kernels.iter().filter_map(|row| row.build.as_deref()));
        let ran = Vec::from_iter((0..run.builds.len()).filter(|&build| ran.contains(&*run.builds[build].id)));
        let parts =
            ran.iter().flat_map(|&build| run.compiled_parts(build)).chain(ran.iter().map(|&build| &run.builds[build]));
        let mut needed = BTreeSet::from_iter(parts.map(|part| &*part.id));
        let is_on_the_way = |build: &&Build| build.inputs.iter().any(|&input| needed.contains(&*run.builds[input].id));
        needed.extend(Vec::from_iter(run.builds.iter().filter(is_on_the_way).map(|build| &*build.id)));
        // A binary that ran may be any that was fetched, unless the trace says which.
        if ran.iter().any(|&build| run.builds[build].origin == Origin::Binary && run.producer_of(build) == build) {
            needed.extend(self.fetched.iter().flat_map(|&build| run.compiled_parts(build)).map(|part| &*part.id));
            needed.extend(self.fetched.iter().map(|&build| &*run.builds[build].id));
        }
        needed
    }

    fn slow(&self, mut builds: Sums<'_>, report: &Report, run: &Run) -> Option<Finding> {
        const LEAST_NS: u64 = 1_000_000_000;
        const ONE_PART_IN: u64 = 5;
        // Under `--lines`, each program is built twice.
        builds.retain(|(build, _)| {
            run.builds[**build].origin != Origin::Binary && run.builds[**build].line_tables.is_none()
        });
        let has_cache = builds.iter().any(|(build, _)| self.fetched.contains(build));
        let (all, places) = summed(builds, run);
        let ns = all.amount.min(report.wall.builds_ns);
        (ns >= LEAST_NS.max(report.counted_ns() / ONE_PART_IN)).then(|| {
            let message = format!("Compiling {} took much of the run.", count_of(all.count, "program"));
            let fix = match has_cache {
                true => "The program fetches its binaries, so it may have a cache that was empty or is switched off. Record a second run.",
                false => "Record a second run, since most drivers keep a cache. If that is as slow, save each program's \
                          CL_PROGRAM_BINARIES, and load them with clCreateProgramWithBinary; or pass what differs between builds as arguments.",
            };
            let share = report.wall.builds_ns as f64 / report.counted_ns() as f64;
            Finding::of(Rule::CompileTime, &all, run, message, fix).at(places).with("all compiling, of the run", Figure::Share(share))
        })
    }
}

type Sums<'a> = Vec<(&'a BuildId, &'a Tally)>;

/// The sum, and each build's main place, the costliest first.
fn summed(mut builds: Sums<'_>, run: &Run) -> (Tally, Vec<Place>) {
    builds.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.amount));
    let mut all = Tally::default();
    builds.iter().for_each(|(_, tally)| all.absorb(tally));
    let place = |(build, tally): &(&BuildId, &Tally)| {
        let mut places = tally.places(run);
        let main = places.swap_remove(places.iter().position(|place| place.site.is_some()).unwrap_or(0));
        Place { build: Some(run.builds[**build].id.clone()), ..main }
    };
    (all, builds.iter().map(place).collect())
}

fn repeated(builds: Sums<'_>, scale: Scale, run: &Run) -> Option<Finding> {
    let (all, places) = summed(builds, run);
    scale.matters(all.amount, Confidence::Shown).then(|| {
        let message =
            format!("{} repeated an earlier one: the same program, options and devices.", count_of(all.count, "build"));
        Finding::of(Rule::RepeatedBuild, &all, run, message, "Build once, and keep the program and its kernels.")
            .with("programs", Figure::Count(places.len() as u64))
            .with("mean repeat", Figure::Ns(all.amount / all.count))
            .at(places)
    })
}

fn never_run(builds: Sums<'_>, of: u64, scale: Scale, run: &Run) -> Option<Finding> {
    let (all, places) = summed(builds, run);
    scale.matters(all.amount, Confidence::Shown).then(|| {
        let message =
            format!("No kernel ran from {} of the {} that were built.", places.len(), count_of(of, "program"));
        let fix = "Build each program when one of its kernels is first needed. `clscope builds` shows these.";
        Finding::of(Rule::UnusedBuild, &all, run, message, fix)
            .with("mean build", Figure::Ns(all.amount / places.len() as u64))
            .at(places)
    })
}
