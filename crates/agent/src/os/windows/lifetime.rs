//! The start of a child and the end of this process. Every way to either leads through one function of `ntdll`.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::api::system_function;
use super::image::Redirections;
use super::remote;
use crate::thread::Thread;

/// The type of `NtCreateUserProcess`.
type Create =
    unsafe extern "system" fn(*mut usize, *mut usize, u32, u32, usize, usize, u32, u32, usize, usize, usize) -> i32;
/// The type of `RtlExitUserProcess`.
type Exit = unsafe extern "system" fn(u32);

struct Watched {
    create: Create,
    exit: Exit,
    agent: PathBuf,
}

static WATCHED: OnceLock<Watched> = OnceLock::new();
static AT_EXIT: OnceLock<extern "C-unwind" fn()> = OnceLock::new();

/// Returns the imports from `ntdll` that must be redirected for children to get the agent, and for [`at_exit`].
pub fn watch_lifetimes(agent: PathBuf) -> Option<Redirections> {
    let create = system_function("ntdll.dll", c"NtCreateUserProcess")?;
    let exit = system_function("ntdll.dll", c"RtlExitUserProcess")?;
    // SAFETY: these have been their types since Windows Vista.
    WATCHED.get_or_init(|| unsafe {
        Watched {
            create: std::mem::transmute::<usize, Create>(create),
            exit: std::mem::transmute::<usize, Exit>(exit),
            agent,
        }
    });
    Some([(create, on_create as Create as usize), (exit, on_exit as Exit as usize)].into())
}

/// Has `handler` run as the process starts to exit. A library's own `atexit` would come too late: the driver's threads
/// are dead by then.
pub fn at_exit(handler: extern "C-unwind" fn()) {
    AT_EXIT.get_or_init(|| handler);
}

/// Does nothing, since Windows has no `fork`.
pub fn in_forked_child(_handler: extern "C" fn()) {}

unsafe extern "system" fn on_exit(status: u32) {
    AT_EXIT.get().into_iter().for_each(|handler| handler());
    // SAFETY: the program's own call.
    unsafe { (WATCHED.wait().exit)(status) }
}

/// Creates a child, and loads the agent into it. `CreateProcess` always has the child start suspended, and resumes it
/// afterwards.
unsafe extern "system" fn on_create(
    process: *mut usize,
    thread: *mut usize,
    process_rights: u32,
    thread_rights: u32,
    process_attributes: usize,
    thread_attributes: usize,
    process_flags: u32,
    thread_flags: u32,
    parameters: usize,
    outcome: usize,
    attributes: usize,
) -> i32 {
    const SUSPENDED: u32 = 1;
    thread_local! {
        static IS_STARTING_HELPER: Cell<bool> = const { Cell::new(false) };
    }
    let Watched { create, agent, .. } = WATCHED.wait();
    // SAFETY: the program's own call.
    let status = unsafe {
        create(
            process,
            thread,
            process_rights,
            thread_rights,
            process_attributes,
            thread_attributes,
            process_flags,
            thread_flags,
            parameters,
            outcome,
            attributes,
        )
    };
    if status >= 0 && thread_flags & SUSPENDED != 0 && !IS_STARTING_HELPER.replace(true) {
        // The launcher looks for processes that use OpenCL without the agent, and says why.
        // SAFETY: the call has just stored both handles.
        Thread::enter(|_| unsafe { remote::load_into(*process, *thread, agent) });
        IS_STARTING_HELPER.set(false);
    }
    status
}
