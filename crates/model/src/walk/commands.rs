//! Turns enqueues and waits into [`Note`]s, and takes those to whatever follows the commands in this pass.

use clscope_format::api::Function::*;
use clscope_format::api::{Object, Role, Work, cl, param};

use super::join::{Joiner, Note};
use super::objects::{Detail, Objects, number};
use super::templates::{Key, Slot};
use super::{OpenCall, Pass, Walk};
use crate::{Entry, Fetch, Finish, Kernel, KernelId, KernelState, RawCommand, Shape, Template, TemplateId, Visitor};

/// Is shown each command of a scan, in the order in which their fates become known.
pub trait CommandSink: Send {
    fn command(&mut self, id: TemplateId, template: &Template, command: &RawCommand);
}

impl<V: Visitor> Walk<'_, V> {
    /// The note is made where it will lie, since copying one that has just been written stalls the processor.
    #[inline(always)]
    pub(super) fn note(&mut self, process: usize, note: impl Fn() -> Note) {
        match &mut self.pass {
            Pass::Piped(notes) if process == self.noted_process => notes.push(note),
            Pass::Joining(joiner, sink) if V::SEES_RAW_COMMANDS && process == self.noted_process => {
                joiner.follow(
                    &note(),
                    #[inline(always)]
                    |definition, command| {
                        self.visitor.raw_command(definition.id, &definition.template, command, &self.catalog.run);
                        sink.command(definition.id, &definition.template, command);
                    },
                );
            }
            Pass::Calls => {}
            _ => self.note_rare(process, note()),
        }
    }

    #[inline(never)]
    pub(super) fn note_rare(&mut self, process: usize, note: Note) {
        if std::mem::replace(&mut self.noted_process, process) != process {
            self.pass_on(Note::Process(process));
        }
        self.pass_on(note);
    }

    #[inline(always)]
    pub(super) fn pass_on(&mut self, note: Note) {
        match &mut self.pass {
            Pass::Piped(notes) => notes.push(|| note),
            _ => self.join(&note),
        }
    }

    #[inline(never)]
    fn join(&mut self, note: &Note) {
        let (visitor, run) = (&mut *self.visitor, &self.catalog.run);
        match &mut self.pass {
            Pass::Calls | Pass::Piped(_) => {}
            Pass::Joining(joiner, sink) => joiner.follow(note, |definition, command| {
                visitor.raw_command(definition.id, &definition.template, command, run);
                sink.command(definition.id, &definition.template, command);
            }),
            Pass::Walk { joiner, placer, .. } => joiner.follow(note, |definition, command| {
                let template = &definition.template;
                visitor.command(&template.command(command, placer.outcome(template, command)), run);
            }),
        }
    }

    /// The slot of a command's template. `key.queue` is ignored, in favour of the queue's handle.
    #[inline(always)]
    pub(super) fn slot_of(&mut self, process: usize, queue: u64, work: Work, key: Key<'_>) -> Slot {
        let (queue, device, clock) = self.processes[process].objects.locate_queue(queue, process, &mut self.catalog);
        let (slot, is_known) = self.catalog.templates.find(Key { queue, ..key });
        if !is_known {
            let Key { function, kernel, shape, local_argument_bytes, site, range, .. } = key;
            let shape = shape.copied();
            let template = Template {
                kernel,
                queue,
                function,
                work,
                process,
                device,
                clock,
                shape,
                local_argument_bytes,
                site,
                range,
            };
            let has_bursts = self.trace.launchers[self.trace.logs[process].launcher].manifest.overhead_budget.is_some();
            let definition = self.catalog.templates.define(slot, template, &self.catalog.run, has_bursts);
            self.pass_on(Note::Defined(slot, definition));
        }
        slot
    }

    /// Takes note of a `clGetProgramInfo` at this depth of a thread's calls. It ends at `u64::MAX` until it has returned.
    #[cold]
    pub(super) fn follow_fetch(&mut self, thread: usize, depth: usize, end_ns: u64) {
        let (process, call) = (self.threads[thread].process, &self.threads[thread].stack[depth]);
        let (start_ns, asked) = (call.start_ns, number(&call.arguments, param::clGetProgramInfo::param_name));
        if matches!(asked as u32, cl::PROGRAM_BINARY_SIZES | cl::PROGRAM_BINARIES) {
            self.note_rare(process, Note::Fetching { start_ns, end_ns });
            if (start_ns.saturating_add(Fetch::LEAST_NS)..u64::MAX).contains(&end_ns) {
                self.catalog.run.slow_fetches.push(Fetch { process, ns: start_ns..end_ns });
            }
        }
    }

    /// Takes note of the call that a thread has just left, which succeeded.
    #[inline(always)]
    pub(super) fn follow_commands(&mut self, thread: usize, finish: Finish) {
        let (process, depth) = (self.threads[thread].process, self.threads[thread].depth);
        let OpenCall { function, start_ns, ref arguments, .. } = self.threads[thread].stack[depth];
        match (function, function.spec().role) {
            (_, Role::Enqueue(work)) => self.enqueue(thread, work, finish),
            (clFinish, _) => {
                let queue = self.processes[process].objects.get(Object::Queue, number(arguments, 0));
                if let Some(&Entry { detail: Detail::Queue { id: queue, .. }, .. }) = queue {
                    self.note_rare(process, Note::Finished { queue, start_ns, end_ns: finish.end_ns });
                }
            }
            (clWaitForEvents, _) => {
                let event = |walk: &Self, at: usize| {
                    let arguments = &walk.threads[thread].stack[depth].arguments;
                    arguments.recorded(param::clWaitForEvents::event_list).numbers().get(at).copied()
                };
                for at in 0.. {
                    let Some(event) = event(self, at) else { break };
                    self.note_rare(process, Note::SeenComplete { event, ns: finish.end_ns });
                }
            }
            (clGetEventInfo, _) => {
                use param::clGetEventInfo::*;
                if number(arguments, param_name) == u64::from(cl::EVENT_COMMAND_EXECUTION_STATUS)
                    && arguments.recorded(param_value).bytes() == cl::COMPLETE.to_le_bytes()
                {
                    self.note_rare(process, Note::SeenComplete { event: number(arguments, event), ns: finish.end_ns });
                }
            }
            _ => {}
        }
    }

    fn enqueue(&mut self, thread: usize, work: Work, finish: Finish) {
        let thread = &self.threads[thread];
        let (process, call) = (thread.process, &thread.stack[thread.depth]);
        let OpenCall { index, function, start_ns, site, range, ref arguments, .. } = *call;
        let (spec, state) = (function.spec(), &mut self.processes[process]);
        let queue = spec.queue.map_or_else(|| command_buffers_queue(call, &state.objects), |at| number(arguments, at));
        let (kernel, local_argument_bytes) = match work {
            Work::Kernel => {
                let known = spec.kernel.and_then(|at| state.objects.kernel(number(arguments, at)));
                let name = if function == clEnqueueNativeKernel { "(native kernel)" } else { UNKNOWN_KERNEL };
                (Some(launched(known, name, &mut self.catalog)), local_argument_bytes(known))
            }
            _ => (None, 0),
        };
        let bytes = work
            .is_transfer()
            .then(|| state.transfers.bytes(function, work, arguments, finish.returned, &state.objects))
            .flatten();
        let event = spec.event.and_then(|event| arguments.recorded_number(event)).unwrap_or(0);
        let (blocks, shape) = (spec.blocking.is_some_and(|blocking| number(arguments, blocking) != 0), shape_of(call));

        let key = Key { function, queue: 0, kernel, shape: shape.as_ref(), local_argument_bytes, site, range };
        let (slot, has_bytes, bytes) = (self.slot_of(process, queue, work, key), bytes.is_some(), bytes.unwrap_or(0));
        let end_ns = finish.end_ns;
        self.note(process, || Note::Enqueued { slot, blocks, has_bytes, bytes, event, call: index, start_ns, end_ns });
    }
}

/// Follows the notes that a scan sends from another thread. Returns [`Joiner::earliest`].
pub(super) fn join_all<B: std::ops::Deref<Target = Vec<Note>>>(
    batches: impl IntoIterator<Item = B>,
    sink: &mut impl CommandSink,
) -> Vec<u64> {
    let mut joiner = Joiner::default();
    for batch in batches {
        for note in batch.iter() {
            joiner.follow(
                note,
                #[inline(always)]
                |definition, command| sink.command(definition.id, &definition.template, command),
            );
        }
    }
    joiner.earliest
}

pub(super) const UNKNOWN_KERNEL: &str = "(unknown kernel)";

/// A launch's kernel. One that is not known gets the name given.
#[inline(always)]
pub(super) fn launched(state: Option<&KernelState>, name: &str, catalog: &mut super::Catalog) -> KernelId {
    state.and_then(|state| state.id).unwrap_or_else(|| catalog.kernel(Kernel { name: name.into(), build: None }))
}

#[inline(always)]
pub(super) fn local_argument_bytes(state: Option<&KernelState>) -> u64 {
    state.filter(|state| state.id.is_some()).map_or(0, KernelState::local_argument_bytes)
}

fn shape_of(OpenCall { function, arguments, .. }: &OpenCall) -> Option<Shape> {
    let list = |position| arguments.recorded(position).numbers();
    match function {
        clEnqueueNDRangeKernel => {
            use param::clEnqueueNDRangeKernel::{global_work_size, local_work_size};
            Some(Shape::new(list(global_work_size), list(local_work_size)))
        }
        clEnqueueNDCountKernelINTEL => {
            use param::clEnqueueNDCountKernelINTEL::{local_work_size, workgroup_count};
            let groups = list(workgroup_count).iter().zip(list(local_work_size));
            let global = Vec::from_iter(groups.map(|(count, size)| count.saturating_mul(*size)));
            Some(Shape::new(&global, list(local_work_size)))
        }
        clEnqueueTask => Some(Shape::new(&[1], &[1])),
        _ => None,
    }
}

fn command_buffers_queue(call: &OpenCall, objects: &Objects) -> u64 {
    use param::clEnqueueCommandBufferKHR::{command_buffer, queues};
    let own = match objects.get(Object::CommandBuffer, number(&call.arguments, command_buffer)) {
        Some(Entry { detail: Detail::CommandBuffer { queue }, .. }) => *queue,
        _ => 0,
    };
    call.arguments.recorded(queues).number().unwrap_or(own)
}
