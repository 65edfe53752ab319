//! Adds to a sealed trace what can be found out only here and now, while the binaries, the headers
//! and the drivers are at hand.

use std::cell::Cell;

use clscope_analysis::Report;
use clscope_cpu::Samples;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::capture::Gathered;
use clscope_model::manifest::Manifest;
use clscope_model::profile::Profile;
use clscope_model::{OpenError, Problem, Progress, Trace};

use super::folder::{TraceFolder, write_whole};
use super::{call_sites, captures};
use crate::diagnose::{self, Scene};
use crate::replays::Replayer;
use crate::replays::lines::{Measurer, Method};
use crate::text;

pub fn report(
    scene: &Scene<'_>,
    folder: &TraceFolder,
    mut manifest: Manifest,
    samples: Option<Samples>,
    status: u8,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Report, OpenError> {
    let bar = text::ProgressBar::new("clscope: reading the trace");
    let progress: Progress<'_> = &|done| {
        bar.show(done);
        if is_interrupted() {
            captures::abandon(&folder.own);
            text::tell(&format!("interrupted before the summary; all calls are in {}", folder.trace.display()));
            std::process::exit(status.into());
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
    let (scope, launcher) = (&scene.plan.scope, &trace.launchers[0]);
    let mut profile =
        samples.map_or_else(|| Ok(Profile::default()), |samples| clscope_cpu::profile(&trace, samples, progress));
    if scope.captures() {
        let gathered = Gathered::from(&trace, progress);
        let programs = captures::programs(&gathered, launcher);
        if let (Ok(profile), Some(method)) = (&mut profile, scope.lines.filter(|&method| method != Method::CpuSamples))
        {
            // Ctrl-C ends the replays, and what has been measured is kept.
            let was_interrupted = Cell::new(false);
            let is_interrupted = &|| {
                was_interrupted.set(was_interrupted.get() || is_interrupted());
                was_interrupted.get()
            };
            let (environment, folder) = (scene.plan.environment.clone(), scene.plan.folder.clone());
            let replayer = Replayer { environment, folder, time_limit: scope.replays.time, is_interrupted };
            let (limits, gathered, captures) = (&scope.replays, &gathered, &programs);
            let bar = text::ProgressBar::new("clscope: replaying kernels");
            Measurer { method, limits, replayer, gathered, captures, launcher, no_gpu_samples: None }
                .complete(profile, &|done| bar.show(done));
        }
        findings.extend(captures::keep(&scope.wanted, &gathered, programs, launcher));
    }
    if scope.lines.is_some() {
        let stored =
            profile.and_then(|profile| write_whole(&folder.own.join(layout::PROFILE), &serde_json::to_vec(&profile)?));
        stored.unwrap_or_else(|error| text::tell_error(&format!("cannot store the line costs: {error}")));
    }

    let mut report = Report::of(&trace, progress);
    findings.extend(diagnose::after_run(scene, &report, &trace));
    if !findings.is_empty() {
        findings.iter().for_each(|problem| log::warn!("{}: {problem}", problem.code));
        manifest.problems.extend(findings.iter().cloned());
        folder.write_manifest(&manifest).unwrap_or_else(|error| log::warn!("cannot store the problems: {error}"));
        report.add_problems(findings);
    }
    Ok(report)
}

fn open(folder: &TraceFolder) -> Result<Trace, OpenError> {
    let mut trace = Trace::open(folder.own.parent().unwrap_or(&folder.trace))?;
    // Our own lock is still held, but the run is over.
    trace.launchers.iter_mut().for_each(|launcher| launcher.live = false);
    Ok(trace)
}
