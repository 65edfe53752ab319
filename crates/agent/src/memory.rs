//! Reading and writing through the program's pointers.
//!
//! A driver may refuse a bad length before it ever follows the pointer, so the agent must not
//! fault first. The page that a plausible pointer is in is trusted; any further one is probed.

use crate::os;

const PAGE: usize = 4096;

#[inline(always)]
pub fn is_readable(address: usize, size: usize) -> bool {
    address >= PAGE && (size <= PAGE - address % PAGE || later_pages_are_readable(address, size))
}

#[cold]
fn later_pages_are_readable(address: usize, size: usize) -> bool {
    let Some(last) = address.checked_add(size - 1) else { return false };
    (address / PAGE + 1..=last / PAGE).all(|page| os::page_is_readable(page * PAGE))
}

/// # Safety
/// `address` is null or an argument of the call in progress, and the result does not outlive it.
#[inline(always)]
pub unsafe fn bytes<'a>(address: u64, size: usize) -> Option<&'a [u8]> {
    // SAFETY: the range is mapped, and the caller vouches for the lifetime.
    is_readable(address as usize, size).then(|| unsafe { std::slice::from_raw_parts(address as *const u8, size) })
}

/// How many `width`-byte items come before a zero, looking at one in every `stride`.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn items_before_zero(address: u64, width: usize, stride: usize) -> Option<usize> {
    let mut readable_end = (address as usize | (PAGE - 1)).checked_add(1).filter(|&end| end > PAGE)?;
    for index in (0..).step_by(stride) {
        let item = address as usize + index * width;
        while item + width > readable_end {
            readable_end += os::page_is_readable(readable_end).then_some(PAGE)?;
        }
        // SAFETY: the item lies before `readable_end`.
        if unsafe { std::slice::from_raw_parts(item as *const u8, width) }.iter().all(|&byte| byte == 0) {
            return Some(index);
        }
    }
    None
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn c_string<'a>(address: u64) -> Option<&'a [u8]> {
    // SAFETY: passed on to the caller.
    unsafe { bytes(address, items_before_zero(address, 1, 1)?) }
}

/// The numbers in a list of 4-byte or 8-byte items.
#[inline(always)]
pub fn numbers(bytes: &[u8], width: usize) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(width).map(|item| match *item {
        [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_ne_bytes([a, b, c, d, e, f, g, h]),
        _ => 0,
    })
}

/// Item `index` of a list.
///
/// # Safety
/// As for [`bytes`].
#[inline(always)]
pub unsafe fn item(address: u64, index: usize, width: usize) -> Option<u64> {
    // SAFETY: passed on to the caller.
    let list = unsafe { bytes(address, index.checked_add(1)?.checked_mul(width)?) }?;
    numbers(&list[index * width..], width).next()
}

/// Changes a value that the driver has just written, if the program asked for it.
///
/// # Safety
/// `address` is null or valid for a `T`.
pub unsafe fn update<T>(address: u64, change: impl FnOnce(T) -> T) {
    let pointer = address as *mut T;
    if !pointer.is_null() {
        // SAFETY: the caller vouches for it.
        unsafe { pointer.write_unaligned(change(pointer.read_unaligned())) };
    }
}

/// Answers a `clGet*Info` query as a driver would.
///
/// # Safety
/// `value` is null or has room for `capacity` bytes; `size` is null or valid for a `size_t`.
pub unsafe fn answer_query(answer: &[u8], capacity: u64, value: u64, size: u64) -> i32 {
    use clscope_format::api::cl;
    if value != 0 && capacity < answer.len() as u64 {
        return cl::INVALID_VALUE;
    }
    // SAFETY: the caller vouches for both pointers, and the capacity was checked.
    unsafe {
        if value != 0 {
            std::ptr::copy_nonoverlapping(answer.as_ptr(), value as *mut u8, answer.len());
        }
        if size != 0 {
            (size as *mut usize).write_unaligned(answer.len());
        }
    }
    cl::SUCCESS
}
