//! One kernel's samples, placed on its lines and instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use clscope_model::manifest::Manifest;
use clscope_model::profile::{Frame, Hotspot, Instruction, KernelLines, Part, SourceFile, Table};
use clscope_model::{Origin, Run};
use rustc_hash::FxHashMap;

use crate::attribute::{CodeAddress, Count, Hit, Recorded, Row};
use crate::sources::Sources;
use crate::{Samples, hotspots, os, problems};

const METHOD: &str = "cpu-samples";

pub struct Context<'a> {
    pub run: &'a Run,
    pub recorded: &'a Recorded,
    pub samples: &'a Samples,
    pub manifest: &'a Manifest,
}

struct Placed {
    stack: Vec<Frame>,
    symbol: String,
    count: Count,
}

/// An instruction in a block that has samples.
struct HotInstruction {
    listed: Instruction,
    stack: Vec<Frame>,
    vector_bits: Option<u16>,
    block_periods: u64,
}

/// One kernel's line costs. Adds its stacks to `hotspots` too.
pub fn lines(
    row: &Row,
    hits: &FxHashMap<Hit, Count>,
    context: &Context<'_>,
    hotspots: &mut Vec<Hotspot>,
) -> KernelLines {
    let Context { run, samples, .. } = context;
    let (identity, device) = (&run.kernels[row.kernel], &run.devices[row.device]);
    let periods: u64 = hits.values().map(|count| count.periods).sum();
    let mhz = device.clock_mhz.filter(|&mhz| mhz > 0).or_else(os::clock_mhz);
    let period_cycles = samples.period_cycles.or(mhz.map(|mhz| mhz * samples.period_ns / 1000));
    let mut kernel = KernelLines {
        name: identity.name.clone(),
        build: identity.build.map(|build| run.builds[build].id.clone()),
        device: device.label.clone(),
        estimated: samples.period_cycles.is_none() || periods == 0,
        dispatches: row.dispatches,
        total_ns: (row.dispatches > 0).then_some(row.total_ns),
        cycles: period_cycles.filter(|_| periods > 0).and_then(|cycles| (cycles * periods).checked_div(row.dispatches)),
        samples: hits.values().map(|count| count.samples).sum(),
        ..KernelLines::default()
    };

    let parts = identity.build.map(|build| run.compiled_parts(build)).unwrap_or_default();
    let mut sources = Sources::new(&parts, Path::new(&context.manifest.working_directory));
    let placed: Vec<_> = hits.iter().map(|(hit, &count)| place(hit, count, &mut sources, context)).collect();
    let (instructions, is_borrowed) = hot_instructions(hits, &mut sources, context);
    sources.outline_around(placed.iter().flat_map(|placed| &placed.stack));
    let obstacle = match run.origin_of(row.kernel) {
        Origin::Source => problems::obstacle(row, &parts, context),
        _ => problems::obstacle_without_source(row, &sources, kernel.samples, context),
    };
    let names = [&*run.display_name(row.kernel), &identity.name];
    hotspots.extend(placed.iter().map(|placed| hotspot(names, placed, &sources.files, samples.period_ns)));

    let mut table = Table::new(&sources.files);
    placed
        .iter()
        .for_each(|placed| table.add(&placed.stack, &placed.symbol, placed.count.periods as f64, placed.count.samples));
    for hot in instructions.iter().filter(|hot| hot.block_periods > 0) {
        hot.vector_bits.into_iter().for_each(|bits| table.add_width(&hot.stack, bits, hot.block_periods as f64));
    }
    let only_line = only_statement(&kernel.name, &sources.files).filter(|_| obstacle.is_none() && hits.is_empty());
    if let Some(line) = only_line {
        table.add(&[line], "", 1.0, 0);
        kernel.cycles = mhz.and_then(|mhz| (row.total_ns * mhz / 1000).checked_div(row.dispatches));
    }
    table.fill(&mut kernel);
    kernel.instructions = instructions.into_iter().map(|hot| hot.listed).collect();
    // With no method, a replay of the source is counted.
    let has_use_for_samples = !hits.is_empty() && !problems::is_unreplaced_binary(row, run);
    kernel.method = (obstacle.is_none() || has_use_for_samples).then(|| METHOD.to_owned());
    match obstacle {
        Some(obstacle) => {
            kernel.lines.retain(|line| line.own.samples > 0);
            kernel.problems.push(obstacle);
        }
        None => kernel.problems = problems::doubts(&kernel, only_line.is_some(), is_borrowed, samples),
    }
    kernel.problems.extend(problems::changed_source(row, &sources, context));
    kernel.problems.extend(problems::slowed_by_line_table(&kernel, hits, samples));
    kernel
}

fn place(hit: &Hit, count: Count, sources: &mut Sources, context: &Context<'_>) -> Placed {
    let image = |at: &CodeAddress| &context.recorded.code[at.code].image;
    let mut stack = Vec::new();
    for link in hit.at.iter().chain(&hit.callers) {
        stack.extend(sources.frames(&image(link).places(link.address)));
    }
    sources.drop_wrappers(&mut stack);
    let symbol = match &hit.at {
        Ok(at) => image(at)
            .function_at(at.address)
            .map(|function| image(at).functions[function].readable_name())
            .unwrap_or_default(),
        Err(location) => hotspots::module_name(context.samples.module(*location)),
    };
    Placed { stack, symbol, count }
}

/// The start of the instruction that has a hit's cost. A library's code is not listed, so its hits go to the call.
fn instruction_of(hit: &Hit, context: &Context<'_>) -> Option<CodeAddress> {
    let at = hit.at.ok().or(hit.callers.first().copied())?;
    let image = &context.recorded.code[at.code].image;
    let listing = image.listing(image.function_at(at.address)?);
    Some(CodeAddress { address: listing.instructions[listing.index_of(at.address)?].address(), ..at })
}

/// The instructions of blocks that have samples, and whether any of their lines are borrowed from a debug copy.
fn hot_instructions(
    hits: &FxHashMap<Hit, Count>,
    sources: &mut Sources,
    context: &Context<'_>,
) -> (Vec<HotInstruction>, bool) {
    let mut counts = BTreeMap::<CodeAddress, Count>::new();
    for (hit, count) in hits {
        let Some(at) = instruction_of(hit, context) else { continue };
        let sum = counts.entry(at).or_default();
        sum.samples += count.samples;
        // Periods weigh vector widths, and time in a library says nothing of the code around its call.
        sum.periods += if hit.at.is_ok() { count.periods } else { 0 };
    }
    let image = |code: usize| &context.recorded.code[code].image;
    let functions: BTreeSet<_> =
        counts.keys().filter_map(|at| Some((at.code, image(at.code).function_at(at.address)?))).collect();

    let (mut hot, mut is_borrowed) = (Vec::new(), false);
    for (code, function) in functions {
        let (image, count_at) =
            (image(code), |address| counts.get(&CodeAddress { code, address }).copied().unwrap_or_default());
        let (listing, function) = (image.listing(function), &image.functions[function]);
        let mut symbol = Some(function.readable_name());
        is_borrowed |= listing.is_borrowed();
        for block in listing.instructions.chunk_by(|a, b| a.block == b.block) {
            let block_periods = block.iter().map(|instruction| count_at(instruction.address()).periods).sum();
            let has_samples = block.iter().any(|instruction| count_at(instruction.address()).samples > 0);
            for instruction in block.iter().filter(|_| has_samples) {
                let (address, stack) = (instruction.address(), sources.frames(&image.places(instruction.address())));
                let (file, line) =
                    stack.first().map(|frame| (sources.files[frame.file].name.clone(), frame.line)).unzip();
                let listed = Instruction {
                    symbol: symbol.take(),
                    address,
                    text: instruction.text(),
                    file,
                    line,
                    samples: count_at(address).samples,
                    ..Instruction::default()
                };
                hot.push(HotInstruction { listed, stack, vector_bits: instruction.vector_bits(), block_periods });
            }
        }
    }
    (hot, is_borrowed)
}

/// The kernel's only statement, if it has just one. Such a kernel needs no samples, however brief it is.
fn only_statement(name: &str, files: &[SourceFile]) -> Option<Frame> {
    let mut lines = BTreeSet::new();
    for (file, SourceFile { outline, .. }) in files.iter().enumerate() {
        for span in outline.functions.iter().filter(|span| span.function == name) {
            let loops = outline.loops.iter().map(|span| span.lines.start());
            lines.extend(
                outline
                    .statements
                    .iter()
                    .chain(loops)
                    .filter(|line| span.lines.contains(line))
                    .map(|&line| Frame { file, line }),
            );
        }
    }
    lines.first().copied().filter(|_| lines.len() == 1)
}

fn hotspot([display_name, kernel]: [&str; 2], placed: &Placed, files: &[SourceFile], period_ns: u64) -> Hotspot {
    let function = |frame: &Frame| Some(files[frame.file].outline.function_at(frame.line)?.function.clone());
    let mut stack: Vec<_> =
        std::iter::once(kernel.to_owned()).chain(placed.stack.iter().rev().filter_map(function)).collect();
    stack.dedup();
    stack[0] = display_name.to_owned();
    let file_name = |frame: &Frame| Path::new(&files[frame.file].name).file_name().unwrap_or_default().display();
    stack.push(
        placed
            .stack
            .first()
            .map_or_else(|| placed.symbol.clone(), |frame| format!("{}:{}", file_name(frame), frame.line)),
    );
    Hotspot { part: Part::Kernels, stack, cpu_ns: placed.count.periods * period_ns }
}
