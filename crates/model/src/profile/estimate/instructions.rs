//! Estimates lines' work again, by how often their machine instructions run.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use super::{CostEstimate, LineEstimate, Time, fit};
use crate::profile::{Frame, InstructionClass, KernelLines, Line, MachineCode, Mix, SourceFile};

/// What an instruction takes when too few work-items run to hide its latency.
const LONE_INSTRUCTION_NS: f64 = 4.0;
/// The waits get the time that the instructions leave, within these multiples of their first estimate.
const WAIT_SCALE: std::ops::RangeInclusive<f64> = 0.25..=2.0;
/// Machine code with less of its work on known lines says too little.
const LEAST_PLACED: f64 = 0.8;

/// A line's executions, as so many simple instructions.
fn simple_instructions(mix: &Mix) -> f64 {
    let weight = |class| match class {
        InstructionClass::Special | InstructionClass::Scratch => 4.0,
        InstructionClass::Local => 2.0,
        _ => 1.0,
    };
    mix.executions.iter().map(|(&class, &executions)| executions as f64 * weight(class)).sum()
}

impl KernelLines {
    /// Works out estimated shares again if there is machine code to go by, and discards what they were estimated from.
    pub fn settle_estimate(&mut self) {
        let Some(mut estimate) = self.estimate.take() else { return };
        let Some((code, replay)) = self.machine_code.as_ref().zip(self.replay.as_ref()) else { return };
        if !estimate.take_work_from(code, &self.lines) {
            return;
        }
        estimate.fit_waits_into(replay.replay_ns as f64);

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
        let mut mixes = BTreeMap::from_iter(shown.iter().filter_map(|it| Some((frame_of(&it.file, it.line)?, None))));
        for mix in &code.lines {
            let frame = mix.file.as_ref().and_then(|name| frame_of(name, mix.first_line));
            frame.and_then(|frame| mixes.get_mut(&frame)).into_iter().for_each(|place| *place = Some(mix));
        }
        let placed: f64 = mixes.values().flatten().copied().map(simple_instructions).sum();
        if placed <= LEAST_PLACED * code.lines.iter().map(simple_instructions).sum::<f64>() {
            return false;
        }

        self.add_lines(mixes.iter().filter(|(_, mix)| mix.is_some()).map(|(&frame, _)| frame));
        let each_ns = self.instruction_ns.max(LONE_INSTRUCTION_NS / work_items.max(1) as f64);
        // A macro can put several functions on one line.
        for copies in self.lines.chunk_by_mut(|a, b| a.frame == b.frame) {
            let mix = mixes.get(&copies[0].frame).copied().flatten();
            let (ns, count) = (mix.map_or(0.0, simple_instructions) * each_ns, copies.len() as f64);
            let by_source: f64 = copies.iter().map(|line| line.work.ns).sum();
            for LineEstimate { work, penalty, .. } in copies {
                let by_code = ns * *penalty * if by_source > 0.0 { work.ns / by_source } else { 1.0 / count };
                // The loops and branches inside a built-in function have no counts.
                let ns = if mix.is_some_and(|mix| mix.uncounted > 0) { by_code.max(work.ns) } else { by_code };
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
            Some(LineEstimate { function, frame, work: Time::default(), waits: Time::default(), penalty: 1.0 })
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
    const ITEMS: u64 = 1 << 20;

    /// The shares of a kernel of 100 µs whose source says 10, 30 and a wait of 60, given each line's instructions in µs.
    fn shares(instructions: &[(Option<u32>, u64, u64)]) -> Vec<f64> {
        let time = |us: f64| Time { ns: us * 1e3, ..Time::default() };
        let line = |(line, work, waits)| LineEstimate {
            function: 0,
            frame: Frame { file: 0, line },
            work: time(work),
            waits: time(waits),
            penalty: 1.0,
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
        kernel.lines[1].executions = Some(ITEMS);

        let mix = |&(line, us, uncounted): &(Option<u32>, u64, u64)| Mix {
            file: line.map(|_| "k.cl".to_owned()),
            first_line: line.unwrap_or(0),
            executions: [(InstructionClass::Vector, us * 1000)].into(),
            uncounted,
            ..Mix::default()
        };
        let lines = instructions.iter().map(mix).collect();
        kernel.machine_code = Some(MachineCode { work_items: Some(ITEMS), lines, ..MachineCode::default() });
        kernel.estimate = Some(estimate);
        kernel.settle_estimate();
        assert!(kernel.estimate.is_none() && kernel.functions.len() == 1);
        assert_eq!(kernel.lines[1].executions, Some(ITEMS));
        kernel.lines.iter().map(|line| (line.own.share.unwrap() * 100.0).round()).collect()
    }

    #[test]
    fn instructions_take_the_place_of_the_sources_work_and_waits_get_the_rest() {
        assert_eq!(shares(&[(Some(2), 50, 0), (Some(5), 5, 0)]), [0.0, 50.0, 0.0, 45.0, 5.0]);
    }

    #[test]
    fn the_source_still_speaks_for_code_that_has_no_counts_or_no_lines() {
        assert_eq!(shares(&[(Some(2), 20, 0), (Some(3), 1, 7)]), [0.0, 20.0, 30.0, 50.0, 0.0]);
        assert_eq!(shares(&[(Some(2), 50, 0), (None, 50, 0)]), [0.0, 10.0, 30.0, 60.0, 0.0]);
    }
}
