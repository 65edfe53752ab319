//! From a listing to what is stored and shown.

use std::collections::BTreeMap;

use clscope_model::profile::{Frame, Instruction, KernelLines, MachineCode, Mix, SourceFile};

use crate::executions::{Estimate, Source, estimate, origins};
use crate::graph::Graph;
use crate::waits::awaited_loads;
use crate::{Decoded, Listing};

/// What says how often the instructions ran.
#[derive(Clone, Copy)]
pub enum Executions<'a> {
    Unknown,
    /// The exact counts of a dispatch's lines, and its work-items.
    Counted(&'a KernelLines, u64),
    /// The GPU's own count for each instruction, and the work-items.
    Measured(&'a [u64], u64),
}

impl Listing {
    pub fn describe(&self, kernel: &str, files: &[SourceFile], executions: Executions<'_>) -> MachineCode {
        let (code, graph) = (&self.instructions[..], Graph::of(&self.instructions));
        let counted = if let Executions::Counted(lines, _) = executions { Some(lines) } else { None };
        let source = Source::new(files, kernel, counted);
        let origins = origins(code, &graph, &source);

        let (mut each, mut unrolling) = (vec![None; code.len()], vec![None; graph.loops.len()]);
        let work_items = match executions {
            Executions::Unknown => None,
            Executions::Measured(measured, work_items) => {
                each.iter_mut().zip(measured).for_each(|(known, &count)| *known = Some(count));
                Some(work_items)
            }
            Executions::Counted(_, work_items) => {
                let Estimate { executions, unrolled } = estimate(code, &graph, &source, &origins, work_items);
                for (block, runs) in graph.blocks.iter().zip(executions) {
                    each[block.clone()].fill(runs.map(|runs| runs.round() as u64));
                }
                unrolling = unrolled;
                Some(work_items)
            }
        };
        let listed = |((decoded, executions), loads): ((&Decoded, Option<u64>), std::collections::BTreeSet<usize>)| {
            Instruction {
                symbol: decoded.symbol.clone(),
                address: decoded.address,
                text: decoded.text.clone(),
                file: decoded.frame().map(|frame| files[frame.file].name.clone()),
                line: decoded.frame().map(|frame| frame.line),
                class: Some(decoded.class),
                executions,
                waits_for: loads.into_iter().map(|load| code[load].address).collect(),
                ..Instruction::default()
            }
        };
        let instructions = Vec::from_iter(code.iter().zip(each).zip(awaited_loads(code, &graph)).map(listed));

        let texts = Vec::from_iter(files.iter().map(|file| Vec::from_iter(file.text.lines())));
        let mix_at = |frame: Option<Frame>| {
            frame.map_or_else(Mix::default, |Frame { file, line }| Mix {
                file: Some(files[file].name.clone()),
                first_line: line,
                last_line: line,
                text: texts[file]
                    .get(line as usize - 1)
                    .map_or("", |text| text.trim_start_matches('\u{feff}'))
                    .to_owned(),
                ..Mix::default()
            })
        };
        let mut lines = BTreeMap::new();
        for (frame, instruction) in code.iter().map(Decoded::frame).zip(&instructions) {
            lines.entry((frame.is_none(), frame)).or_insert_with(|| mix_at(frame)).add(instruction);
        }
        let mut loops = Vec::new();
        for ((repeated, origin), unrolled) in graph.loops.iter().zip(&origins).zip(unrolling) {
            let first = &code[graph.blocks[repeated.header].start];
            let span = origin.as_ref().map(|origin| &source.loops[origin.source_loop]);
            let mut mix =
                Mix { address: Some(first.address), unrolled, ..mix_at(span.map(|it| it.first).or(first.frame())) };
            span.into_iter().for_each(|span| mix.last_line = span.last_line);
            repeated
                .blocks
                .iter()
                .flat_map(|&block| &instructions[graph.blocks[block].clone()])
                .for_each(|it| mix.add(it));
            loops.push(mix);
        }
        loops.sort_by_key(|mix| mix.address);
        let is_measured = matches!(executions, Executions::Measured(..));
        let (target, lines) = (self.target.clone(), lines.into_values().collect());
        MachineCode { target, work_items, is_measured, instructions, lines, loops }
    }
}
