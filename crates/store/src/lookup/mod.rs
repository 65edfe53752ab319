//! Tables that find a call, its command and the objects that it names, anywhere in a trace, without a walk.

mod bindings;
mod calls;
mod commands;

use std::collections::BTreeSet;
use std::ops::Range;

use bindings::{BindingTable, BindingWriter};
pub use calls::CallClass;
use calls::{CallTable, CallWriter, Located};
use clscope_format::api::{Function, Kind, Length, Object, Returns, Scalar};
use clscope_format::arguments::Value;
use clscope_format::wire::little_endian;
use clscope_model::{Binding, Call, Command, FrameId, Launch, Objects, RoutineCall, Run, StoredCall, Trace, Visitor};
use commands::{CommandTable, CommandWriter};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{CommandReader, Sink};

/// Visits a scan of a trace, and is then given the commands.
pub struct LookupWriter<'a> {
    sink: &'a Sink,
    calls: CallWriter,
    bindings: BindingWriter,
    commands: CommandWriter,
}

impl Visitor for LookupWriter<'_> {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const SEES_BINDINGS: bool = true;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, _: Option<u64>, _: &Run) {
        self.calls.routine_call(call, self.sink);
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, _: &Launch<'_>, _: &Run) {
        self.calls.routine_call(call, self.sink);
    }

    #[inline(always)]
    fn call_stored_in(&mut self, frame: FrameId) {
        self.calls.call_stored_in(frame, self.sink);
    }

    #[inline]
    fn binding(&mut self, binding: &Binding) {
        self.bindings.push(binding, self.sink);
    }

    #[inline(always)]
    fn call(&mut self, call: &Call<'_>, _: &Run) {
        self.calls.call(call, self.sink);
    }
}

impl<'a> LookupWriter<'a> {
    pub fn new(sink: &'a Sink) -> Self {
        Self {
            sink,
            calls: CallWriter::default(),
            bindings: BindingWriter::default(),
            commands: CommandWriter::default(),
        }
    }

    pub fn add_commands(&mut self, mut commands: CommandReader<'_>) {
        while let Some(row) = commands.row() {
            self.commands.push(&row, self.sink);
        }
    }

    pub fn finish(self) -> LookupLayout {
        let Self { sink, calls, bindings, commands } = self;
        LookupLayout { calls: calls.finish(sink), bindings: bindings.finish(sink), commands: commands.finish(sink) }
    }
}

/// Where the tables are in their file.
#[derive(Serialize, Deserialize)]
pub struct LookupLayout {
    calls: CallTable,
    bindings: BindingTable,
    commands: CommandTable,
}

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    /// The one that the tables were made from.
    pub trace: &'a Trace,
    pub layout: &'a LookupLayout,
    pub file: &'a [u8],
}

/// A call that was looked up. Its objects are those that it names, with only their numbers and kernels' ids.
pub struct FoundCall {
    located: Located,
    stored: StoredCall,
    objects: Objects,
    repeats: u64,
    is_timed: bool,
}

impl FoundCall {
    pub fn call(&self) -> Call<'_> {
        let StoredCall { process, thread, function, start_ns, finish, ref arguments, .. } = self.stored;
        let (class, (site, range, build)) = (self.located.class, self.located.class.context());
        Call {
            index: self.located.index,
            process,
            thread,
            function,
            start_ns,
            finish: finish.filter(|_| class.has_returned()),
            hidden: class.is_hidden(),
            repeats: self.repeats,
            is_timed: self.is_timed,
            site,
            stack: class.stack(),
            range,
            build,
            arguments,
            objects: &self.objects,
        }
    }
}

impl Lookup<'_> {
    /// The calls with these [indexes](Call::index), in order.
    pub fn calls(&self, indexes: Range<u64>) -> Vec<FoundCall> {
        self.read(&self.layout.calls.numbered(indexes, self.file))
    }

    /// Of the calls that began at these times and whose class is admitted, those at these positions.
    pub fn matching(
        &self,
        admits: impl Fn(&CallClass) -> bool,
        began_ns: &Range<u64>,
        positions: Range<usize>,
    ) -> Vec<FoundCall> {
        self.read(&self.layout.calls.matching(admits, began_ns, positions, (self.trace, self.file)))
    }

    /// How many calls [`Lookup::matching`] has.
    pub fn count(&self, admits: impl Fn(&CallClass) -> bool, began_ns: &Range<u64>) -> usize {
        self.layout.calls.count(admits, began_ns, (self.trace, self.file))
    }

    /// Of the calls with these indexes, those whose class is admitted, in order.
    pub fn among(&self, indexes: &BTreeSet<u64>, admits: impl Fn(&CallClass) -> bool) -> Vec<FoundCall> {
        let mut located = self.layout.calls.among(indexes, self.file);
        located.retain(|call| admits(&call.class));
        self.read(&located)
    }

    /// By call, the commands of those that enqueued one.
    pub fn commands(&self, calls: BTreeSet<u64>) -> FxHashMap<u64, Command> {
        self.layout.commands.of_calls(calls, self.file)
    }

    /// The call that made the event which a call was given under this handle.
    pub fn creator_of_event(&self, call: &Call<'_>, event: u64) -> Option<u64> {
        // The event that the call itself returns may have the same handle.
        let (ns, index) = moment_of(call);
        let before = index.checked_sub(1).map(|earlier| (ns, earlier))?;
        Some(self.layout.bindings.at(before, call.process, Object::Event, event, self.file)?.since.1)
    }

    fn read(&self, located: &[Located]) -> Vec<FoundCall> {
        let import = self.trace.import.as_ref();
        let found = calls::read(self.trace, located).into_iter().map(|(located, stored)| {
            let repeats = import.and_then(|import| import.repeats.get(&(stored.thread, stored.start_ns)).copied());
            let is_timed = import.is_none_or(|import| stored.start_ns < import.untimed_from_ns);
            let found =
                FoundCall { located, stored, objects: Objects::default(), repeats: repeats.unwrap_or(1), is_timed };
            let call = found.call();
            let binding =
                |(object, handle)| self.layout.bindings.at(moment_of(&call), call.process, object, handle, self.file);
            FoundCall {
                objects: Objects::from_bindings(possible_handles(&call).into_iter().filter_map(binding)),
                ..found
            }
        });
        found.collect()
    }
}

fn moment_of(call: &Call<'_>) -> (u64, u64) {
    (call.finish.map_or(call.start_ns, |finish| finish.end_ns), call.index)
}

/// Whatever in a call may be a handle, with each kind of object that it may stand for.
fn possible_handles(call: &Call<'_>) -> Vec<(Object, u64)> {
    let mut handles = Vec::new();
    if let (Returns::Handle(object), Some(finish)) = (call.function.spec().returns, call.finish) {
        handles.push((object, finish.returned));
    }
    for (position, param) in call.function.params().iter().enumerate() {
        let item = |(position, &number): (usize, &u64)| match param.kind.item(position) {
            _ if matches!(param.kind, Kind::List(_, Length::Pairs)) => Some((Object::Platform, number)),
            Some(Scalar::Handle(object)) => Some((object, number)),
            _ => None,
        };
        match call.argument(position) {
            Value::Number(number) => handles.extend(item((0, &number))),
            Value::Numbers(numbers) => handles.extend(numbers.iter().enumerate().filter_map(item)),
            Value::Bytes(bytes) if call.function == Function::clSetKernelArg && bytes.len() <= 8 => {
                let word = little_endian(bytes);
                handles.extend([Object::Memory, Object::Sampler, Object::Queue].map(|object| (object, word)));
            }
            _ => {}
        }
    }
    handles
}
