use std::ops::{ControlFlow, Range};

use clscope_format::api::Function;
use clscope_format::capture::{Dispatch, Ending};

use crate::{
    Binding, Call, CodeChange, Command, FrameId, KernelId, Launch, MarkedRange, RawCommand, RoutineCall, Run, Template,
    TemplateId,
};

/// An analysis, which a walk shows each thing in turn. `run` holds everything that has been seen so far.
#[allow(unused_variables)]
pub trait Visitor {
    /// False lets a walk leave out [`Visitor::call_began`] for `clSetKernelArg`, which most calls are.
    const SEES_ARGUMENTS_BEGIN: bool = true;

    /// True has a walk call [`Visitor::binding`].
    const SEES_BINDINGS: bool = false;

    /// True has a walk call [`Visitor::argument_value`].
    const SEES_ARGUMENT_VALUES: bool = false;

    /// True has a scan call [`Visitor::raw_command`], which keeps the joining of commands on the scan's own thread.
    const SEES_RAW_COMMANDS: bool = false;

    /// True lets a walk show most calls to [`Visitor::routine_call`] or [`Visitor::routine_launch`], in place of
    /// [`Visitor::call_stored_in`], [`Visitor::call_began`] and [`Visitor::call`]. That is several times as quick.
    const TAKES_ROUTINE_CALLS: bool = false;

    /// A call of `clSetKernelArg`, or one that only flushes, retains or releases a `handle`.
    fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>, run: &Run) {}

    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, run: &Run) {}

    /// `clSetKernelArg` has succeeded, within the trace's [`Limit`](crate::Limit) or not. The `value` is the same in a rerun:
    /// a scalar's bits, a checksum of a longer one's, or the size of a buffer or of local memory.
    fn argument_value(&mut self, kernel: KernelId, index: u64, value: u64) {}

    /// The next call to begin lies in this frame. Calls outside the trace's [`Limit`](crate::Limit) come here too.
    fn call_stored_in(&mut self, frame: FrameId) {}

    /// A handle has come to stand for an object, or a kernel has been given its name.
    fn binding(&mut self, binding: &Binding) {}

    /// A call has begun. Whether it is hidden, and its site, are not known yet.
    fn call_began(&mut self, call: &Call<'_>) {}

    /// A call has returned, or its process's log has ended. Each call that began comes here once.
    fn call(&mut self, call: &Call<'_>, run: &Run) {}

    /// A command's fate is known. Each successful enqueue comes here once, after its call.
    fn command(&mut self, command: &Command, run: &Run) {}

    /// What [`Trace::scan_commands`](crate::Trace::scan_commands) has in place of [`Visitor::command`]. Clocks are fitted to all commands,
    /// so these include those outside the trace's [`Limit`](crate::Limit).
    fn raw_command(&mut self, id: TemplateId, template: &Template, command: &RawCommand, run: &Run) {}

    /// A range has ended, or its thread has. It may have begun before the watermark.
    fn range(&mut self, range: &MarkedRange, run: &Run) {}

    /// The size of an image's pixel has become known. This follows the call that created the image.
    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {}

    fn code(&mut self, change: &CodeChange<'_>) {}

    /// Comes before the command that has this [`Command::capture`].
    fn capture_began(&mut self, process: usize, capture: u32, dispatch: Dispatch) {}

    /// When a capture's copies ran, by the device's own clock. Comes before its command, if it is known.
    fn copies_ran(&mut self, process: usize, capture: u32, ran: Range<u64>) {}

    fn capture_ended(&mut self, process: usize, capture: u32, ending: Ending) {}

    /// Under `--hash-transfers`, this follows the call that gave a buffer the host's bytes. Only one process's hashes compare.
    fn upload_hashed(&mut self, process: usize, buffer: u64, hash: u64) {}

    /// Capturing or hashing has just taken so much of a thread's time between two calls.
    fn held_up(&mut self, process: usize, thread: u64, ns: u64) {}

    /// Between the bursts of `--overhead`, so many calls that changed nothing were only counted, up to `ns`.
    fn repeats(&mut self, process: usize, function: Function, count: u64, ns: u64) {}

    /// A process's log has ended, and all its calls and commands have come.
    fn process_ended(&mut self, process: usize, run: &Run) {}

    /// The watermark has advanced: no call or command that is still to come begins before `ns`.
    fn watermark(&mut self, ns: u64) -> ControlFlow<()> {
        #[allow(deprecated, reason = "a visitor may implement either name")]
        self.horizon(ns)
    }

    #[deprecated(note = "renamed to `watermark`")]
    fn horizon(&mut self, ns: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Visitor for () {
    const TAKES_ROUTINE_CALLS: bool = true;
    const SEES_ARGUMENTS_BEGIN: bool = false;
}

macro_rules! tell_both {
    ($($method:ident($($name:ident: $type:ty),*);)*) => {$(
        #[inline(always)]
        fn $method(&mut self, $($name: $type),*) {
            self.0.$method($(Clone::clone(&$name)),*);
            self.1.$method($($name),*);
        }
    )*};
}

/// Two analyses share one walk, which ends when either has seen enough.
pub struct Both<A, B>(pub A, pub B);

macro_rules! visit_with_both {
    ($pair:ty) => {
        impl<A: Visitor, B: Visitor> Visitor for $pair {
            const SEES_ARGUMENTS_BEGIN: bool = A::SEES_ARGUMENTS_BEGIN || B::SEES_ARGUMENTS_BEGIN;
            const SEES_BINDINGS: bool = A::SEES_BINDINGS || B::SEES_BINDINGS;
            const SEES_ARGUMENT_VALUES: bool = A::SEES_ARGUMENT_VALUES || B::SEES_ARGUMENT_VALUES;
            const SEES_RAW_COMMANDS: bool = A::SEES_RAW_COMMANDS || B::SEES_RAW_COMMANDS;
            const TAKES_ROUTINE_CALLS: bool = A::TAKES_ROUTINE_CALLS && B::TAKES_ROUTINE_CALLS;

            tell_both! {
                call_stored_in(frame: FrameId);
                binding(binding: &Binding);
                argument_value(kernel: KernelId, index: u64, value: u64);
                routine_call(call: &RoutineCall, handle: Option<u64>, run: &Run);
                routine_launch(call: &RoutineCall, launch: &Launch<'_>, run: &Run);
                raw_command(id: TemplateId, template: &Template, command: &RawCommand, run: &Run);
                call_began(call: &Call<'_>);
                call(call: &Call<'_>, run: &Run);
                command(command: &Command, run: &Run);
                range(range: &MarkedRange, run: &Run);
                pixel_size(process: usize, image: u64, bytes: u64);
                code(change: &CodeChange<'_>);
                capture_began(process: usize, capture: u32, dispatch: Dispatch);
                copies_ran(process: usize, capture: u32, ran: Range<u64>);
                capture_ended(process: usize, capture: u32, ending: Ending);
                upload_hashed(process: usize, buffer: u64, hash: u64);
                held_up(process: usize, thread: u64, ns: u64);
                repeats(process: usize, function: Function, count: u64, ns: u64);
                process_ended(process: usize, run: &Run);
            }

            fn watermark(&mut self, ns: u64) -> ControlFlow<()> {
                self.0.watermark(ns)?;
                self.1.watermark(ns)
            }
        }
    };
}

visit_with_both!(Both<A, B>);
visit_with_both!((&mut A, &mut B));
