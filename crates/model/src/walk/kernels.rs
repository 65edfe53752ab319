//! A kernel object, and what its arguments are at this moment.

use clscope_format::api::{Function, Object, param};
use clscope_format::arguments::Value;

use super::OpenCall;
use super::objects::{Detail, Objects, number};
use crate::store::Cursor;
use crate::{ArgumentCall, BuildId, KernelId};

/// Later arguments are not followed.
const MAX_ARGUMENTS: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct KernelState {
    pub id: Option<KernelId>,
    pub build: Option<BuildId>,
    pub argument_count: Option<u64>,
    pub arguments: Vec<KernelArgument>,
}

/// OpenCL is not told an argument's type, so this goes by its size and value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelArgument {
    Unset,
    Plain,
    /// A memory object's handle.
    Memory(u64),
    /// An address in shared virtual memory.
    Pointer(u64),
    /// This many bytes of local memory. A null buffer looks the same, with the size of a handle.
    Local(u64),
}

impl KernelArgument {
    #[inline(always)]
    fn of(value: &[u8], objects: &Objects) -> Self {
        let word = match *value {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            _ => return Self::Plain,
        };
        if objects.is_memory(word) { Self::Memory(word) } else { Self::Plain }
    }
}

impl KernelState {
    #[inline(always)]
    fn set(&mut self, index: u64, argument: KernelArgument) {
        if let Ok(index @ ..MAX_ARGUMENTS) = usize::try_from(index) {
            if index >= self.arguments.len() {
                self.arguments.resize(index + 1, KernelArgument::Unset);
            }
            self.arguments[index] = argument;
        }
    }

    pub(super) fn of(build: Option<BuildId>) -> Self {
        Self { build, ..Self::default() }
    }

    pub fn unset_arguments(&self) -> impl Iterator<Item = u64> {
        (0..self.argument_count.unwrap_or(0).min(MAX_ARGUMENTS as u64))
            .filter(|&index| self.arguments.get(index as usize).is_none_or(|&set| set == KernelArgument::Unset))
    }

    #[inline]
    pub(super) fn local_argument_bytes(&self) -> u64 {
        let bytes = |argument: &KernelArgument| if let KernelArgument::Local(bytes) = *argument { bytes } else { 0 };
        self.arguments.iter().map(bytes).fold(0, u64::saturating_add)
    }
}

#[inline(always)]
pub(super) fn set_argument(call: &OpenCall, objects: &mut Objects) {
    use param::clSetKernelArg::{arg_index, arg_size, arg_value, kernel};
    let arguments = &call.arguments;
    let argument = match arguments.recorded(arg_value) {
        _ if call.function != Function::clSetKernelArg => {
            KernelArgument::Pointer(number(arguments, param::clSetKernelArgSVMPointer::arg_value))
        }
        Value::Null => KernelArgument::Local(number(arguments, arg_size)),
        value => KernelArgument::of(value.bytes(), objects),
    };
    if let Some(Detail::Kernel(state)) = objects.detail(Object::Kernel, number(arguments, kernel)) {
        state.set(number(arguments, arg_index), argument);
    }
}

/// Follows the calls of `clSetKernelArg` that come next, up to `room` of them that return before `until_ns`. Puts them
/// in `calls`, and returns their total and longest times.
#[inline(never)]
pub(super) fn set_arguments(
    cursor: &mut Cursor,
    (until_ns, room): (u64, usize),
    objects: &mut Objects,
    calls: &mut Vec<ArgumentCall>,
) -> (u64, u64) {
    let (clock, mut total_ns, mut longest_ns, mut latest_kernel) = (cursor.clock, 0, 0, None);
    calls.clear();
    cursor.decoder.set_arguments(
        #[inline(always)]
        |call| {
            let (start_ns, end_ns) = (clock.ns(call.start_ticks), clock.ns(call.end_ticks));
            if end_ns >= until_ns || calls.len() == room {
                return false;
            }
            (total_ns, longest_ns) = (total_ns + (end_ns - start_ns), longest_ns.max(end_ns - start_ns));
            let argument =
                call.value.map_or(KernelArgument::Local(call.size), |bytes| KernelArgument::of(bytes, objects));
            let place = match latest_kernel {
                Some((handle, place)) if handle == call.kernel => place,
                _ => latest_kernel.insert((call.kernel, objects.place(Object::Kernel, call.kernel))).1,
            };
            let mut kernel = None;
            if let Some(Detail::Kernel(state)) = place.map(|place| objects.detail_at(place)) {
                state.set(call.index, argument);
                kernel = state.id;
            }
            calls.push(ArgumentCall { start_ns, end_ns, kernel });
            true
        },
    );
    (total_ns, longest_ns)
}
