//! The steps from a capture to its lines' counts.

use std::path::Path;

use clscope_format::api::cl;
use clscope_format::problem::Code as ProblemCode;
use clscope_model::capture::Step;
use clscope_model::profile::{KernelLines, SourceFile};
use clscope_model::{Problem, count_of};
use clscope_replay::Reference;

use crate::estimate::{Estimate, Weights};
use crate::patterns::{Granules, Log, Patterns};
use crate::plan::{Edit, Plan};
use crate::rewrite::{self, Purpose, STRIPES, words_in_stripe};
use crate::source::Sources;
use crate::syntax::{self, Code};
use crate::{METHOD, cannot_count, lines};

const CACHE_LINE_SIZE: u32 = 0x101D;
/// GPUs fetch a cache line in parts of this size.
const SECTOR: u64 = 32;

struct Rewriter<'a> {
    sources: &'a Sources,
    parts: Vec<Code<'a>>,
    plan: Plan,
    edits: Vec<Vec<Edit>>,
}

/// A rewritten kernel's outputs, and what it left in its own buffer.
type Ran = (Vec<Vec<u8>>, Vec<u32>);

/// Fills in `lines`. The patterns come last and may take the process down, so `tell` is given the counts without them first.
pub fn measure(
    reference: &mut Reference<'_>,
    mut lines: KernelLines,
    cache: Option<&Path>,
    tell: &mut dyn FnMut(&KernelLines),
) -> Result<KernelLines, Problem> {
    let device = reference.device();
    let sources = Sources::of(reference.replayable, device)?;
    let rewriter = Rewriter::new(&sources, &lines.name)?;
    let plan = &rewriter.plan;

    let (outputs, words) = rewriter.run(reference, Purpose::Count, STRIPES * words_in_stripe(plan))?;
    reference.accept("rewritten copy", &outputs, &mut lines)?;
    let (counts, most_trips) = totals(&words, plan);
    let (items, finished) =
        (reference.replayable.capture.original.global.iter().product::<u64>(), counts[plan.functions[0].entry]);
    if finished != items {
        return Err(cannot_count(format!(
            "only {} of its {} got as far as reporting",
            count_of(finished, ""),
            count_of(items, "work-item")
        )));
    }

    let weights = Weights::of(device, cache)
        .map_err(|failure| cannot_count("the benchmark of its device failed").with_evidence([failure.message]))?;
    let measured_ns = lines.replay.as_mut().map_or(0, |replay| (replay.launches = 1, replay.replay_ns).1);
    lines.cycles =
        device.number(cl::DEVICE_MAX_CLOCK_FREQUENCY).filter(|&mhz| mhz > 0).map(|mhz| measured_ns * mhz / 1000);
    (lines.method, lines.estimated) = (Some(METHOD.to_owned()), true);
    let footprint = reference.buffers.inputs.iter().map(|input| input.len() as u64).sum();
    let finish = |patterns: Result<Patterns, Problem>| {
        let mut lines = lines.clone();
        let patterns = patterns.unwrap_or_else(|failure| {
            let message = format!("{} has no strides or divergence, and a rougher estimate. {failure}", lines.name);
            lines.problems.push(
                Problem::note(ProblemCode::NoAccessPatterns, message, "Its counts stand.")
                    .with_evidence(failure.evidence),
            );
            Patterns::default()
        });
        let estimate = Estimate {
            plan,
            counts: &counts,
            patterns: &patterns,
            weights: &weights,
            is_cpu: device.is_cpu(),
            footprint,
            measured_ns,
        };
        lines::fill(&estimate, &most_trips, &sources.files, &mut lines);
        KernelLines { work: Some(estimate.work()), ..lines }
    };
    tell(&finish(Err(failure("The copy that logs them crashed or hung."))));
    Ok(finish(rewriter.sample(reference, &counts)))
}

fn failure(message: &str) -> Problem {
    Problem { message: message.to_owned(), ..cannot_count("") }
}

/// Each region's count, and each loop's most trips.
fn totals(words: &[u32], plan: &Plan) -> (Vec<u64>, Vec<u64>) {
    let stripes = || words.chunks(words_in_stripe(plan));
    let count = |region: usize| {
        stripes().map(|stripe| u64::from(stripe[2 * region]) + (u64::from(stripe[2 * region + 1]) << 32)).sum()
    };
    let most = |index: usize| stripes().map(|stripe| stripe[2 * plan.regions.len() + index].into()).max().unwrap_or(0);
    ((0..plan.regions.len()).map(count).collect(), (0..plan.loops.len()).map(most).collect())
}

fn explain(error: syntax::Error, files: &[SourceFile]) -> Problem {
    let (what, frame) = match error {
        syntax::Error::NoKernel => {
            return cannot_count("its definition is not in the source, as far as clscope reads it");
        }
        syntax::Error::Unbalanced(frame) => ("a bracket has no partner".to_owned(), frame),
        syntax::Error::TooDeep(frame) => (format!("it nests deeper than the limit of {}", syntax::MAX_DEPTH), frame),
        syntax::Error::Unexpected(frame) => ("a statement is not understood".to_owned(), frame),
    };
    cannot_count(format!("{what}, at line {} of {}", frame.line, files[frame.file].name))
}

impl<'a> Rewriter<'a> {
    fn new(sources: &'a Sources, kernel: &str) -> Result<Self, Problem> {
        let read = || {
            let parts = sources.units.iter().map(Code::new).collect::<Result<Vec<_>, _>>()?;
            let (plan, edits) = syntax::read(&parts, kernel)?;
            Ok(Self { sources, parts, plan, edits })
        };
        read().map_err(|error| explain(error, &sources.files))
    }

    fn run(&self, reference: &Reference<'_>, purpose: Purpose<'_>, words: usize) -> Result<Ran, Problem> {
        let (device, mut recipe) = (reference.device(), reference.replayable.recipe.clone());
        for (index, part) in recipe.parts_mut().into_iter().filter(|part| part.source().is_some()).enumerate() {
            let text = rewrite::print(&self.parts[index], &self.edits[index], &self.plan, purpose, index);
            (part.step, part.options) = (
                Step::Source { text: text.into(), headers: Vec::new() },
                format!("{} -w", self.sources.units[index].options),
            );
        }
        let program = device
            .build(&recipe)
            .map_err(|failure| cannot_count("its rewritten copy does not build").with_evidence(failure.evidence))?;
        let (kernel, buffer) =
            (program.kernel(&reference.replayable.capture.kernel)?, device.buffer(&vec![0; words * 4])?);
        kernel.set_buffer(reference.buffers.dispatch.arguments.len(), &buffer)?;
        let outputs = reference.runner_of(&kernel).output()?;
        Ok((outputs, device.read(&buffer)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()))
    }

    fn sample(&self, reference: &mut Reference<'_>, counts: &[u64]) -> Result<Patterns, Problem> {
        let Some(log) = Log::new(&self.plan, counts) else { return Ok(Patterns::default()) };
        let ran = self.run(reference, Purpose::Sample(&log), log.words());
        let (outputs, words) =
            ran.map_err(|cause| Problem { message: "The copy that logs them does not build or run.".into(), ..cause })?;
        if reference.judge(&outputs)? == Some(false) {
            return Err(failure("The copy that logs them gave another output."));
        }
        let device = reference.device();
        let line = device.number(CACHE_LINE_SIZE).filter(|&size| size >= SECTOR).unwrap_or(64);
        Ok(log.read(&words, &self.plan, Granules { line, sector: if device.is_cpu() { line } else { SECTOR } }))
    }
}
