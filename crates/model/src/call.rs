use clscope_format::api::{Function, Object, cl, param};
use clscope_format::arguments::{Arguments, Value};

use crate::{
    BuildId, CallStack, Detail, Entry, FrameId, KernelArgument, KernelId, KernelState, Objects, RangeId, SiteId,
};

/// One call by the program.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Numbers all calls in the order in which they began.
    pub index: u64,
    /// Indexes [`crate::Run::processes`].
    pub process: usize,
    pub thread: u64,
    pub function: Function,
    pub start_ns: u64,
    /// `None` until it returns.
    pub finish: Option<Finish>,
    /// Whether the call lies outside the recording, and is there only so that objects keep their names.
    pub hidden: bool,
    /// How many calls it stands for. An imported file may have one row for a run of equal queries.
    pub repeats: u64,
    /// Whether the call has times. An imported file may give only its place in the order of calls.
    pub is_timed: bool,
    pub site: Option<SiteId>,
    pub stack: Option<CallStack>,
    /// The innermost range of the call's thread.
    pub range: Option<RangeId>,
    /// The build that the call makes, if it is a build.
    pub build: Option<BuildId>,
    pub arguments: &'a Arguments,
    /// The process's objects, as they are at this moment.
    pub objects: &'a Objects,
}

/// A [routine](clscope_format::routine) call, which no other thread's record interrupted. It succeeded, and is not
/// hidden. The fields are those of a [`Call`].
#[derive(Clone, Copy, Debug)]
pub struct RoutineCall {
    pub index: u64,
    pub frame: FrameId,
    pub process: usize,
    pub thread: u64,
    pub function: Function,
    pub start_ns: u64,
    pub end_ns: u64,
    pub range: Option<RangeId>,
    pub site: Option<SiteId>,
    pub stack: Option<CallStack>,
    /// The kernel that it takes.
    pub kernel: Option<KernelId>,
}

/// The rest of a routine call of `clEnqueueNDRangeKernel`.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The command's event, if the program asked for it.
    pub event: Option<u64>,
    pub awaited: &'a [u64],
    pub arguments: &'a [KernelArgument],
    /// Two launches of one process that have the same version have the same arguments.
    pub version: (u64, u64),
}

impl RoutineCall {
    #[inline(always)]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Finish {
    pub end_ns: u64,
    pub status: i32,
    /// The handle or pointer returned, or 0.
    pub returned: u64,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn argument(&self, position: usize) -> Value<'a> {
        self.arguments.get(self.function, position)
    }

    /// The argument with this name in the specification.
    pub fn named(&self, name: &str) -> Value<'a> {
        self.function.position(name).map_or(Value::Unknown, |position| self.argument(position))
    }

    /// The number, or the first of the list, at a position that the function may lack.
    #[inline(always)]
    pub fn number(&self, position: impl Into<Option<usize>>) -> Option<u64> {
        self.arguments.number(position.into()?)
    }

    #[inline(always)]
    pub fn duration_ns(&self) -> Option<u64> {
        self.finish.filter(|_| self.is_timed).map(|finish| finish.end_ns.saturating_sub(self.start_ns))
    }

    #[inline(always)]
    pub fn succeeded(&self) -> bool {
        self.finish.is_some_and(|finish| finish.status == 0)
    }

    /// The error that it returned, if any.
    #[inline(always)]
    pub fn error(&self) -> Option<i32> {
        self.finish.map(|finish| finish.status).filter(|&status| status != 0)
    }

    /// Whether the call is a wait, or a blocking enqueue.
    #[inline(always)]
    pub fn blocks(&self) -> bool {
        let spec = self.function.spec();
        spec.role == clscope_format::api::Role::Wait
            || spec.blocking.is_some_and(|blocking| self.arguments.recorded_number(blocking) != Some(0))
    }

    /// Whether the call asks for a program's binaries or their sizes, which has some drivers finish compiling it.
    #[inline(always)]
    pub fn fetches_binaries(&self) -> bool {
        self.function == Function::clGetProgramInfo
            && self
                .number(param::clGetProgramInfo::param_name)
                .is_some_and(|name| matches!(name as u32, cl::PROGRAM_BINARY_SIZES | cl::PROGRAM_BINARIES))
    }

    /// The build that the call's time goes on: the one that it makes, or whose binaries it fetches.
    #[inline]
    pub fn compiled_build(&self) -> Option<BuildId> {
        match self.fetches_binaries().then(|| self.objects.get(Object::Program, self.number(0)?)).flatten() {
            Some(Entry { detail: Detail::Program(program), .. }) => program.build,
            _ => self.build,
        }
    }

    /// The kernel that it takes.
    #[inline(always)]
    pub fn kernel(&self) -> Option<&'a KernelState> {
        self.objects.kernel(self.arguments.recorded_number(self.function.spec().kernel?)?)
    }

    /// The device of the queue that it takes.
    pub fn device(&self) -> Option<&'a crate::Device> {
        self.objects.device_of_queue(self.argument(self.function.spec().queue?).number()?)
    }
}
