//! Shared mappings and appends that fail with an error, never with a signal.

use std::ffi::{c_int, c_long, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;

const PROT_NONE: c_int = 0;
const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const MADV_DONTFORK: c_int = 10;
const RLIMIT_FSIZE: c_int = 1;
const EFBIG: i32 = 27;

unsafe extern "C" {
    fn mmap(at: *mut c_void, size: usize, protection: c_int, flags: c_int, fd: c_int, offset: c_long) -> *mut c_void;
    fn madvise(at: *mut c_void, size: usize, advice: c_int) -> c_int;
    fn posix_fallocate64(fd: c_int, offset: i64, size: i64) -> c_int;
    fn getrlimit64(resource: c_int, limit: *mut [u64; 2]) -> c_int;
}

/// Growing a file past `ulimit -f` would kill the program with SIGXFSZ.
fn check_size_limit(end: u64) -> io::Result<()> {
    let mut limit = [u64::MAX; 2];
    // SAFETY: `limit` has the layout of an `rlimit64`.
    unsafe { getrlimit64(RLIMIT_FSIZE, &mut limit) };
    if end <= limit[0] { Ok(()) } else { Err(io::Error::from_raw_os_error(EFBIG)) }
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    check_size_limit(offset + bytes.len() as u64)?;
    file.write_all_at(bytes, offset)
}

/// Allocates the blocks first: storing to a hole on a full disk would be SIGBUS.
pub fn allocate_and_map(file: &File, offset: u64, size: usize) -> io::Result<NonNull<u8>> {
    check_size_limit(offset + size as u64)?;
    // SAFETY: the descriptor is open.
    match unsafe { posix_fallocate64(file.as_raw_fd(), offset as i64, size as i64) } {
        0 => map(file, offset, size, PROT_READ_WRITE),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Locks a file until this process ends or execs, which tells readers that it is still writing.
pub fn lock_for_life(file: File) -> io::Result<()> {
    // Some network file systems have no locks. Recording matters more.
    if file.try_lock().is_ok() {
        // A mapping keeps the lock alive with no descriptor for the program to see or close.
        let page = map(&file, 0, 1, PROT_NONE)?;
        // SAFETY: the mapping was just made, and is never touched.
        unsafe { madvise(page.as_ptr().cast(), 1, MADV_DONTFORK) };
    }
    Ok(())
}

fn map(file: &File, offset: u64, size: usize, protection: c_int) -> io::Result<NonNull<u8>> {
    // SAFETY: a new mapping, at an address of the kernel's choosing.
    let at = unsafe { mmap(std::ptr::null_mut(), size, protection, MAP_SHARED, file.as_raw_fd(), offset as c_long) };
    NonNull::new(at.cast()).filter(|_| at as isize != -1).ok_or_else(io::Error::last_os_error)
}

/// This process's arguments, each ended by a zero byte.
pub fn command_line() -> Vec<u8> {
    std::fs::read("/proc/self/cmdline").unwrap_or_default()
}

pub use std::os::unix::process::parent_id;
