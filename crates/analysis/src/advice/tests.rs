//! The rules about waiting, on made-up steps whose savings are known exactly.

use clscope_format::api::{Function, Work};
use clscope_format::record::DeviceTimes;
use clscope_model::{Command, Outcome, Queue, Run, Times};

use super::Scale;
use super::pacing::Pacing;
use super::waits::Waits;
use crate::path::{Action, Chains, Enqueue, Interlude, Step};
use crate::place::Spot;

const MS: u64 = 1_000_000;

#[derive(Default)]
struct Script {
    steps: Vec<Step>,
    now_ns: u64,
    /// When each of two queues runs dry.
    busy_until_ns: [u64; 2],
}

impl Script {
    fn step(&mut self, function: Function, end_ns: u64, action: Action) -> &mut Step {
        let before = Interlude { since_ns: self.steps.last().map_or(0, |last| last.end_ns), ..Interlude::default() };
        let spot = Spot { function, site: None, ns: std::mem::replace(&mut self.now_ns, end_ns) };
        self.steps.push_mut(Step { thread: (0, 1), spot, end_ns, before, action, events: Vec::new() })
    }

    /// After a millisecond of the host's own work, a command that takes three.
    fn enqueue(&mut self, queue: usize, work: Work, blocks: bool) -> &mut Command {
        self.now_ns += MS;
        let (function, start) = (Function::clEnqueueTask, self.now_ns.max(self.busy_until_ns[queue]));
        let times = DeviceTimes { queued: start, submit: start, start, end: start + 3 * MS };
        self.busy_until_ns[queue] = times.end;
        let command = Command {
            call: self.steps.len() as u64,
            process: 0,
            function,
            work,
            queue,
            device: 0,
            kernel: None,
            shape: None,
            local_argument_bytes: 0,
            bytes: None,
            site: None,
            range: None,
            capture: None,
            enqueued_ns: self.now_ns,
            outcome: Outcome::Timed(Times { host: times, raw: times, adjusted: false }),
        };
        let enqueue =
            Enqueue { command: None, copying_ns: 0, blocks, event: None, touch: Default::default(), target: None };
        match &mut self.step(function, if blocks { times.end } else { self.now_ns }, Action::Enqueue(enqueue)).action {
            Action::Enqueue(enqueue) => enqueue.command.insert(command),
            _ => unreachable!(),
        }
    }

    fn finish(&mut self, queue: usize) -> &mut Step {
        self.step(Function::clFinish, self.now_ns.max(self.busy_until_ns[queue]), Action::Finish(queue))
    }
}

/// Each finding's rule and saving in milliseconds, after eleven rounds.
fn advice(out_of_order: bool, round: impl Fn(&mut Script)) -> Vec<(&'static str, u64)> {
    let mut script = Script::default();
    (0..11).for_each(|_| round(&mut script));
    let run = Run { queues: vec![Queue { process: 0, number: 1, out_of_order }; 2], ..Run::default() };
    let (mut chains, mut pacing, mut waits) = (Chains::default(), Pacing::default(), Waits::default());
    for step in &script.steps {
        waits.beat(&pacing.beat(step, chains.step(step)), &run);
    }
    let findings = waits.findings(Scale { working_ns: pacing.working_ns() }, &run);
    findings.iter().map(|finding| (finding.rule.name(), finding.saving_ns.unwrap() / MS)).collect()
}

fn launch_and_finish(script: &mut Script) {
    script.enqueue(0, Work::Kernel, false);
    script.finish(0);
}

#[test]
fn each_wait_but_the_last_costs_the_idle_time_after_it() {
    assert_eq!(advice(false, launch_and_finish), [("redundant-sync", 10)]);
}

#[test]
fn a_wait_that_orders_commands_or_queues_is_needed() {
    assert_eq!(advice(true, launch_and_finish), []);
    let barrier = |script: &mut Script| {
        (0..2).for_each(|queue| _ = script.enqueue(queue, Work::Kernel, false));
        (0..2).for_each(|queue| _ = script.finish(queue));
    };
    assert_eq!(advice(false, barrier), []);
}

#[test]
fn a_wait_that_delivers_a_read_is_needed() {
    let by_finish = |script: &mut Script| {
        script.enqueue(0, Work::Read, false);
        launch_and_finish(script);
    };
    let by_write = |script: &mut Script| {
        script.enqueue(0, Work::Read, false);
        script.enqueue(0, Work::Write, true);
    };
    assert_eq!([advice(false, by_finish), advice(false, by_write)], [[], []]);
}

#[test]
fn waits_and_gaps_around_a_capture_are_not_judged() {
    let captured = |script: &mut Script| {
        script.enqueue(0, Work::Kernel, false).capture = Some(0);
        script.finish(0);
        launch_and_finish(script);
    };
    assert_eq!(advice(false, captured), []);
}
