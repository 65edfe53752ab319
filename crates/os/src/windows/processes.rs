//! Looks at running processes from outside. Any of them may be gone at any moment.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, INVALID_HANDLE_VALUE, STILL_ACTIVE};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::ProcessStatus::{K32EnumProcessModulesEx, K32GetModuleFileNameExW, LIST_MODULES_ALL};
use windows_sys::Win32::System::Threading::*;

use crate::ImageId;

const LONGEST_PATH: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(pub u32);

/// # Safety
/// The handle has just been made, or stands for a failure.
pub(super) unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: passed on to the caller.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

impl Process {
    pub fn this() -> Self {
        Self(std::process::id())
    }

    pub(super) fn open(self, rights: PROCESS_ACCESS_RIGHTS) -> Option<OwnedHandle> {
        // SAFETY: takes no pointer, and makes a handle.
        unsafe { owned(OpenProcess(rights, 0, self.0)) }.ok()
    }

    fn basics(self) -> Option<PROCESS_BASIC_INFORMATION> {
        let (process, mut basics) =
            (self.open(PROCESS_QUERY_LIMITED_INFORMATION)?, PROCESS_BASIC_INFORMATION::default());
        let (answer, size) = ((&raw mut basics).cast(), size_of_val(&basics) as u32);
        // SAFETY: the size is that of `basics`.
        let status = unsafe {
            NtQueryInformationProcess(process.as_raw_handle(), ProcessBasicInformation, answer, size, null_mut())
        };
        (status >= 0).then_some(basics)
    }

    pub(super) fn parent(self) -> Option<Self> {
        Some(Self(self.basics()?.InheritedFromUniqueProcessId as u32))
    }

    /// The only thread of a process that has not run yet.
    pub(super) fn first_thread(self) -> io::Result<OwnedHandle> {
        let mut thread = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        // SAFETY: the entry has its size, and both handles are new.
        unsafe {
            let threads = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
            let mut has_more = Thread32First(threads.as_raw_handle(), &mut thread) != 0;
            while has_more && thread.th32OwnerProcessID != self.0 {
                has_more = Thread32Next(threads.as_raw_handle(), &mut thread) != 0;
            }
            let rights = THREAD_SET_CONTEXT | THREAD_SUSPEND_RESUME | THREAD_QUERY_LIMITED_INFORMATION;
            owned(if has_more { OpenThread(rights, 0, thread.th32ThreadID) } else { null_mut() })
        }
    }

    /// The process's start time, in the system's own units, if it is still running.
    pub fn started(self) -> Option<u64> {
        let process = self.open(PROCESS_QUERY_LIMITED_INFORMATION)?;
        let ([mut start, mut end, mut kernel, mut user], mut status) = ([FILETIME::default(); 4], 0);
        // SAFETY: the handle is open, and the rest are valid for writing.
        let is_known = unsafe {
            GetProcessTimes(process.as_raw_handle(), &mut start, &mut end, &mut kernel, &mut user) != 0
                && GetExitCodeProcess(process.as_raw_handle(), &mut status) != 0
        };
        (is_known && status == STILL_ACTIVE as u32)
            .then(|| u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime))
    }

    /// Identifies the program that the process is running, which on Windows never changes.
    pub fn image(self) -> Option<ImageId> {
        Some(ImageId([self.started()?, 0, 0]))
    }

    /// Always `None`: Windows has no fork.
    pub fn forked_from(self) -> Option<Self> {
        None
    }

    pub fn own_id(self) -> u32 {
        self.0
    }

    pub fn name(self) -> Option<String> {
        Some(self.executable()?.file_name()?.to_string_lossy().into_owned())
    }

    pub fn executable(self) -> Option<PathBuf> {
        let process = self.open(PROCESS_QUERY_LIMITED_INFORMATION)?;
        let (mut path, mut length) = (vec![0; LONGEST_PATH], LONGEST_PATH as u32);
        // SAFETY: the length is that of `path`.
        let is_known =
            unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut length) };
        (is_known != 0).then(|| OsString::from_wide(&path[..length as usize]).into())
    }

    pub fn mapped_files(self) -> BTreeSet<PathBuf> {
        const MOST_MODULES: usize = 2048;
        let Some(process) = self.open(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ) else { return BTreeSet::new() };
        let (mut modules, mut path) = (vec![null_mut(); MOST_MODULES], vec![0; LONGEST_PATH]);
        let (process, size) = (process.as_raw_handle(), size_of_val(&*modules) as u32);
        // SAFETY: the size is that of `modules`.
        unsafe { K32EnumProcessModulesEx(process, modules.as_mut_ptr(), size, &mut 0, LIST_MODULES_ALL) };
        let file = |module| {
            // SAFETY: the length is that of `path`.
            let length = unsafe { K32GetModuleFileNameExW(process, module, path.as_mut_ptr(), LONGEST_PATH as u32) };
            OsString::from_wide(&path[..length as usize]).into()
        };
        modules.into_iter().take_while(|module| !module.is_null()).map(file).collect()
    }

    /// The process's environment: `NAME=VALUE` entries, each ended by a zero byte.
    pub fn environment(self) -> Option<Vec<u8>> {
        const WORD: usize = size_of::<usize>();
        /// Where the process's block has its parameters, and those their environment and its size.
        const OFFSETS: [usize; 3] = if WORD == 8 { [0x20, 0x80, 0x3F0] } else { [0x10, 0x48, 0x290] };
        const MOST_BYTES: usize = 16 << 20;
        let process = self.open(PROCESS_VM_READ)?;
        let read = |address: usize, size: usize| {
            let mut bytes = vec![0_u8; size];
            let (from, to) = (address as *const _, bytes.as_mut_ptr().cast());
            // SAFETY: the size is that of `bytes`, and the system checks the other process's address.
            (unsafe { ReadProcessMemory(process.as_raw_handle(), from, to, size, null_mut()) } != 0).then_some(bytes)
        };
        let word =
            |base: usize, offset| Some(usize::from_ne_bytes(read(base.checked_add(offset)?, WORD)?.try_into().ok()?));
        let parameters = word(self.basics()?.PebBaseAddress as usize, OFFSETS[0])?;
        let size = word(parameters, OFFSETS[2]).filter(|size| (1..MOST_BYTES).contains(size))?;
        let bytes = read(word(parameters, OFFSETS[1])?, size)?;
        let units = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes));
        Some(OsString::from_wide(&units).into_encoded_bytes())
    }

    /// Always false: another user's processes are started by a service, and so are never among the program's.
    pub fn is_another_users(self) -> bool {
        false
    }
}
