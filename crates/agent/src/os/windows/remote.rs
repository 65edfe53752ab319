//! Loads the agent into a process that has not run yet.
//!
//! Its first thread is given a call to `LoadLibraryExW`, which it makes once the system has loaded the program's own
//! libraries, and before the program's entry point. If the agent will not load, the program simply goes on.

#![allow(non_snake_case, reason = "Windows' own")]

use std::ffi::{CStr, OsString, c_char};
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clscope_format::layout::{env, windows_agent};

use super::api::*;
use super::libraries::Module;

const IS_32_BIT: bool = size_of::<usize>() == 4;

/// Queues the load of the agent in a suspended process. It takes the agent of the process's bitness from beside
/// `agent`. Fails with `NotFound` if there is none.
///
/// # Safety
/// The handles are those of a new process, and of its first thread, which is suspended.
pub unsafe fn load_into(process: usize, thread: usize, agent: &Path) -> io::Result<()> {
    let is_32_bit = is_under_wow64(process)? || IS_32_BIT && !is_under_wow64(THIS_PROCESS)?;
    let agent = agent.with_file_name(windows_agent(is_32_bit));
    agent.metadata()?;
    if !is_32_bit && is_arm_machine() {
        // It may be native or emulated, and must not be handed the other kind's code.
        return Err(io::Error::other("this is an Arm machine"));
    }
    if is_32_bit == IS_32_BIT {
        // SAFETY: passed on to the caller.
        unsafe { queue_load(process, thread, &agent) }
    } else {
        by_helper(process, thread, &agent)
    }
}

fn is_under_wow64(process: usize) -> io::Result<bool> {
    let mut answer = 0;
    checked(IsWow64Process(process, &mut answer)).map(|_| answer != 0)
}

fn is_arm_machine() -> bool {
    type IsWow64Process2 = extern "system" fn(usize, &mut u16, &mut u16) -> i32;
    const ARM64: u16 = 0xAA64;
    let mut machine = 0;
    // The first releases of Windows 10 lack it, and do not run on Arm.
    if let Some(ask) = system_function("kernel32.dll", c"IsWow64Process2") {
        // SAFETY: that is its type.
        let ask = unsafe { std::mem::transmute::<usize, IsWow64Process2>(ask) };
        ask(THIS_PROCESS, &mut 0, &mut machine);
    }
    machine == ARM64
}

/// # Safety
/// As for [`load_into`], and the process has our bitness, so that `kernel32` lies where ours does.
unsafe fn queue_load(process: usize, thread: usize, agent: &Path) -> io::Result<()> {
    /// Allocates at high addresses, out of the way of programs that need a fixed address.
    const MEM_TOP_DOWN: u32 = 0x10_0000;
    let load = system_function("kernel32.dll", c"LoadLibraryExW").ok_or_else(io::Error::last_os_error)?;
    let path = wide(agent);
    let (size, how) = (size_of_val(&*path), MEM_COMMIT | MEM_RESERVE | MEM_TOP_DOWN);
    // SAFETY: the memory is new, and the function takes three arguments.
    unsafe {
        let copy = checked(VirtualAllocEx(process, 0, size, how, PAGE_READWRITE))?;
        checked(WriteProcessMemory(process, copy, path.as_ptr().cast(), size, 0))?;
        // `QueueUserAPC` may send along this thread's activation context, which means nothing there.
        match NtQueueApcThread(thread, load, copy, 0, 0) {
            0.. => Ok(()),
            failure => Err(io::Error::from_raw_os_error(RtlNtStatusToDosError(failure) as i32)),
        }
    }
}

/// Loads the agent into a process of the other bitness. Only a process of the same bitness knows where `LoadLibraryExW`
/// is, so the other agent does it, run by `rundll32`.
fn by_helper(process: usize, thread: usize, agent: &Path) -> io::Result<()> {
    const PATIENCE_MS: u32 = 10_000;
    let mut windows = [0; 260];
    // SAFETY: the capacity is that of `windows`.
    let length = checked(unsafe { GetSystemWindowsDirectoryW(windows.as_mut_ptr(), windows.len() as u32) })?;
    let windows = PathBuf::from(OsString::from_wide(windows.get(..length as usize).unwrap_or_default()));
    let mut helper = Command::new(windows.join(if IS_32_BIT { "Sysnative" } else { "SysWOW64" }).join("rundll32.exe"))
        .raw_arg(OsString::from_iter(["\"".as_ref(), agent.as_os_str(), "\",clscope_load_into".as_ref()]))
        .args([GetProcessId(process), GetThreadId(thread)].map(|id| id.to_string()))
        .env_remove(env::AGENT)
        .spawn()?;
    WaitForSingleObject(helper.as_raw_handle() as usize, PATIENCE_MS);
    match helper.try_wait()?.and_then(|status| status.code()) {
        Some(0) => Ok(()),
        Some(error) => Err(io::Error::from_raw_os_error(error)),
        None => helper.kill().and(Err(io::ErrorKind::TimedOut.into())),
    }
}

/// The other end of [`by_helper`].
#[cfg_attr(embedded, unsafe(no_mangle))]
unsafe extern "system" fn clscope_load_into(_window: usize, _instance: usize, words: *const c_char, _show: i32) {
    const WRITE_MEMORY: u32 = 0x28;
    const SET_CONTEXT: u32 = 0x10;
    const INVALID_PARAMETER: i32 = 87;
    // SAFETY: `rundll32` passes a C string.
    let words = unsafe { CStr::from_ptr(words) }.to_string_lossy();
    let mut ids = words.split_whitespace().map(|id| id.parse().unwrap_or(0));
    let mut load = || {
        let process = checked(OpenProcess(WRITE_MEMORY, 0, ids.next().unwrap_or(0)))?;
        let thread = checked(OpenThread(SET_CONTEXT, 0, ids.next().unwrap_or(0)))?;
        let agent = Module::containing(clscope_load_into as *const () as usize).ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: `by_helper` has vouched for them.
        unsafe { queue_load(process, thread, &agent.path()) }
    };
    std::process::exit(load().map_or_else(|error| error.raw_os_error().unwrap_or(INVALID_PARAMETER), |()| 0));
}
