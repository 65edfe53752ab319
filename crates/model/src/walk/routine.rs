//! Follows routine calls from their decoded rows. Each has the same effect as its records would have had.

use clscope_format::api::{Function, Object, Work};

use super::commands::{UNKNOWN_KERNEL, launched, local_argument_bytes};
use super::join::Note;
use super::objects::Detail;
use super::templates::Key;
use super::{Cursor, Pass, Walk};
use crate::store::{LaunchRow, Routines, Row};
use crate::{FrameId, Launch, RoutineCall, Visitor};

impl<V: Visitor> Walk<'_, V> {
    /// Follows the rows that come next, as long as they end before `until_ns` and the block of records has room. Returns
    /// whether there was any.
    #[inline(never)]
    pub(super) fn follow_rows(&mut self, cursor: &mut Cursor, until_ns: u64) -> bool {
        let (routines, first, thread) =
            (&*cursor.routines, cursor.row, &self.threads[self.thread_of_frame[cursor.frame]]);
        let (process, frame, first_index) = (thread.process, FrameId(cursor.frame), self.calls);
        let (mut pace, thread, range) = (thread.pace, thread.id, thread.ranges.innermost());
        let call = |index, function, start_ns, end_ns| RoutineCall {
            index,
            frame,
            process,
            thread,
            function,
            start_ns,
            end_ns,
            range,
            site: None,
            stack: None,
            kernel: None,
        };
        let (mut count, mut last_ns) = (0, 0);
        for row in &routines.rows[first..] {
            match *row {
                Row::SetArgument { start_ns, end_ns, kernel, index, argument, digest } if end_ns < until_ns => {
                    let objects = &mut self.processes[process].objects;
                    let kernel = objects.set_argument(kernel, index.into(), argument);
                    if let Some(kernel) = kernel.filter(|_| V::SEES_ARGUMENT_VALUES) {
                        self.visitor.argument_value(kernel, index.into(), objects.argument_value(digest));
                    }
                    let call = RoutineCall { kernel, ..call(self.calls, Function::clSetKernelArg, start_ns, end_ns) };
                    self.visitor.routine_call(&call, None, &self.catalog.run);
                    (self.calls, self.records, last_ns) = (self.calls + 1, self.records + 2, end_ns);
                }
                Row::OnHandle { start_ns, end_ns, function, handle } if end_ns < until_ns => {
                    let call = call(self.calls, function, start_ns, end_ns);
                    self.visitor.routine_call(&call, Some(handle), &self.catalog.run);
                    (self.calls, self.records, last_ns) = (self.calls + 1, self.records + 2, end_ns);
                }
                Row::Launch(ref launch @ LaunchRow { start_ns, end_ns, .. }) if end_ns < until_ns => {
                    self.launch(call(self.calls, Function::clEnqueueNDRangeKernel, start_ns, end_ns), launch, routines);
                    last_ns = end_ns;
                }
                Row::Timed { ns, event, times } if ns < until_ns => {
                    self.note(process, || Note::Timed { event, times, ns });
                    pace.reading(ns, &mut self.catalog.run.processes[process]);
                    (self.records, last_ns) = (self.records + 1, ns);
                }
                _ => break,
            }
            if !matches!(row, Row::Timed { .. }) {
                pace.call(last_ns);
            }
            count += 1;
            if self.records >= self.block_end {
                break;
            }
        }
        if count > 0 {
            self.threads[self.thread_of_frame[cursor.frame]].pace = pace;
            let own = &mut self.catalog.run.processes[process];
            (own.calls, own.last_ns, cursor.row) = (own.calls + (self.calls - first_index), last_ns, first + count);
        }
        count > 0
    }

    #[inline(always)]
    fn launch(&mut self, mut call: RoutineCall, row: &LaunchRow, routines: &Routines) {
        let RoutineCall { index, process, function, start_ns, end_ns, range, .. } = call;
        let (state, (awaited, callers)) = (&mut self.processes[process], routines.lists_of(row));
        if !callers.is_empty() {
            (call.site, call.stack) = state.sites.find(callers, process, &mut self.catalog);
        }
        (self.calls, self.records) = (self.calls + 1, self.records + 2 + u64::from(!callers.is_empty()));
        let event = row.is_event_wanted.then_some(row.event);
        if let Some(event) = event {
            state.objects.create(Object::Event, event, Detail::None);
            state.objects.show_bindings(self.visitor, process, (end_ns, index));
        }
        let known = state.objects.kernel(row.kernel);
        call.kernel = known.and_then(|known| known.id);
        if let Some(site) = call.site {
            self.catalog.see_site(function, call.kernel, site, call.stack);
        }
        let arguments = known.map_or(&[][..], |known| &known.arguments);
        self.visitor.routine_launch(
            &call,
            &Launch { event, awaited, arguments, version: (row.kernel, state.objects.revision()) },
            &self.catalog.run,
        );

        let kernel = Some(launched(known, UNKNOWN_KERNEL, &mut self.catalog));
        if matches!(self.pass, Pass::Calls) {
            // Ids must be given in the same order in every pass.
            state.objects.locate_queue(row.queue, process, &mut self.catalog);
            return state.objects.show_bindings(self.visitor, process, (end_ns, self.calls));
        }
        let (shape, local_argument_bytes) = (Some(&routines.shapes[row.shape as usize]), local_argument_bytes(known));
        let key = Key { function, queue: 0, kernel, shape, local_argument_bytes, site: call.site, range };
        let (slot, event) = (self.slot_of(process, row.queue, Work::Kernel, key), row.event);
        self.processes[process].objects.show_bindings(self.visitor, process, (end_ns, self.calls));
        self.note(process, || Note::Enqueued {
            slot,
            blocks: false,
            has_bytes: false,
            bytes: 0,
            event,
            call: index,
            start_ns,
            end_ns,
        });
    }
}
