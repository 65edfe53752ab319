//! Hides the agent's own work from ThreadSanitizer and MemorySanitizer.
//!
//! The agent is not instrumented, so they see neither its locks nor its stores, but they do see it call `memcpy`,
//! `write` or the driver's `free`. They would report races and unset bytes that are not there, and fail the program.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};

use super::libraries::find_symbol;

/// A function that turns a sanitizer's watching off or on. ThreadSanitizer's take a file and a line. MemorySanitizer's
/// take nothing, and ignore them.
type Switch = unsafe extern "C" fn(*const c_char, c_int);

/// The functions that turn each kind of watching off, and on again.
const SWITCHES: [[&CStr; 2]; 4] = [
    [c"AnnotateIgnoreReadsBegin", c"AnnotateIgnoreReadsEnd"],
    [c"AnnotateIgnoreWritesBegin", c"AnnotateIgnoreWritesEnd"],
    [c"AnnotateIgnoreSyncBegin", c"AnnotateIgnoreSyncEnd"],
    [c"__msan_scoped_disable_interceptor_checks", c"__msan_scoped_enable_interceptor_checks"],
];

static MAY_BE_WATCHED: AtomicBool = AtomicBool::new(true);
static FOUND: OnceLock<Vec<[Switch; 2]>> = OnceLock::new();

/// A stretch of the agent's work that no sanitizer sees, until it is ended. It has no destructor, so that `longjmp` can
/// pass; and it takes no closure, which the compiler would not inline into the hooks.
#[must_use]
pub struct Unwatched(bool);

impl Unwatched {
    #[inline(always)]
    pub fn is_needed() -> bool {
        MAY_BE_WATCHED.load(Relaxed)
    }

    #[inline(always)]
    pub fn begin() -> Self {
        Self(Self::is_needed() && switch(0))
    }

    #[inline(always)]
    pub fn end(self) {
        if self.0 {
            switch(1);
        }
    }
}

/// Calls each sanitizer's switch of this number, and returns whether there is any sanitizer.
#[cold]
#[inline(never)]
fn switch(which: usize) -> bool {
    // Not `get_or_init`: looking takes the dynamic linker's lock, whose holder may be about to call in.
    let found = FOUND.get().unwrap_or_else(|| {
        let found = find();
        FOUND.get_or_init(|| found)
    });
    // SAFETY: they have this type, and the text ends.
    found.iter().for_each(|switches| unsafe { switches[which](c"clscope".as_ptr(), 0) });
    MAY_BE_WATCHED.store(!found.is_empty(), Relaxed);
    !found.is_empty()
}

fn find() -> Vec<[Switch; 2]> {
    let _errno = super::threads::KeepErrno::new();
    // Other libraries have functions with ThreadSanitizer's names.
    if find_symbol(c"__tsan_init").or_else(|| find_symbol(c"__msan_init")).is_none() {
        return Vec::new();
    }
    // SAFETY: both are the sanitizer's own.
    let function = |name| find_symbol(name).map(|address| unsafe { std::mem::transmute::<usize, Switch>(address) });
    SWITCHES.into_iter().filter_map(|[off, on]| Some([function(off)?, function(on)?])).collect()
}
