//! Adds to a sealed trace what can be found out only here and now, while the binaries, the headers
//! and the drivers are at hand.

use std::cell::Cell;
use std::io;
use std::path::Path;

use clscope_analysis::Report;
use clscope_cpu::Samples;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::capture::Gathered;
use clscope_model::manifest::Manifest;
use clscope_model::profile::Profile;
use clscope_model::{OpenError, Problem, Progress, Trace};

use super::folder::{TraceFolder, write_whole};
use serde::Serialize;

use super::{Plan, call_sites, captures};
use crate::counters::{self, Spools};
use crate::diagnose::{self, Scene};
use crate::replays::lines::{self, Method};
use crate::replays::{Replayer, Replays};
use crate::text;

/// What the launcher has gathered while the program ran.
pub struct Taken {
    pub samples: Option<Samples>,
    pub spools: Option<Spools>,
}

pub fn report(
    scene: &Scene<'_>,
    folder: &TraceFolder,
    mut manifest: Manifest,
    taken: Taken,
    status: i32,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Report, OpenError> {
    let bar = text::ProgressBar::new("clscope: reading the trace");
    let progress: Progress<'_> = &|done| {
        bar.show(done);
        if is_interrupted() {
            captures::abandon(&folder.own);
            text::tell(&format!("interrupted before the summary; all calls are in {}", folder.trace.display()));
            std::process::exit(status);
        }
    };
    let mut findings = Vec::new();
    if scene.plan.scope.call_sites {
        let (run, layers) = (open(folder)?.walk(&mut (), progress), scene.plan.environment.list(layout::env::LAYERS));
        findings.extend(call_sites::resolve(&run, &layers, &folder.own).unwrap_or_else(|error| {
            let message = format!("The call sites could not be stored: {error}.");
            Some(Problem::warning(Code::NoCallSites, message, "Record to a disk with room (-o)."))
        }));
    }
    let trace = open(folder)?;
    let profile = taken.samples.map(|samples| clscope_cpu::profile(&trace, samples, progress));
    let mut profile = profile.or_else(|| scene.plan.scope.lines.map(|_| Ok(Profile::default())));
    if scene.plan.scope.captures() {
        let (gathered, lines) =
            (Gathered::from(&trace, progress), profile.as_mut().and_then(|profile| profile.as_mut().ok()));
        findings.extend(use_captures(scene.plan, &trace, &gathered, lines, taken.spools, is_interrupted));
    }
    profile.into_iter().for_each(|profile| store(&folder.own.join(layout::PROFILE), profile));

    let mut report = crate::traces::report(&trace, progress);
    if let Some((path, bytes)) = trace.survey_to_keep() {
        write_whole(&path, &bytes).unwrap_or_else(|error| log::warn!("cannot keep the survey: {error}"));
    }
    findings.extend(diagnose::after_run(scene, &report, &trace));
    if !findings.is_empty() {
        findings.iter().for_each(|problem| log::warn!("{}: {problem}", problem.code));
        manifest.problems.extend(findings.iter().cloned());
        folder.write_manifest(&manifest).unwrap_or_else(|error| log::warn!("cannot store the problems: {error}"));
        report.add_problems(findings);
    }
    Ok(report)
}

fn use_captures(
    plan: &Plan,
    trace: &Trace,
    gathered: &Gathered,
    mut profile: Option<&mut Profile>,
    spools: Option<Spools>,
    is_interrupted: &dyn Fn() -> bool,
) -> Vec<Problem> {
    let (scope, launcher) = (&plan.scope, &trace.launchers[0]);
    let programs = captures::programs(gathered, launcher);
    // Ctrl-C ends the replays, and what has been measured is kept.
    let was_interrupted = Cell::new(false);
    let is_interrupted = &|| {
        was_interrupted.set(was_interrupted.get() || is_interrupted());
        was_interrupted.get()
    };
    let (environment, folder) = (plan.environment.clone(), plan.folder.clone());
    let replayer = Replayer { environment, folder, time_limit: scope.replays.time, is_interrupted };
    let mut replays = Replays::new(gathered, &programs, launcher, &scope.replays, replayer);

    let bar = text::ProgressBar::new("clscope: replaying kernels");
    if let Some((profile, method)) =
        profile.as_mut().zip(scope.lines.map(Method::here)).filter(|&(_, method)| method != Method::CpuSamples)
    {
        lines::complete(profile, method, &mut replays, &|done| bar.show(done));
        profile.problems.extend(scope.lines.and_then(Method::substitution));
    }
    if let Some(spools) = spools {
        let lines = profile.map_or(&[][..], |profile| &profile.kernels);
        store(
            &launcher.folder.join(layout::COUNTERS),
            Ok(counters::measure(trace, spools, &mut replays, lines, &|done| bar.show(done))),
        );
    }
    captures::keep(&scope.wanted, gathered, programs, launcher)
}

fn store(path: &Path, found: io::Result<impl Serialize>) {
    let stored = found.and_then(|found| write_whole(path, &serde_json::to_vec(&found)?));
    stored.unwrap_or_else(|error| text::tell_error(&format!("cannot store {}: {error}", path.display())));
}

fn open(folder: &TraceFolder) -> Result<Trace, OpenError> {
    let mut trace = Trace::open_launcher(&folder.own)?;
    // Our own lock is still held, but the run is over.
    trace.launchers.iter_mut().for_each(|launcher| launcher.live = false);
    Ok(trace)
}
