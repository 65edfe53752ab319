//! The steps from a capture to its lines' counts, and to its savings.

use std::path::Path;

use clscope_format::api::cl;
use clscope_format::problem::Code;
use clscope_model::profile::KernelLines;
use clscope_model::{Problem, Severity};
use clscope_replay::Reference;

use crate::estimate::{Estimate, Weights};
use crate::patterns::{Granules, Log, Patterns, WAVE};
use crate::rewrite::counters::{self, Totals};
use crate::rewrite::{Barriers, Instruments};
use crate::rewriter::Rewriter;
use crate::savings::Experiments;
use crate::source::Sources;
use crate::{METHOD, cannot_count, exactness, lines};

const CACHE_LINE_SIZE: u32 = 0x101D;
/// GPUs fetch a cache line in parts of this size.
const SECTOR: u64 = 32;

/// Fills in `lines`. The patterns come last and may take the process down, so `tell` is given the counts without them first.
pub fn measure(
    reference: &mut Reference<'_>,
    lines: KernelLines,
    cache: Option<&Path>,
    tell: &mut dyn FnMut(&KernelLines),
) -> Result<KernelLines, Problem> {
    measure_with(reference, lines, cache, false, tell)
}

/// As [`measure`], and then measures savings if asked. `tell` is given what stands before each of their builds.
pub fn measure_with(
    reference: &mut Reference<'_>,
    mut lines: KernelLines,
    cache: Option<&Path>,
    with_savings: bool,
    tell: &mut dyn FnMut(&KernelLines),
) -> Result<KernelLines, Problem> {
    let device = reference.device();
    let sources = Sources::of(reference.replayable, device)?;
    let rewriter = Rewriter::new(&sources, &lines.name)?;
    exactness::check_program_variables(&rewriter)?;
    let counted = count(&rewriter, reference, &mut lines)?;
    let Totals { counts, most_trips } = &counted.totals;

    let weights = Weights::of(device, cache)
        .map_err(|failure| cannot_count("the benchmark of its device failed").with_evidence([failure.message]))?;
    let measured_ns = lines.replay.as_mut().map_or(0, |replay| (replay.launches = 1, replay.replay_ns).1);
    lines.cycles =
        device.number(cl::DEVICE_MAX_CLOCK_FREQUENCY).filter(|&mhz| mhz > 0).map(|mhz| measured_ns * mhz / 1000);
    (lines.method, lines.estimated) = (Some(METHOD.to_owned()), true);
    let footprint = reference.buffers.inputs.iter().map(|input| input.len() as u64).sum();
    let (plan, is_cpu, patterns) = (&rewriter.plan, device.is_cpu(), &Patterns::default());
    let rough = Estimate { plan, counts, patterns, weights: &weights, is_cpu, footprint, measured_ns };
    let finish = |estimate: &Estimate<'_>, lines: &KernelLines, experiments: Option<&Experiments<'_>>| {
        let mut lines = KernelLines { work: Some(estimate.work()), ..lines.clone() };
        lines::fill(estimate, most_trips, experiments, &sources.files, &mut lines);
        lines
    };

    let mut unsampled = lines.clone();
    unsampled.problems.push(no_patterns(&lines.name, "The copy that logs them did not finish."));
    tell(&finish(&rough, &unsampled, None));
    let patterns = sample(&rewriter, reference, &counted, &lines.name).unwrap_or_else(|problem| {
        lines.problems.push(problem);
        Patterns::default()
    });
    let estimate = Estimate { patterns: &patterns, ..rough };
    if !with_savings {
        return Ok(finish(&estimate, &lines, None));
    }
    let mut experiments = Experiments::plan(&rewriter, &estimate, reference, &counted);
    let ran = experiments.run(reference, &mut |so_far| tell(&finish(&estimate, &lines, Some(so_far))));
    lines.problems.extend(ran.err().map(|failure| Problem { severity: Severity::Warning, ..failure }));
    Ok(finish(&estimate, &lines, Some(&experiments)))
}

/// What the copy that counts found.
pub struct Counted {
    pub totals: Totals,
    /// How long it ran.
    pub ns: u64,
    /// What it took to count truly, which other copies need too.
    pub barriers: Barriers,
}

fn count(rewriter: &Rewriter<'_>, reference: &mut Reference<'_>, lines: &mut KernelLines) -> Result<Counted, Problem> {
    let items = reference.replayable.capture.original.global.iter().product();
    let attempt = |barriers| {
        let instruments = Instruments { counts: true, barriers, ..Instruments::default() };
        let mut copy = rewriter.build(reference, instruments, counters::words(&rewriter.plan))?;
        let (ns, deviations) = reference.try_out(&copy.kernel)?;
        let totals = Totals::read(&copy.take_words(reference)?, &rewriter.plan);
        exactness::check_balances(rewriter, &totals.counts, items)
            .map(|()| (Counted { totals, ns, barriers }, deviations))
    };
    let (counted, deviations) = match reference.device().is_cpu() && rewriter.plan.barriers > 0 {
        true if rewriter.has_conditional_barriers() => {
            attempt(Barriers::Closed).or_else(|_| attempt(Barriers::Watched))
        }
        true => attempt(Barriers::Watched),
        false => attempt(Barriers::Trusted),
    }?;
    reference.accept_deviations("rewritten copy", &deviations, lines).map(|()| counted)
}

fn no_patterns(kernel: &str, cause: &str) -> Problem {
    let message = format!("{kernel} has no strides or divergence, and a rougher estimate. {cause}");
    Problem::note(Code::NoAccessPatterns, message, "Its counts stand.")
}

fn sample(
    rewriter: &Rewriter<'_>,
    reference: &mut Reference<'_>,
    counted: &Counted,
    kernel: &str,
) -> Result<Patterns, Problem> {
    let Some(log) = Log::new(&rewriter.plan, &counted.totals.counts) else { return Ok(Patterns::default()) };
    let mut run = || {
        let mut copy = rewriter.build(
            reference,
            Instruments { log: Some(&log), barriers: counted.barriers, ..Instruments::default() },
            log.words(),
        )?;
        let (_, deviations) = reference.try_out(&copy.kernel)?;
        Ok((copy.take_words(reference)?, reference.verdict(&deviations)?))
    };
    let (words, verdict) = run().map_err(|cause: Problem| {
        no_patterns(kernel, "The copy that logs them does not build or run.").with_evidence(cause.evidence)
    })?;
    if !verdict.is_acceptable() {
        return Err(no_patterns(kernel, "The copy that logs them gave another output."));
    }
    let device = reference.device();
    let line = device.number(CACHE_LINE_SIZE).filter(|&size| size >= SECTOR).unwrap_or(64);
    let granules = Granules { line, sector: if device.is_cpu() { line } else { SECTOR } };
    Ok(log.read(&words, &rewriter.plan, granules, wave_size(reference)))
}

/// The work-items of the unedited kernel that run in step. Intel's compiler chooses 8, 16 or 32 for each kernel.
fn wave_size(reference: &Reference<'_>) -> usize {
    let (device, kernel) = (reference.device(), &reference.kernel);
    let size = match device.text(cl::DEVICE_EXTENSIONS).contains("cl_intel_required_subgroup_size") {
        _ if device.is_cpu() => None,
        true => kernel.sub_group_size(),
        false => kernel.work_group_info(cl::KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE).pop().filter(|&size| size == 64),
    };
    size.filter(|size| matches!(size, 8 | 16 | 32 | 64)).map_or(WAVE, |size| size as usize)
}
