//! A kernel object, and what its arguments are at this moment.

use clscope_format::api::{Function, Object, param};
use clscope_format::arguments::Value;

use super::OpenCall;
use super::objects::{Detail, Objects, number};
use crate::{BuildId, KernelId};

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

impl KernelState {
    pub(super) fn of(build: Option<BuildId>) -> Self {
        Self { build, ..Self::default() }
    }

    pub fn unset_arguments(&self) -> impl Iterator<Item = u64> {
        (0..self.argument_count.unwrap_or(0).min(MAX_ARGUMENTS as u64))
            .filter(|&index| self.arguments.get(index as usize).is_none_or(|&set| set == KernelArgument::Unset))
    }

    pub(super) fn local_argument_bytes(&self) -> u64 {
        let bytes = |argument: &KernelArgument| if let KernelArgument::Local(bytes) = *argument { bytes } else { 0 };
        self.arguments.iter().map(bytes).fold(0, u64::saturating_add)
    }
}

#[inline(always)]
pub(super) fn set_argument(call: &OpenCall, objects: &mut Objects) {
    use param::clSetKernelArg::{arg_index, arg_size, arg_value, kernel};
    let arguments = &call.arguments;
    let memory_or_plain =
        |word| if objects.is_memory(word) { KernelArgument::Memory(word) } else { KernelArgument::Plain };
    let argument = match arguments.recorded(arg_value) {
        _ if call.function != Function::clSetKernelArg => {
            KernelArgument::Pointer(number(arguments, param::clSetKernelArgSVMPointer::arg_value))
        }
        Value::Null => KernelArgument::Local(number(arguments, arg_size)),
        Value::Bytes(&[a, b, c, d]) => memory_or_plain(u32::from_le_bytes([a, b, c, d]).into()),
        Value::Bytes(&[a, b, c, d, e, f, g, h]) => memory_or_plain(u64::from_le_bytes([a, b, c, d, e, f, g, h])),
        _ => KernelArgument::Plain,
    };
    if let Ok(index @ ..MAX_ARGUMENTS) = usize::try_from(number(arguments, arg_index))
        && let Some(Detail::Kernel(state)) = objects.detail(Object::Kernel, number(arguments, kernel))
    {
        if index >= state.arguments.len() {
            state.arguments.resize(index + 1, KernelArgument::Unset);
        }
        state.arguments[index] = argument;
    }
}
