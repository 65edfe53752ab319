//! Shows the steps to the analyses that take them in order: the critical path, the advice about waiting, the gaps
//! and the iterations.

use std::sync::mpsc;

use clscope_model::threads::{cores, joined};
use clscope_model::{Progress, Run, Trace};

use crate::advice::Advisor;
use crate::iterations::Tracker;
use crate::path::{Chains, Gaps, Step, StepReader};

const STEPS_BETWEEN_PROGRESS: u64 = 1 << 14;
/// With fewer cores, a thread for each analysis loses more by decoding the steps again than it gains.
const LEAST_CORES_FOR_EACH: usize = 4;

/// Also returns how many steps lacked their commands.
pub fn follow_steps(
    [for_path, for_advice, for_gaps, for_iterations]: [StepReader<'_>; 4],
    (advisor, mut tracker): (&mut Advisor, Option<&mut Tracker>),
    (trace, run): (&Trace, &Run),
    progress: Progress<'_>,
) -> (Chains, Gaps, u64) {
    let (mut chains, mut gaps) = (Chains::new(trace), Gaps::new(trace));
    let left_out = if cores() < LEAST_CORES_FOR_EACH {
        drop((for_advice, for_gaps, for_iterations));
        for_each(for_path, progress, |step| {
            advisor.step(step, chains.step(step), run);
            gaps.step(step);
            tracker.iter_mut().for_each(|tracker| tracker.step(step));
        })
    } else {
        std::thread::scope(|scope| {
            // The advice needs to know what each wait was for, which the path finds.
            let (found, awaited) = mpsc::channel();
            let next_awaited = move || awaited.recv().ok().flatten();
            let advise = move |step: &Step| advisor.step(step, step.waits().then(&next_awaited).flatten(), run);
            let threads = [
                scope.spawn(|| for_each(for_advice, &|_| {}, advise)),
                scope.spawn(|| for_each(for_gaps, &|_| {}, |step| gaps.step(step))),
                scope.spawn(|| {
                    tracker.map_or(0, |tracker| for_each(for_iterations, &|_| {}, |step| tracker.step(step)))
                }),
            ];
            let left_out = for_each(for_path, progress, |step| {
                let awaited = chains.step(step);
                if step.waits() {
                    _ = found.send(awaited);
                }
            });
            threads.into_iter().for_each(|thread| _ = joined(thread));
            left_out
        })
    };
    (chains, gaps, left_out)
}

/// Returns how many steps lacked their commands.
#[inline(never)]
fn for_each(mut steps: StepReader<'_>, progress: Progress<'_>, mut visit: impl FnMut(&Step)) -> u64 {
    let mut count = 0_u64;
    while let Some(step) = steps.step() {
        visit(step);
        count += 1;
        if count.is_multiple_of(STEPS_BETWEEN_PROGRESS) {
            progress(steps.done());
        }
    }
    steps.left_out()
}
