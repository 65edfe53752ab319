//! A call's arguments, decoded as its row in the function table directs.
//!
//! [`Tag::Enter`](crate::record::Tag) holds a mask of the output pointers that were not null, if
//! the function has any, and then each input. `Return` holds the function, the status, the handle
//! returned if there is one, and after a success each output.

use std::ops::Range;

use crate::api::{Function, Kind, MAX_PARAMS, Param, Returns, Scalar};
use crate::wire::{Decoder, Extent, Malformed};

/// Runs the body for each parameter of a function. For the functions that are listed the loop is unrolled, so that the
/// compiler decides each parameter's kind: they are most of a trace, and then take a third of the time.
macro_rules! each_param {
    ($function:expr, [$($common:ident),*], |$slot:ident, $kind:ident| $body:block) => {
        match $function {
            $(Function::$common => each_param!(@unrolled $common, $slot, $kind, $body, 0 1 2 3 4 5 6 7 8),)*
            function => {
                for ($slot, $kind) in function.params().iter().map(|param| param.kind).enumerate() $body
            }
        }
    };
    (@unrolled $function:ident, $slot:ident, $kind:ident, $body:block, $($position:literal)*) => {{
        const PARAMS: &[Param] = Function::$function.params();
        const { assert!(PARAMS.len() <= [$($position),*].len()) };
        $(if let ($slot, Some($kind)) = ($position, PARAMS.get($position).map(|param| param.kind)) $body)*
    }};
}

/// One argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Number(u64),
    /// A null pointer.
    Null,
    /// A pointer to memory that could not be read, or to an output that was never written.
    Unknown,
    Numbers(&'a [u64]),
    Bytes(&'a [u8]),
    Blobs(Blobs<'a>),
}

/// A list of byte strings, such as the pieces of a program's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blobs<'a> {
    arguments: &'a Arguments,
    slots: &'a [Slot],
}

impl<'a> Blobs<'a> {
    pub fn iter(self) -> impl Iterator<Item = Value<'a>> {
        self.slots.iter().map(move |slot| self.arguments.resolve(slot))
    }
}

impl<'a> Value<'a> {
    /// The number, or a list's first.
    #[inline]
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Number(number) | Self::Numbers(&[number, ..]) => Some(number),
            _ => None,
        }
    }

    #[inline]
    pub fn numbers(self) -> &'a [u64] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }

    pub fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Slot {
    Number(u64),
    Null,
    #[default]
    Unknown,
    Numbers(Range<usize>),
    Bytes(Range<usize>),
    Blobs(Range<usize>),
}

/// One call's decoded arguments. It keeps its storage from call to call, so decoding does not allocate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    /// A slot for each parameter. Only the first `count` are this call's.
    slots: [Slot; MAX_PARAMS],
    count: usize,
    blobs: Vec<Slot>,
    numbers: Vec<u64>,
    bytes: Vec<u8>,
    /// A bit for each output for which the program gave no pointer.
    unwanted: u64,
}

/// The start of a `Return` record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub function: Function,
    pub status: i32,
    /// The handle or pointer returned, or 0.
    pub returned: u64,
}

impl Arguments {
    /// What the program passed in, or was given back.
    #[inline]
    pub fn get(&self, _function: Function, index: usize) -> Value<'_> {
        if self.is_unwanted(index) { Value::Null } else { self.recorded(index) }
    }

    /// As [`Arguments::get`] followed by [`Value::number`], in a third of the time.
    #[inline(always)]
    pub fn number(&self, index: usize) -> Option<u64> {
        if self.is_unwanted(index) { None } else { self.recorded_number(index) }
    }

    #[inline(always)]
    pub fn recorded_number(&self, index: usize) -> Option<u64> {
        match self.slots.get(index).filter(|_| index < self.count)? {
            Slot::Number(number) => Some(*number),
            Slot::Numbers(range) if !range.is_empty() => self.numbers.get(range.start).copied(),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_unwanted(&self, index: usize) -> bool {
        self.unwanted >> (index % 64) & 1 == 1
    }

    /// Like [`Arguments::get`], but with the outputs that only the agent asked for.
    #[inline(always)]
    pub fn recorded(&self, index: usize) -> Value<'_> {
        match self.slots.get(index).filter(|_| index < self.count) {
            Some(slot) => self.resolve(slot),
            None => Value::Unknown,
        }
    }

    #[inline(always)]
    fn resolve(&self, slot: &Slot) -> Value<'_> {
        match slot {
            Slot::Number(number) => Value::Number(*number),
            Slot::Null => Value::Null,
            Slot::Unknown => Value::Unknown,
            Slot::Numbers(range) => Value::Numbers(&self.numbers[range.clone()]),
            Slot::Bytes(range) => Value::Bytes(&self.bytes[range.clone()]),
            Slot::Blobs(range) => Value::Blobs(Blobs { arguments: self, slots: &self.blobs[range.clone()] }),
        }
    }

    /// Reads the body of an `Enter` record, in place of what was here.
    pub fn read_inputs(&mut self, function: Function, decoder: &mut Decoder) -> Result<(), Malformed> {
        self.blobs.clear();
        self.numbers.clear();
        self.bytes.clear();
        (self.count, self.unwanted) = (function.params().len(), 0);
        let wanted = if function.spec().has_outputs { decoder.number()? } else { 0 };
        each_param!(function, [clSetKernelArg, clEnqueueNDRangeKernel], |slot, kind| {
            self.slots[slot] = match kind {
                Kind::Scalar(scalar) => Slot::Number(read_scalar(decoder, scalar)?),
                kind if kind.is_output() => {
                    self.unwanted |= !wanted & 1 << slot;
                    Slot::Unknown
                }
                kind => self.read_pointee(kind, decoder)?,
            };
        });
        Ok(())
    }

    /// Reads the body of a `Return` record, adding its outputs to the inputs already here.
    pub fn read_outcome(&mut self, decoder: &mut Decoder) -> Result<Outcome, Malformed> {
        let function = Function::from_id(decoder.number()?).ok_or(Malformed)?;
        let status = decoder.signed()? as i32;
        let returned = match function.spec().returns {
            Returns::Handle(object) => decoder.handle(object)?,
            Returns::Status | Returns::Nothing => 0,
        };
        let known = std::mem::replace(&mut self.count, function.params().len());
        if known < self.count {
            self.slots[known..self.count].fill(Slot::Unknown);
        }
        each_param!(function, [clEnqueueNDRangeKernel], |slot, kind| {
            if matches!(kind, Kind::ErrorCode) {
                self.slots[slot] = Slot::Number(u64::from(status as u32));
            } else if kind.is_output() && status == 0 {
                self.slots[slot] = self.read_pointee(kind, decoder)?;
            }
        });
        Ok(Outcome { function, status, returned })
    }

    #[inline(always)]
    fn read_pointee(&mut self, kind: Kind, decoder: &mut Decoder) -> Result<Slot, Malformed> {
        let count = match decoder.extent()? {
            Extent::Null => return Ok(Slot::Null),
            Extent::Unreadable => return Ok(Slot::Unknown),
            Extent::Items(count) => count,
        };
        match kind {
            Kind::Text | Kind::Bytes { .. } | Kind::Answer { .. } => self.read_bytes(count, decoder),
            Kind::Blobs { .. } => self.read_blobs(count, decoder),
            _ => {
                let start = self.numbers.len();
                for position in 0..count {
                    self.numbers.push(read_scalar(decoder, kind.item(position).ok_or(Malformed)?)?);
                }
                Ok(Slot::Numbers(start..self.numbers.len()))
            }
        }
    }

    #[inline(always)]
    fn read_bytes(&mut self, count: usize, decoder: &mut Decoder) -> Result<Slot, Malformed> {
        let (start, bytes) = (self.bytes.len(), decoder.take(count)?);
        // Most kernel arguments have these sizes. The compiler would merge copies of different lengths into a `memcpy`.
        match *bytes {
            [a, b, c, d] => self.bytes.extend_from_slice(&[a, b, c, d, 0, 0, 0, 0]),
            [a, b, c, d, e, f, g, h] => self.bytes.extend_from_slice(&[a, b, c, d, e, f, g, h]),
            _ => self.keep_bytes(bytes),
        }
        Ok(Slot::Bytes(start..start + count))
    }

    #[inline(never)]
    fn keep_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline(never)]
    fn read_blobs(&mut self, count: usize, decoder: &mut Decoder) -> Result<Slot, Malformed> {
        let start = self.blobs.len();
        for _ in 0..count {
            let blob = self.read_pointee(Kind::Text, decoder)?;
            self.blobs.push(blob);
        }
        Ok(Slot::Blobs(start..self.blobs.len()))
    }
}

#[inline(always)]
fn read_scalar(decoder: &mut Decoder, scalar: Scalar) -> Result<u64, Malformed> {
    match scalar {
        Scalar::Handle(object) => decoder.handle(object),
        _ => decoder.number(),
    }
}
