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
const CLONE_FILES: c_int = 0x400;
const SYS_CLOSE_RANGE: c_long = 436;
const CLOSE_RANGE_UNSHARE: c_long = 2;
const ENFILE: i32 = 23;
const EMFILE: i32 = 24;
const EFBIG: i32 = 27;

unsafe extern "C" {
    fn mmap(at: *mut c_void, size: usize, protection: c_int, flags: c_int, fd: c_int, offset: c_long) -> *mut c_void;
    fn madvise(at: *mut c_void, size: usize, advice: c_int) -> c_int;
    fn posix_fallocate64(fd: c_int, offset: i64, size: i64) -> c_int;
    fn getrlimit64(resource: c_int, limit: *mut [u64; 2]) -> c_int;
    fn unshare(flags: c_int) -> c_int;
    fn close(fd: c_int) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

/// Runs work that opens files and closes them again. If the program has used up its descriptors, the work is run once
/// more, on a thread with a table of its own.
pub fn with_descriptors<T: Send>(work: impl Fn() -> io::Result<T> + Sync) -> io::Result<T> {
    match work() {
        Err(error) if error.raw_os_error() == Some(EMFILE) => {
            let apart = || {
                let unwatched = super::sanitizers::Unwatched::begin();
                let result = leave_descriptor_table().then(&work);
                unwatched.end();
                result
            };
            let joined = std::thread::scope(|scope| {
                super::threads::without_signals(|| std::thread::Builder::new().spawn_scoped(scope, apart))
                    .ok()?
                    .join()
                    .ok()?
            });
            joined.unwrap_or(Err(error))
        }
        result => result,
    }
}

/// Gives this thread a table of descriptors that has room.
fn leave_descriptor_table() -> bool {
    // SAFETY: only this thread's copies are closed, and it uses none of them. The first call is from Linux 5.9.
    unsafe {
        syscall(SYS_CLOSE_RANGE, 0 as c_long, c_int::MAX as c_long, CLOSE_RANGE_UNSHARE) == 0
            || unshare(CLONE_FILES) == 0 && (0..3).all(|fd| close(fd) == 0)
    }
}

/// Whether the same attempt may well succeed a moment later.
pub fn is_passing(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(ENFILE | EMFILE)) || error.kind() == io::ErrorKind::OutOfMemory
}

/// Fails where growing a file past `ulimit -f` would kill the program with SIGXFSZ.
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

/// Maps part of a file, having allocated its blocks: storing to a hole on a full disk would be SIGBUS.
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
