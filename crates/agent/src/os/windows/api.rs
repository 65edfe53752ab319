//! The functions of Windows that the agent calls. Handles and addresses are `usize`.

#![allow(non_snake_case, reason = "Windows' own")]

use std::ffi::{CStr, OsStr, c_char};
use std::io;
use std::os::windows::ffi::OsStrExt;

pub const THIS_PROCESS: usize = usize::MAX;
pub const MEM_COMMIT: u32 = 0x1000;
pub const MEM_RESERVE: u32 = 0x2000;
pub const PAGE_READWRITE: u32 = 4;

/// A `MEMORY_BASIC_INFORMATION`.
#[repr(C)]
#[derive(Default)]
pub struct Region {
    pub start: usize,
    pub allocation: usize,
    pub first_protection: u32,
    pub size: usize,
    pub state: u32,
    pub protection: u32,
    pub kind: u32,
}

/// An `OVERLAPPED`.
#[repr(C)]
#[derive(Default)]
pub struct Position {
    pub internal: [usize; 2],
    pub offset: [u32; 2],
    pub event: usize,
}

/// Declares functions of a DLL with no import library, so that any linker will do.
macro_rules! import {
    ($library:literal: $($functions:tt)*) => {
        #[cfg_attr(target_arch = "x86", link(name = $library, kind = "raw-dylib", import_name_type = "undecorated"))]
        #[cfg_attr(not(target_arch = "x86"), link(name = $library, kind = "raw-dylib"))]
        unsafe extern "system" { $($functions)* }
    };
}

import! { "kernel32":
    pub safe fn GetLastError() -> u32;
    pub safe fn SetLastError(error: u32);
    pub safe fn GetCurrentThreadId() -> u32;
    pub safe fn GetProcessId(process: usize) -> u32;
    pub safe fn GetThreadId(thread: usize) -> u32;
    pub safe fn OpenProcess(rights: u32, inherited: i32, id: u32) -> usize;
    pub safe fn OpenThread(rights: u32, inherited: i32, id: u32) -> usize;
    pub safe fn IsWow64Process(process: usize, answer: &mut i32) -> i32;
    pub safe fn WaitForSingleObject(object: usize, milliseconds: u32) -> u32;
    fn VirtualQuery(address: usize, region: &mut Region, size: usize) -> usize;
    pub fn CloseHandle(object: usize) -> i32;
    pub fn CreateFileMappingW(file: usize, security: usize, protection: u32, high: u32, low: u32, name: usize) -> usize;
    pub fn MapViewOfFile(mapping: usize, rights: u32, high: u32, low: u32, size: usize) -> *mut u8;
    pub fn LockFileEx(file: usize, flags: u32, reserved: u32, low: u32, high: u32, start: &mut Position) -> i32;
    pub fn VirtualAllocEx(process: usize, address: usize, size: usize, how: u32, protection: u32) -> usize;
    pub fn VirtualProtect(address: usize, size: usize, protection: u32, previous: &mut u32) -> i32;
    pub fn WriteProcessMemory(process: usize, address: usize, bytes: *const u8, size: usize, written: usize) -> i32;
    pub fn GetModuleHandleExW(flags: u32, name_or_address: usize, module: &mut usize) -> i32;
    pub fn GetModuleFileNameW(module: usize, name: *mut u16, capacity: u32) -> u32;
    pub fn GetProcAddress(module: usize, name: *const c_char) -> usize;
    pub fn GetSystemWindowsDirectoryW(name: *mut u16, capacity: u32) -> u32;
    pub fn K32EnumProcessModules(process: usize, modules: *mut usize, size: u32, needed: &mut u32) -> i32;
}

import! { "ntdll":
    pub safe fn RtlDllShutdownInProgress() -> u8;
    pub fn RtlCaptureStackBackTrace(skipped: u32, capacity: u32, addresses: *mut usize, hash: usize) -> u16;
    pub fn NtQueryInformationProcess(process: usize, class: u32, answer: *mut usize, size: u32, written: usize) -> i32;
    pub safe fn RtlNtStatusToDosError(status: i32) -> u32;
    pub fn NtQueueApcThread(thread: usize, function: usize, first: usize, second: usize, third: usize) -> i32;
    pub fn LdrRegisterDllNotification(flags: u32, callback: usize, context: usize, cookie: &mut usize) -> i32;
}

pub const KEEP_COUNT: u32 = 2;

pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The result of a function that fails with a zero, or else the last error.
pub fn checked<T: Default + PartialEq>(result: T) -> io::Result<T> {
    if result == T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Where a function of the system's really is: an import may lead to a stub of the linker's.
pub fn system_function(library: &str, name: &CStr) -> Option<usize> {
    let (library, mut module) = (wide(library), 0);
    // SAFETY: both names end with a zero.
    unsafe {
        checked(GetModuleHandleExW(KEEP_COUNT, library.as_ptr() as usize, &mut module)).ok()?;
        checked(GetProcAddress(module, name.as_ptr())).ok()
    }
}

impl Region {
    pub fn at(address: usize) -> Option<Self> {
        let mut region = Self::default();
        // SAFETY: the size is that of `region`.
        (unsafe { VirtualQuery(address, &mut region, size_of::<Self>()) } != 0).then_some(region)
    }
}
