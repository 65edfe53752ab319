//! Adds to a sealed trace what can be found out only here and now, while the binaries, the headers
//! and the drivers are at hand.

use clscope_analysis::Report;
use clscope_cpu::Samples;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::manifest::Manifest;
use clscope_model::{OpenError, Problem, Progress, Trace};

use super::call_sites;
use super::folder::{TraceFolder, write_whole};
use crate::diagnose::{self, Scene};
use crate::text;

pub fn report(
    scene: &Scene<'_>,
    folder: &TraceFolder,
    mut manifest: Manifest,
    samples: Option<Samples>,
    progress: Progress<'_>,
) -> Result<Report, OpenError> {
    let mut findings = Vec::new();
    if scene.plan.scope.call_sites {
        let (run, layers) = (open(folder)?.walk(&mut (), progress), scene.plan.environment.list(layout::env::LAYERS));
        findings.extend(call_sites::resolve(&run, &layers, &folder.own).unwrap_or_else(|error| {
            let message = format!("The call sites could not be stored: {error}.");
            Some(Problem::warning(Code::NoCallSites, message, "Record to a disk with room (-o)."))
        }));
    }
    let trace = open(folder)?;
    if let Some(samples) = samples {
        let profile = clscope_cpu::profile(&trace, samples, progress);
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
