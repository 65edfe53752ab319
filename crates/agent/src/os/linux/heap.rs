//! The agent's memory comes from the C library's own heap, even where the program has replaced `malloc`.
//!
//! A sanitizer then neither reports what the agent keeps for good as leaked, nor takes the handles that the agent
//! remembers for references to the program's leaks.

use std::alloc::{GlobalAlloc, Layout, System};

/// The alignment that `malloc` promises.
const ALIGNMENT: usize = 2 * size_of::<usize>();

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut u8;
    fn __libc_realloc(block: *mut u8, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

struct OwnHeap;

#[cfg_attr(embedded, global_allocator)]
static HEAP: OwnHeap = OwnHeap;

// SAFETY: a block's layout says which allocator it came from, and both keep the contract.
unsafe impl GlobalAlloc for OwnHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        unsafe { if layout.align() <= ALIGNMENT { __libc_malloc(layout.size()) } else { System.alloc(layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: passed on to the caller.
        unsafe {
            if layout.align() <= ALIGNMENT { __libc_realloc(block, size) } else { System.realloc(block, layout, size) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { if layout.align() <= ALIGNMENT { __libc_free(block) } else { System.dealloc(block, layout) } }
    }
}
