//! Estimates lines' work again, by how often their machine instructions run.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use super::{CostEstimate, LineEstimate, Time, fit};
use crate::profile::{Frame, Instruction, InstructionClass, KernelLines, Line, MachineCode, SourceFile};

/// What an instruction takes when too few work-items run to hide its latency.
const LONE_INSTRUCTION_NS: f64 = 4.0;
/// The waits get the time that the instructions leave, within these multiples of their first estimate.
const WAIT_SCALE: std::ops::RangeInclusive<f64> = 0.1..=2.0;
/// Machine code with less of its work on known lines says too little.
const LEAST_PLACED: f64 = 0.8;

/// An instruction's executions, as so many simple ones.
fn weighed(instruction: &Instruction) -> f64 {
    let weight = match instruction.class {
        Some(InstructionClass::Special | InstructionClass::Scratch) => 4.0,
        Some(InstructionClass::Local) => 2.0,
        _ => 1.0,
    };
    instruction.executions.unwrap_or(0) as f64 * weight
}

/// The machine code of one line.
struct LineCode<'a> {
    /// The line's own exact count.
    executions: u64,
    instructions: Vec<&'a Instruction>,
}

impl LineCode<'_> {
    /// The work, with that of the lanes that are held up. Where a branch has become a predicate, an instruction's count
    /// has those lanes already.
    fn work(&self, waste: f64) -> f64 {
        let held = |it: &Instruction| self.executions as f64 * waste / it.executions.unwrap_or(0).max(1) as f64;
        self.instructions.iter().map(|it| weighed(it) * held(it).min(waste).max(1.0)).sum()
    }

    /// The loops and branches inside a built-in function have no counts.
    fn is_counted(&self) -> bool {
        self.instructions.iter().all(|instruction| instruction.executions.is_some())
    }
}

impl KernelLines {
    /// Works out estimated shares again if there is machine code to go by, and discards what they were estimated from.
    pub fn settle_estimate(&mut self) {
        let Some(mut estimate) = self.estimate.take() else { return };
        let Some((code, replay)) = self.machine_code.as_ref().zip(self.replay.as_ref()) else { return };
        if !estimate.take_work_from(code, &self.lines) {
            return;
        }
        let launch_ns = self.work.map_or(0, |work| work.launch_ns).min(replay.replay_ns / 2);
        estimate.fit_waits_into((replay.replay_ns - launch_ns) as f64);

        let counted = take(&mut self.lines).into_iter().map(|line| ((line.file.clone(), line.line), line));
        let mut counted = HashMap::<_, _>::from_iter(counted);
        (self.loops, self.functions, self.avoidable) = Default::default();
        let files =
            Vec::from_iter(take(&mut estimate.files).into_iter().map(|(name, text)| SourceFile::new(name, text)));
        estimate.fill_keeping(fit::HIDDEN_IN_MACHINE_CODE, &files, self);
        for line in &mut self.lines {
            if let Some(earlier) = counted.remove(&(line.file.clone(), line.line)) {
                (line.executions, line.counted) = (earlier.executions, earlier.counted);
            }
        }
        let savings = take(&mut self.savings);
        self.set_savings(savings, self.experimented);
    }
}

impl CostEstimate {
    /// Replaces the lines' work by that of their instructions, unless too little is known of those.
    fn take_work_from(&mut self, code: &MachineCode, shown: &[Line]) -> bool {
        let Some(work_items) = code.work_items else { return false };
        let numbers = HashMap::<_, _>::from_iter(self.files.iter().enumerate().map(|(file, (name, _))| (name, file)));
        let frame_of = |name, line| Some(Frame { file: *numbers.get(name)?, line });
        let mut by_frame = BTreeMap::from_iter(shown.iter().filter_map(|line| {
            let code = LineCode { executions: line.executions.unwrap_or(0), instructions: Vec::new() };
            Some((frame_of(&line.file, line.line)?, code))
        }));
        for instruction in &code.instructions {
            let frame = instruction.file.as_ref().zip(instruction.line).and_then(|(name, line)| frame_of(name, line));
            frame
                .and_then(|frame| by_frame.get_mut(&frame))
                .into_iter()
                .for_each(|it| it.instructions.push(instruction));
        }
        by_frame.retain(|_, line| !line.instructions.is_empty());
        let placed: f64 = by_frame.values().map(|line| line.work(1.0)).sum();
        if placed <= LEAST_PLACED * code.instructions.iter().map(weighed).sum::<f64>() {
            return false;
        }

        self.add_lines(by_frame.keys().copied());
        let each_ns = self.instruction_ns.max(LONE_INSTRUCTION_NS / work_items.max(1) as f64);
        // A macro can put several functions on one line.
        for copies in self.lines.chunk_by_mut(|a, b| a.frame == b.frame) {
            let (code, count) = (by_frame.get(&copies[0].frame), copies.len() as f64);
            let by_source: f64 = copies.iter().map(|line| line.work.ns).sum();
            for LineEstimate { work, waste, doubling, .. } in copies {
                let part = if by_source > 0.0 { work.ns / by_source } else { 1.0 / count };
                let by_code = code.map_or(0.0, |code| code.work(*waste)) * each_ns * *doubling * part;
                let ns = if code.is_none_or(LineCode::is_counted) { by_code } else { by_code.max(work.ns) };
                *work = if work.ns > 0.0 { work.scaled(ns / work.ns) } else { Time { ns, ..Time::default() } };
            }
        }
        true
    }

    /// Makes sure of an entry for each frame, and sorts all. Code can be on a line with no statement, such as a brace.
    fn add_lines(&mut self, frames: impl Iterator<Item = Frame>) {
        self.lines.sort_by_key(|line| line.frame);
        let missing = Vec::from_iter(frames.filter_map(|frame| {
            let after = self.lines.binary_search_by_key(&frame, |line| line.frame).err()?;
            let around = self.lines[after.saturating_sub(1)..].iter().take(2).filter(|it| it.frame.file == frame.file);
            let function = around.min_by_key(|it| it.frame.line.abs_diff(frame.line))?.function;
            Some(LineEstimate {
                function,
                frame,
                work: Time::default(),
                waits: Time::default(),
                waste: 1.0,
                doubling: 1.0,
            })
        }));
        self.lines.extend(missing);
        self.lines.sort_by_key(|line| line.frame);
    }

    fn fit_waits_into(&mut self, kernel_ns: f64) {
        let sum = |part: fn(&LineEstimate) -> f64| self.lines.iter().map(part).sum::<f64>();
        let scale = (kernel_ns - sum(|line| line.work.ns)) / sum(|line| line.waits.ns);
        if scale.is_finite() {
            let scale = scale.clamp(*WAIT_SCALE.start(), *WAIT_SCALE.end());
            self.lines.iter_mut().for_each(|line| line.waits = line.waits.scaled(scale));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Replay;

    const SOURCE: &str = "kernel void k() {\n  a();\n  b();\n  load();\n}\n";
    /// One lane in eight runs it.
    const SECOND_LINES_COUNT: u64 = 2000;

    /// The shares of a kernel of 100 µs whose source says 10, 30 and a wait of 60, given each instruction's line and
    /// executions, which take 1 ns each.
    fn shares(instructions: &[(Option<u32>, Option<u64>)]) -> Vec<f64> {
        let time = |us: f64| Time { ns: us * 1e3, ..Time::default() };
        let line = |(line, work, waits)| LineEstimate {
            function: 0,
            frame: Frame { file: 0, line },
            work: time(work),
            waits: time(waits),
            waste: if line == 2 { 8.0 } else { 1.0 },
            doubling: 1.0,
        };
        let estimate = CostEstimate {
            files: vec![("k.cl".to_owned(), SOURCE.into())],
            lines: [(2, 10.0, 0.0), (3, 30.0, 0.0), (4, 0.0, 60.0)].map(line).to_vec(),
            stacks: vec![vec![(Vec::new(), 1.0)]],
            measured: Vec::new(),
            instruction_ns: 1.0,
        };
        let replay = Some(Replay { replay_ns: 100_000, ..Replay::default() });
        let mut kernel = KernelLines { name: "k".to_owned(), replay, ..KernelLines::default() };
        estimate.fill(&[SourceFile::new("k.cl".to_owned(), SOURCE.into())], &mut kernel);
        kernel.lines[1].executions = Some(SECOND_LINES_COUNT);

        let instruction = |&(line, thousands): &(Option<u32>, Option<u64>)| Instruction {
            file: line.map(|_| "k.cl".to_owned()),
            line,
            executions: thousands.map(|thousands| thousands * 1000),
            ..Instruction::default()
        };
        let instructions = instructions.iter().map(instruction).collect();
        kernel.machine_code = Some(MachineCode { work_items: Some(1 << 20), instructions, ..MachineCode::default() });
        kernel.estimate = Some(estimate);
        kernel.settle_estimate();
        assert!(kernel.estimate.is_none() && kernel.functions.len() == 1);
        assert_eq!(kernel.lines[1].executions, Some(SECOND_LINES_COUNT));
        kernel.lines.iter().map(|line| (line.own.share.unwrap() * 100.0).round()).collect()
    }

    #[test]
    fn instructions_take_the_place_of_the_sources_work_and_waits_get_the_rest() {
        assert_eq!(shares(&[(Some(2), Some(50)), (Some(5), Some(5))]), [0.0, 50.0, 0.0, 45.0, 5.0]);
    }

    #[test]
    fn idle_lanes_are_paid_for_once_whether_their_line_is_branched_around_or_predicated() {
        for thousands in [2, 16] {
            assert_eq!(shares(&[(Some(2), Some(thousands))]), [0.0, 16.0, 0.0, 84.0, 0.0]);
        }
    }

    #[test]
    fn the_source_still_speaks_for_code_that_has_no_counts_or_no_lines() {
        assert_eq!(shares(&[(Some(2), Some(20)), (Some(3), None)]), [0.0, 20.0, 30.0, 50.0, 0.0]);
        assert_eq!(shares(&[(Some(2), Some(50)), (None, Some(50))]), [0.0, 10.0, 30.0, 60.0, 0.0]);
    }
}
