//! A kernel object, and what its arguments are at this moment.

use clscope_format::api::{Function, param};
use clscope_format::arguments::Value;

use super::OpenCall;
use super::objects::{Objects, number};
use crate::{BuildId, KernelId, Visitor};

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
    /// The argument that a value is, provided that any which could be a memory object's handle is one.
    #[inline(always)]
    pub(crate) fn if_handle(value: &[u8]) -> Self {
        match *value {
            [a, b, c, d] => Self::Memory(u32::from_le_bytes([a, b, c, d]).into()),
            [a, b, c, d, e, f, g, h] => Self::Memory(u64::from_le_bytes([a, b, c, d, e, f, g, h])),
            _ => Self::Plain,
        }
    }

    /// One number for the `value` that this was made from.
    #[inline(always)]
    pub(crate) fn digest(self, value: &[u8]) -> u64 {
        match self {
            Self::Memory(word) | Self::Local(word) => word,
            _ => clscope_format::frame::checksum(value),
        }
    }
}

impl KernelState {
    #[inline(always)]
    pub(super) fn set(&mut self, index: u64, argument: KernelArgument) {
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
fn argument_of(call: &OpenCall) -> KernelArgument {
    use param::clSetKernelArg::{arg_size, arg_value};
    let arguments = &call.arguments;
    match arguments.recorded(arg_value) {
        _ if call.function != Function::clSetKernelArg => {
            KernelArgument::Pointer(number(arguments, param::clSetKernelArgSVMPointer::arg_value))
        }
        Value::Null => KernelArgument::Local(number(arguments, arg_size)),
        value => KernelArgument::if_handle(value.bytes()),
    }
}

#[inline(always)]
pub(super) fn set_argument(call: &OpenCall, objects: &mut Objects) {
    use param::clSetKernelArg::{arg_index, kernel};
    objects.set_argument(number(&call.arguments, kernel), number(&call.arguments, arg_index), argument_of(call));
}

/// Calls [`Visitor::argument_value`] if a call that has succeeded is due one.
#[inline(always)]
pub(super) fn show_argument<V: Visitor>(call: &OpenCall, objects: &Objects, visitor: &mut V) {
    use param::clSetKernelArg::{arg_index, arg_value, kernel};
    if V::SEES_ARGUMENT_VALUES
        && call.function == Function::clSetKernelArg
        && let Some(id) = objects.kernel(number(&call.arguments, kernel)).and_then(|state| state.id)
    {
        let digest = argument_of(call).digest(call.arguments.recorded(arg_value).bytes());
        visitor.argument_value(id, number(&call.arguments, arg_index), objects.argument_value(digest));
    }
}
