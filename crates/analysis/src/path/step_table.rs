//! Steps as rows of a table. A scan writes them without their commands, which a reader joins to them once the devices'
//! clocks have been fitted.

use clscope_format::api::Function;
use clscope_model::Command;
use clscope_model::Run;
use clscope_store::{CommandReader, Commands, Decoder, Encoder, Spool, Table, TableReader, TableWriter};
use rustc_hash::FxHashMap;

use super::step::{Action, Enqueue, HostInterval, Step, StepCommand, Thread};
use super::{LateCompiling, Part};
use crate::memory::Touch;
use crate::place::CallLocation;

/// A step whose command comes more than this many commands later is left out.
const MAX_EARLY: usize = 1 << 16;

/// The bits of a row's first number. The function lies above them.
mod head {
    pub const ACTION: u64 = 7;
    pub const ENQUEUE: u64 = 0;
    pub const FINISH: u64 = 1;
    pub const WAIT: u64 = 2;
    pub const POLL: u64 = 3;
    pub const OTHER: u64 = 4;
    pub const NEW_THREAD: u64 = 1 << 3;
    pub const HAS_SITE: u64 = 1 << 4;
    pub const HAS_EVENTS: u64 = 1 << 5;
    pub const MADE_CALLS: u64 = 1 << 6;
    /// The thread polled, or a call before the step never returned.
    pub const IS_UNUSUAL: u64 = 1 << 7;
    pub const READ_TIMES: u64 = 1 << 8;
    pub const BLOCKS: u64 = 1 << 9;
    pub const HAS_EVENT: u64 = 1 << 10;
    pub const HAS_TARGET: u64 = 1 << 11;
    /// Three bits of [`Touch::traits`](super::Touch::traits) lie here.
    pub const TRAITS_SHIFT: u32 = 12;
    pub const FUNCTION_SHIFT: u32 = 15;
}

/// The values that the next row's are stored relative to.
#[derive(Default)]
struct Last {
    thread: Thread,
    call: u64,
    ns: u64,
    event: u64,
}

/// A [`Step`] without its command, which need not lie in one place.
#[derive(Clone, Copy)]
pub struct StepRow<'a> {
    pub thread: Thread,
    pub location: CallLocation,
    pub end_ns: u64,
    pub before: &'a HostInterval,
    pub action: &'a Action,
    pub events: &'a [u64],
}

pub struct StepWriter<'a> {
    table: TableWriter<'a>,
    last: Last,
}

impl<'a> StepWriter<'a> {
    pub fn new(spool: &'a Spool) -> Self {
        Self { table: TableWriter::new(spool), last: Last::default() }
    }

    /// `call` is the step's [`Call::index`](clscope_model::Call::index).
    #[inline(always)]
    pub fn push(&mut self, call: u64, step: StepRow<'_>) {
        let (out, last, before) = (self.table.row(), &mut self.last, step.before);
        let head = head_of(step, last.thread);
        out.number(head);
        if head & head::NEW_THREAD != 0 {
            last.thread = step.thread;
            out.index(step.thread.0);
            out.number(step.thread.1);
        }
        step.location.site.into_iter().for_each(|site| out.index(site));
        out.next(&mut last.ns, before.since_ns);
        out.next(&mut last.ns, step.location.ns);
        out.next(&mut last.ns, step.end_ns);
        if head & head::MADE_CALLS != 0 {
            before.known.write(out);
            out.optional_index(before.longest.map(|(_, function)| function as usize));
            before.longest.into_iter().for_each(|(ns, _)| out.number(ns));
        }
        if head & head::IS_UNUSUAL != 0 {
            [before.rest as u64, before.polls, before.polling_since_ns].into_iter().for_each(|each| out.number(each));
        }
        if head & head::HAS_EVENTS != 0 {
            out.index(step.events.len());
            step.events.iter().for_each(|&event| out.next(&mut last.event, event));
        }
        match *step.action {
            Action::Enqueue(ref enqueue) => write_enqueue(out, last, call, enqueue),
            Action::Finish(queue) => out.index(queue),
            Action::Other(part) => out.index(part as usize),
            Action::Wait | Action::Poll => {}
        }
    }

    pub fn finish(self) -> Table<'a> {
        self.table.finish()
    }
}

#[inline(always)]
fn head_of(step: StepRow<'_>, last_thread: Thread) -> u64 {
    let (before, flag) = (step.before, |is_set: bool, bit: u64| u64::from(is_set) * bit);
    let action = match *step.action {
        Action::Enqueue(Enqueue { blocks, event, touch, target, .. }) => {
            head::ENQUEUE
                | flag(blocks, head::BLOCKS)
                | flag(event.is_some(), head::HAS_EVENT)
                | flag(target.is_some(), head::HAS_TARGET)
                | u64::from(touch.traits) << head::TRAITS_SHIFT
        }
        Action::Finish(_) => head::FINISH,
        Action::Wait => head::WAIT,
        Action::Poll => head::POLL,
        Action::Other(_) => head::OTHER,
    };
    action
        | (step.location.function as u64) << head::FUNCTION_SHIFT
        | flag(step.thread != last_thread, head::NEW_THREAD)
        | flag(step.location.site.is_some(), head::HAS_SITE)
        | flag(!step.events.is_empty(), head::HAS_EVENTS)
        | flag(before.longest.is_some() || !before.known.is_empty(), head::MADE_CALLS)
        | flag(before.rest != Part::Host || before.polls > 0, head::IS_UNUSUAL)
        | flag(before.read_times, head::READ_TIMES)
}

#[inline(always)]
fn write_enqueue(out: &mut Encoder, last: &mut Last, call: u64, enqueue: &Enqueue) {
    out.next(&mut last.call, call);
    out.number(enqueue.touch.flags);
    enqueue.event.into_iter().for_each(|event| out.next(&mut last.event, event));
    if let Some((buffer, offset)) = enqueue.target {
        out.number(buffer);
        out.number(offset);
    }
}

/// Gives the steps in the order in which they began, each enqueue with its command.
pub struct StepReader<'a> {
    rows: TableReader<'a>,
    last: Last,
    step: Step,
    join: Join<'a>,
    late_compiling: LateCompiling,
}

impl<'a> StepReader<'a> {
    pub fn new(steps: &'a Table<'a>, commands: CommandReader<'a>, run: &Run) -> Self {
        let location = CallLocation { function: Function::clFinish, site: None, ns: 0 };
        let step = Step {
            thread: (0, 0),
            location,
            end_ns: 0,
            before: HostInterval::default(),
            action: Action::Wait,
            events: Vec::new(),
            command: None,
        };
        let join = Join {
            commands: commands.table(),
            stragglers: commands.stragglers(),
            reader: commands,
            early: FxHashMap::default(),
            left_out: 0,
        };
        Self { rows: steps.reader(), last: Last::default(), step, join, late_compiling: LateCompiling::new(run) }
    }

    #[inline(never)]
    pub fn step(&mut self) -> Option<&Step> {
        let (input, last, step) = (self.rows.row()?, &mut self.last, &mut self.step);
        let head = input.number();
        let has = |bit: u64| head & bit != 0;
        if has(head::NEW_THREAD) {
            step.thread = (input.index(), input.number());
        }
        step.location.function = Function::from_id(head >> head::FUNCTION_SHIFT)?;
        step.location.site = has(head::HAS_SITE).then(|| input.index());
        step.before.restart(input.next(&mut last.ns));
        step.before.read_times = has(head::READ_TIMES);
        (step.location.ns, step.end_ns) = (input.next(&mut last.ns), input.next(&mut last.ns));
        if has(head::MADE_CALLS) {
            step.before.known.read(input);
            let function = input.optional_index().and_then(|function| Function::from_id(function as u64));
            step.before.longest = function.map(|function| (input.number(), function));
        }
        if has(head::IS_UNUSUAL) {
            (step.before.rest, step.before.polls, step.before.polling_since_ns) =
                (read_part(input), input.number(), input.number());
        }
        step.events.clear();
        if has(head::HAS_EVENTS) {
            step.events.extend((0..input.index()).map(|_| input.next(&mut last.event)));
        }
        step.action = match head & head::ACTION {
            head::ENQUEUE => {
                let call = input.next(&mut last.call);
                let touch = Touch { flags: input.number(), traits: (head >> head::TRAITS_SHIFT & 7) as u8 };
                let event = has(head::HAS_EVENT).then(|| input.next(&mut last.event));
                let target = has(head::HAS_TARGET).then(|| (input.number(), input.number()));
                self.join.find(call, &mut step.command);
                if let Some(command @ &mut StepCommand { kernel: Some(kernel), .. }) = step.command.as_mut() {
                    let size = if command.group_size > 0 { command.group_size } else { command.items };
                    command.compiling_ns =
                        self.late_compiling.of(kernel, (command.process, command.device, size), command.waited_ns);
                }
                Action::Enqueue(Enqueue { blocks: has(head::BLOCKS), event, touch, target })
            }
            head::FINISH => Action::Finish(input.index()),
            head::WAIT => Action::Wait,
            head::POLL => Action::Poll,
            _ => Action::Other(read_part(input)),
        };
        Some(step)
    }

    /// The share of the steps that has been read, roughly.
    pub fn done(&self) -> f64 {
        self.rows.done()
    }

    /// How many steps have had to go without their commands.
    pub fn left_out(&self) -> u64 {
        self.join.left_out
    }
}

fn read_part(input: &mut Decoder) -> Part {
    Part::ALL.get(input.index()).copied().unwrap_or_default()
}

/// Finds commands by call, for calls that only rise, among commands that come nearly in that order.
struct Join<'a> {
    commands: &'a Commands<'a>,
    reader: CommandReader<'a>,
    stragglers: &'a [Command],
    /// By call: the commands that retired before one that was enqueued earlier.
    early: FxHashMap<u64, StepCommand>,
    left_out: u64,
}

impl Join<'_> {
    /// Puts the command of a call in `slot`.
    #[inline(always)]
    fn find(&mut self, call: u64, slot: &mut Option<StepCommand>) {
        let may_be_held = !self.early.is_empty() || self.stragglers.first().is_some_and(|first| first.call <= call);
        if may_be_held && self.find_held(call, slot) {
            return;
        }
        while self.early.len() < MAX_EARLY
            && let Some(row) = self.reader.row()
        {
            if row.is_in_turn() && row.call() == call {
                return *slot = Some(StepCommand::of(&row.command(), self.commands));
            } else if row.is_in_turn() && row.call() > call {
                self.early.insert(row.call(), StepCommand::of(&row.command(), self.commands));
            }
        }
        (*slot, self.left_out) = (None, self.left_out + 1);
    }

    fn find_held(&mut self, call: u64, slot: &mut Option<StepCommand>) -> bool {
        self.stragglers = &self.stragglers[self.stragglers.partition_point(|straggler| straggler.call < call)..];
        *slot = match self.stragglers.first() {
            Some(straggler) if straggler.call == call => {
                self.stragglers.split_off_first().map(|command| StepCommand::of(command, self.commands))
            }
            _ => self.early.remove(&call),
        };
        slot.is_some()
    }
}
