//! Encodes a call's arguments from the program's memory, as its row in the function table directs.
//! `clscope_format::arguments` is the other half.

use clscope_format::api::{Function, Kind, Length, Param, Returns, Scalar, cl};
use clscope_format::record::Tag;
use clscope_format::wire::{Encoder, Extent};

use crate::intercept::known;
use crate::memory;

/// The bytes kept of a query's answer: a name or a version, but not a binary.
const ANSWER_LIMIT: u64 = 256;

/// Unrolls a loop over a function's parameters, so that where the function is known when compiling, their kinds are.
macro_rules! for_each_param {
    ($function:ident, |$index:ident, $kind:ident| $body:expr) => {
        for_each_param!($function, $index, $kind, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($function:ident, $index:ident, $kind:ident, $body:expr, $($position:literal)*) => {
        'params: {$(
            let Some(&Param { kind: $kind, .. }) = $function.params().get($position) else { break 'params };
            let $index = $position;
            $body;
        )*}
    };
}

const _: () = assert!(clscope_format::api::MAX_PARAMS == 16);

/// # Safety
/// `args` are the arguments of the call in progress, which is to that function.
#[inline(always)]
pub unsafe fn write_enter<const F: usize>(encoder: &mut Encoder<'_>, function: Function, ticks: u64, args: &[u64]) {
    let function = known::<F>(function);
    encoder.begin(Tag::Enter(function), ticks);
    if function.spec().has_outputs {
        let mut wanted = 0;
        for_each_param!(function, |index, kind| wanted |= u64::from(kind.is_output() && args[index] != 0) << index);
        encoder.number(wanted);
    }
    for_each_param!(function, |index, kind| {
        // SAFETY: passed on to the caller.
        unsafe { write_input(encoder, kind, args[index], args) }
    });
}

/// # Safety
/// `args` are the arguments that the driver was given, and it has just returned.
#[inline(always)]
pub unsafe fn write_return<const F: usize>(
    encoder: &mut Encoder<'_>,
    function: Function,
    ticks: u64,
    args: &[u64],
    status: i32,
    returned: u64,
) {
    let function = known::<F>(function);
    let spec = function.spec();
    if status == cl::SUCCESS && !spec.has_outputs && !matches!(spec.returns, Returns::Handle(_)) {
        return encoder.begin(Tag::Succeed, ticks);
    }
    encoder.begin(Tag::Return, ticks);
    encoder.number(function as u64);
    encoder.signed(status.into());
    if let Returns::Handle(object) = spec.returns {
        encoder.handle(object, returned);
    }
    if status == cl::SUCCESS {
        for_each_param!(function, |index, kind| {
            // SAFETY: passed on to the caller.
            unsafe { write_output(encoder, kind, args[index], args) }
        });
    }
}

#[inline(always)]
unsafe fn write_input(encoder: &mut Encoder<'_>, kind: Kind, arg: u64, args: &[u64]) {
    // SAFETY: each pointer is the program's, for this call, and is read as its row describes it.
    unsafe {
        match kind {
            Kind::Scalar(scalar) => write_scalar(encoder, scalar, arg),
            _ if kind.is_output() => {}
            _ if arg == 0 => encoder.extent(Extent::Null),
            Kind::List(item, length) => write_list(encoder, item, arg, count_items(length, item, arg, args)),
            Kind::Struct(fields) => write_struct(encoder, fields, arg),
            Kind::Text => write_bytes(encoder, memory::c_string(arg)),
            Kind::Bytes { size, limit } if args[size] > limit as u64 => encoder.extent(Extent::Unreadable),
            Kind::Bytes { size, .. } => write_bytes(encoder, memory::bytes(arg, args[size] as usize)),
            Kind::Blobs { count, lengths } => {
                write_blobs(encoder, arg, args[count] as usize, lengths.map_or(0, |lengths| args[lengths]));
            }
            Kind::Output(_) | Kind::OutputList { .. } | Kind::Answer { .. } | Kind::ErrorCode => {}
        }
    }
}

#[inline(always)]
unsafe fn write_output(encoder: &mut Encoder<'_>, kind: Kind, arg: u64, args: &[u64]) {
    // SAFETY: the driver has succeeded, so it has written what it says that it has.
    unsafe {
        match kind {
            Kind::Output(_) | Kind::OutputList { .. } | Kind::Answer { .. } if arg == 0 => encoder.extent(Extent::Null),
            Kind::Output(item) => write_list(encoder, item, arg, Some(1)),
            Kind::OutputList { item, capacity, count } => {
                let filled = count.and_then(|count| memory::item(args[count], 0, 4)).unwrap_or(u64::MAX);
                write_list(encoder, item, arg, Some(filled.min(args[capacity]) as usize));
            }
            Kind::Answer { capacity, size } => {
                let size = memory::item(args[size], 0, size_of::<usize>()).unwrap_or(0);
                write_bytes(encoder, memory::bytes(arg, size.min(args[capacity]).min(ANSWER_LIMIT) as usize));
            }
            _ => {}
        }
    }
}

#[inline(always)]
fn write_scalar(encoder: &mut Encoder<'_>, scalar: Scalar, value: u64) {
    match scalar {
        Scalar::Handle(object) => encoder.handle(object, value),
        _ => encoder.number(value),
    }
}

#[inline(always)]
fn write_bytes(encoder: &mut Encoder<'_>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => encoder.bytes(bytes),
        None => encoder.extent(Extent::Unreadable),
    }
}

/// The number of items in a list, with any terminating zero.
#[inline(always)]
unsafe fn count_items(length: Length, item: Scalar, address: u64, args: &[u64]) -> Option<usize> {
    let width = item.width();
    // SAFETY: `address` is the list's.
    unsafe {
        match length {
            Length::Given(count) => Some(args[count] as usize),
            Length::Dimensions(count) => (args[count] <= 3).then_some(args[count] as usize),
            Length::Exactly(count) => Some(count.into()),
            Length::Pairs => Some(memory::items_before_zero(address, width, 2)? + 1),
            Length::Partition => {
                // A list of counts has a terminator of its own.
                let scheme = memory::item(address, 0, width)?;
                let counts = matches!(scheme, cl::DEVICE_PARTITION_BY_COUNTS | cl::DEVICE_PARTITION_BY_COUNTS_EXT);
                Some(memory::items_before_zero(address, width, 1)? + 1 + usize::from(counts))
            }
        }
    }
}

#[inline(always)]
unsafe fn write_list(encoder: &mut Encoder<'_>, item: Scalar, address: u64, count: Option<usize>) {
    let size = count.and_then(|count| count.checked_mul(item.width()));
    // SAFETY: `address` is the list's.
    let Some(list) = size.and_then(|size| unsafe { memory::bytes(address, size) }) else {
        return encoder.extent(Extent::Unreadable);
    };
    encoder.extent(Extent::Items(list.len() / item.width()));
    for value in memory::numbers(list, item.width()) {
        write_scalar(encoder, item, value);
    }
}

unsafe fn write_struct(encoder: &mut Encoder<'_>, fields: &[(&str, Scalar)], address: u64) {
    let after = |offset: usize, field: &(&str, Scalar)| offset.next_multiple_of(field.1.width()) + field.1.width();
    // SAFETY: `address` is the structure's.
    let Some(bytes) = (unsafe { memory::bytes(address, fields.iter().fold(0, after)) }) else {
        return encoder.extent(Extent::Unreadable);
    };
    encoder.extent(Extent::Items(fields.len()));
    let mut end = 0;
    for field @ &(_, scalar) in fields {
        end = after(end, field);
        let value = memory::numbers(&bytes[end - scalar.width()..], scalar.width()).next();
        write_scalar(encoder, scalar, value.unwrap_or(0));
    }
}

unsafe fn write_blobs(encoder: &mut Encoder<'_>, address: u64, count: usize, lengths: u64) {
    const WORD: usize = size_of::<usize>();
    // SAFETY: `address` and `lengths` are lists of `count` items, and each blob is as long as said.
    unsafe {
        let Some(pointers) = memory::bytes(address, count.saturating_mul(WORD)) else {
            return encoder.extent(Extent::Unreadable);
        };
        let mut lengths = memory::numbers(memory::bytes(lengths, pointers.len()).unwrap_or_default(), WORD);
        encoder.extent(Extent::Items(count));
        for blob in memory::numbers(pointers, WORD) {
            match lengths.next() {
                _ if blob == 0 => encoder.extent(Extent::Null),
                // With a count that is too large, what follows the list is no pointer at all.
                _ if !crate::os::page_is_readable(blob as usize) => encoder.extent(Extent::Unreadable),
                None | Some(0) => write_bytes(encoder, memory::c_string(blob)),
                Some(length) => write_bytes(encoder, memory::bytes(blob, length as usize)),
            }
        }
    }
}
