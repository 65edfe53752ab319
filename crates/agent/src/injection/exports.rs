//! The agent as a library that is loaded into the process as it starts, on Windows.
//!
//! An elevated or old `OpenCL.dll` takes no layers. So its table of exports is pointed at the hooks, as are the imports
//! that were bound before that. All of this runs under the system loader's lock, and calls no OpenCL.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::api::Function;
use clscope_format::layout::env;
use clscope_format::record::{Injection, Topic};

use crate::dispatch_table::DispatchTable;
use crate::markers;
use crate::os::{self, Module, Redirections};
use crate::process::{Process, lock};
use crate::thread::Thread;

static STATE: Mutex<State> = Mutex::new(State { redirections: Redirections::new(), loaders: Vec::new(), announced: 0 });

struct State {
    redirections: Redirections,
    /// The loaders found so far, each with whether it could be hooked.
    loaders: Vec<(Module, bool)>,
    /// How many of the loaders the log names. A process that makes no call has no log.
    announced: usize,
}

#[allow(non_snake_case, reason = "the C runtime looks for this name")]
#[cfg_attr(embedded, unsafe(no_mangle))]
extern "system" fn DllMain(base: usize, reason: u32, _reserved: usize) -> i32 {
    const PROCESS_ATTACH: u32 = 1;
    const THREAD_DETACH: u32 = 3;
    match reason {
        PROCESS_ATTACH => _ = Thread::enter(|_| attach(base)),
        THREAD_DETACH => os::run_thread_exit_handler(),
        _ => {}
    }
    1
}

fn attach(base: usize) -> Option<()> {
    // Installs the panic hook.
    Process::current();
    let (agent, named) = (Module::containing(base)?, PathBuf::from(std::env::var_os(env::AGENT)?));
    // Under one clscope, another version's may have taken over the recording.
    let version = |path: &Path| Some(path.parent()?.file_name()?.to_owned());
    (version(&named) == version(&agent.path())).then_some(())?;
    agent.pin();

    lock(&STATE).redirections.extend(os::watch_lifetimes(agent.path()).into_iter().flatten());
    os::on_library_load(|library| _ = Thread::enter(|_| adopt(&[library])));
    // SAFETY: this is `DllMain`.
    let libraries = unsafe { Module::all() };
    adopt(&libraries);
    if has_missed_calls(&libraries) {
        Thread::current().note(Topic::CameLate, 0, 0, &[]);
    }
    Some(())
}

/// Whether OpenCL was called before the agent got in. The constructors of linked libraries have run by now. A driver is
/// loaded only once the loader has been called.
fn has_missed_calls(libraries: &[Module]) -> bool {
    let is_driver = |library: &Module| !announces(library) && library.has_export("clGetExtensionFunctionAddress");
    // As a layer, the agent is loaded by that very call, and misses nothing.
    let mut is_layer = false;
    os::walk_stack(|address| {
        is_layer = lock(&STATE).loaders.iter().any(|(loader, _)| loader.span.contains(&address));
        !is_layer
    });
    let has_loader = !lock(&STATE).loaders.is_empty();
    has_loader && !is_layer && libraries.iter().any(is_driver)
}

fn is_loader(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("opencl")
}

fn is_amds_markers(name: &str) -> bool {
    ["activitylogger", "perfmarker"].iter().any(|part| name.to_ascii_lowercase().contains(part))
}

fn adopt(libraries: &[Module]) {
    let mut state = lock(&STATE);
    let known = state.redirections.len();
    for library in libraries {
        match &*library.path().file_name().unwrap_or_default().to_string_lossy() {
            name if is_loader(name) => state.hook_loader(library),
            name if is_amds_markers(name) => drop(state.redirect(library, |name, _| markers::amds_function(name))),
            _ => {}
        }
    }
    let is_wanted = |name: &str| is_loader(name) || is_amds_markers(name) || name.eq_ignore_ascii_case("ntdll.dll");
    // SAFETY: the loader's lock is held, and each hook has the type of the function that it stands in for.
    unsafe {
        // A library is bound before the system tells of those that it needs.
        let all = (state.redirections.len() > known).then(|| Module::all());
        let importers = all.as_deref().unwrap_or(libraries).iter();
        for importer in importers.filter(|library| !library.span.contains(&(&raw const STATE as usize))) {
            importer.redirect_imports(is_wanted, &state.redirections);
        }
    }
}

impl State {
    fn hook_loader(&mut self, loader: &Module) {
        let is_new = self.loaders.iter().all(|(known, _)| known.bias != loader.bias);
        if is_new && loader.has_export("clGetPlatformIDs") {
            let hook = |dispatch: &'static DispatchTable| {
                self.redirect(loader, |name, address| dispatch.connect(Function::named(name).next()?, address))
            };
            let is_hooked = DispatchTable::claim().is_some_and(hook);
            self.loaders.push((loader.clone(), is_hooked));
            super::LOADER_IS_NEW.store(true, Relaxed);
        }
    }

    /// Points a library's exports at hooks. Returns whether every lookup will find the hooks. If not, imports still do.
    fn redirect(&mut self, library: &Module, hook_for: impl Fn(&str, usize) -> Option<usize>) -> bool {
        // The agent calls into it from its own thread, whenever the program may free it.
        library.pin();
        let exports = library.exports().into_iter();
        let hooks = Vec::from_iter(
            exports.filter_map(|export| hook_for(export.name, export.address).map(|hook| (export, hook))),
        );
        self.redirections.extend(hooks.iter().map(|(export, hook)| (export.address, *hook)));
        // SAFETY: each hook is that for the function of the export's name.
        let redirected = unsafe { library.redirect_exports(&hooks) };
        redirected.map(|redirected| self.redirections.extend(redirected)).is_some()
    }
}

/// Whether the log names this loader, or will.
pub fn announces(loader: &Module) -> bool {
    lock(&STATE).loaders.iter().any(|(known, _)| known.bias == loader.bias)
}

#[cold]
pub fn before_first_call() {
    os::unnoticed(|| {
        let mut state = lock(&STATE);
        let new = state.loaders[state.announced..].to_vec();
        state.announced = state.loaders.len();
        // Naming a library takes the system loader's lock, under which ours is taken.
        drop(state);
        for (loader, is_hooked) in new {
            super::announce(Thread::current(), Injection::Exports, Some(&loader));
            if !is_hooked {
                Thread::current().note(
                    Topic::NotHooked,
                    0,
                    0,
                    b"functions that the program looks up by GetProcAddress",
                );
            }
        }
    });
}

/// Never, since these hooks lie above the loader and do not see its own calls.
#[inline(always)]
pub fn is_loaders_own(_function: Function, _args: &[u64]) -> bool {
    false
}
