//! Shared mappings, appends and locks.

use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};
use std::ptr::NonNull;

use super::api::*;

/// Simply runs the work, since a process has millions of handles to spare.
pub fn with_descriptors<T: Send>(work: impl Fn() -> io::Result<T> + Sync) -> io::Result<T> {
    work()
}

/// Whether the same attempt may well succeed a moment later.
pub fn is_passing(error: &io::Error) -> bool {
    const NO_SYSTEM_RESOURCES: i32 = 1450;
    error.kind() == io::ErrorKind::OutOfMemory || error.raw_os_error() == Some(NO_SYSTEM_RESOURCES)
}

pub fn write_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        let written = file.seek_write(bytes, offset)?;
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        (bytes, offset) = (&bytes[written..], offset + written as u64);
    }
    Ok(())
}

/// Maps part of a file. Creating the mapping grows the file, and is what fails on a full disk.
pub fn allocate_and_map(file: &File, offset: u64, size: usize) -> io::Result<NonNull<u8>> {
    const FILE_MAP_WRITE: u32 = 2;
    let (file, end) = (file.as_raw_handle() as usize, offset + size as u64);
    // SAFETY: the file is open, and the view keeps its mapping alive.
    unsafe {
        let mapping = checked(CreateFileMappingW(file, 0, PAGE_READWRITE, (end >> 32) as u32, end as u32, 0))?;
        let view = MapViewOfFile(mapping, FILE_MAP_WRITE, (offset >> 32) as u32, offset as u32, size);
        let view = NonNull::new(view).ok_or_else(io::Error::last_os_error);
        CloseHandle(mapping);
        view
    }
}

/// Locks a file until this process ends, which tells readers that it is still writing.
pub fn lock_for_life(file: File) -> io::Result<()> {
    const EXCLUSIVE_AT_ONCE: u32 = 3;
    // Locked bytes cannot be read by others, so it is one that lies far past the end.
    let mut start = Position { offset: [0, 1 << 30], ..Position::default() };
    // SAFETY: the handle is open, and stays so. Some network file systems have no locks; recording matters more.
    unsafe { LockFileEx(file.into_raw_handle() as usize, EXCLUSIVE_AT_ONCE, 0, 1, 0, &mut start) };
    Ok(())
}

/// This process's arguments, each ended by a zero byte.
pub fn command_line() -> Vec<u8> {
    std::env::args_os().flat_map(|word| word.into_encoded_bytes().into_iter().chain([0])).collect()
}

pub fn parent_id() -> u32 {
    let mut information = [0; 6];
    // SAFETY: `information` has the layout of a `PROCESS_BASIC_INFORMATION`.
    unsafe {
        NtQueryInformationProcess(THIS_PROCESS, 0, information.as_mut_ptr(), size_of_val(&information) as u32, 0)
    };
    information[5] as u32
}
