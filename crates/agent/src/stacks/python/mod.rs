//! Python's frames, from a CPython interpreter that is in the process.

mod layout;
mod reader;
#[cfg(unix)]
mod sampler;

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clscope_format::record::Topic;
use clscope_format::stack::{PythonCode, PythonFrame};
use layout::Layout;
use reader::{Memory, OwnMemory, Reader, Types};

use super::state;
use crate::log::Log;
use crate::os::Module;
use crate::process::lock;

#[derive(Default)]
pub struct Python {
    /// Holds `None` once an interpreter has been found that cannot be read.
    interpreter: OnceLock<Option<Interpreter>>,
    has_misread: AtomicBool,
    /// Whether a stack has been read, with every address probed and every type checked.
    is_layout_proven: AtomicBool,
    #[cfg(unix)]
    sampler: sampler::Sampler,
}

impl Python {
    pub fn is_found(&self) -> bool {
        self.interpreter.get().is_some()
    }
}

/// Neither of its functions needs the GIL.
struct Interpreter {
    is_initialized: extern "C" fn() -> c_int,
    this_threads_state: extern "C" fn() -> usize,
    minor: u32,
    layout: Layout,
    types: Types,
}

/// Looks for an interpreter, given a library that is new to the stacks.
pub fn look_in(module: &Module, log: &Log) {
    let python = &state().python;
    if python.is_found() {
        return;
    }
    let (address, found) = match (module.symbol(c"Py_GetVersion"), module.symbol(c"PyPy_GetVersion")) {
        (Some(version), _) => (version, Interpreter::find(module, version)),
        (None, Some(version)) => (version, Err("it is PyPy".to_owned())),
        (None, None) => return,
    };
    // A program that embeds Python may unload it.
    Module::containing(address).inspect(Module::pin);
    let (minor, reason) = found.as_ref().map_or_else(|reason| (0, reason.clone()), |it| (it.minor, String::new()));
    // The lock is held so that no stack with Python frames comes before the note.
    let mut logged = lock(&state().logged);
    if python.interpreter.set(found.ok()).is_ok() {
        logged.note(log, Topic::Python, address as u64, minor.into(), reason.as_bytes());
    }
}

impl Interpreter {
    fn find(module: &Module, get_version: usize) -> Result<Self, String> {
        // SAFETY: that is the type of `Py_GetVersion`, whose result is a string in static memory.
        let version =
            unsafe { CStr::from_ptr(std::mem::transmute::<usize, extern "C" fn() -> *const c_char>(get_version)()) };
        let version = version.to_string_lossy();
        let number = version.split(' ').next().unwrap_or_default();
        let minor = number.strip_prefix("3.").and_then(|rest| rest.split('.').next()?.parse().ok()).unwrap_or(0);
        let layout = Layout::of(minor, version.contains("free-threading")).ok_or(format!("it is version {number}"))?;
        if size_of::<usize>() < 8 {
            return Err("it is a 32-bit build".to_owned());
        }
        let symbol = |name: &CStr| module.symbol(name).ok_or_else(|| format!("it lacks {}", name.to_string_lossy()));
        let types = Types {
            code: symbol(c"PyCode_Type")?,
            string: symbol(c"PyUnicode_Type")?,
            bytes: symbol(c"PyBytes_Type")?,
        };
        let (is_initialized, state) = (symbol(c"Py_IsInitialized")?, symbol(c"PyGILState_GetThisThreadState")?);
        // SAFETY: those are the functions' types.
        let (is_initialized, this_threads_state) = unsafe {
            (
                std::mem::transmute::<usize, extern "C" fn() -> c_int>(is_initialized),
                std::mem::transmute::<usize, extern "C" fn() -> usize>(state),
            )
        };
        Ok(Self { is_initialized, this_threads_state, minor, layout, types })
    }

    /// A thread's frames, with their code logged. `None` if the memory is not what the layout says.
    fn frames(&self, thread_state: usize, memory: impl Memory, log: &Log) -> Option<Vec<PythonFrame>> {
        let (mut reader, mut code) =
            (Reader { layout: &self.layout, types: self.types, memory }, PythonCode::default());
        // All frames are read before any code, which gives a running thread less time to change them.
        let frames = reader.frames(thread_state)?.into_iter().map(|frame| {
            reader.code(frame.code, &mut code)?;
            let code = lock(&state().logged).code(log, &code);
            Some(PythonFrame { code, offset: frame.offset, is_entry: frame.is_entry })
        });
        frames.collect()
    }
}

/// The interpreter, and this thread's state in it. One that is shutting down frees the frames of its other threads.
fn this_thread() -> Option<(&'static Interpreter, usize)> {
    let interpreter = state().python.interpreter.get()?.as_ref().filter(|it| (it.is_initialized)() != 0)?;
    Some((interpreter, (interpreter.this_threads_state)())).filter(|&(_, thread_state)| thread_state != 0)
}

/// A number that changes with this thread's place in Python code; 0 outside it.
#[inline(always)]
pub fn fingerprint() -> u64 {
    #[cold]
    fn of_frames() -> Option<u64> {
        let (interpreter, thread_state) = this_thread()?;
        // SAFETY: the state is this thread's, and the layout has been proven.
        Some(unsafe { reader::fingerprint(&interpreter.layout, thread_state) })
    }
    state().python.is_layout_proven.load(Relaxed).then(of_frames).flatten().unwrap_or(0)
}

/// This thread's Python frames, if it has any.
pub fn own_frames(log: &'static Log) -> Vec<PythonFrame> {
    let Some((interpreter, thread_state)) = this_thread() else { return Vec::new() };
    let python = &state().python;
    #[cfg(unix)]
    python.sampler.follow_this_thread(thread_state, interpreter, log);
    let memory = OwnMemory { is_layout_proven: python.is_layout_proven.load(Relaxed) };
    let frames = interpreter.frames(thread_state, memory, log);
    if frames.as_ref().is_none_or(|frames| !frames.is_empty()) {
        python.is_layout_proven.store(frames.is_some() && !python.has_misread.load(Relaxed), Relaxed);
    }
    frames.unwrap_or_else(|| {
        if !python.has_misread.swap(true, Relaxed) {
            let reason = format!("its memory is not laid out as CPython 3.{}'s is", interpreter.minor);
            interpreter.note_failure(&reason, log);
        }
        Vec::new()
    })
}

impl Interpreter {
    fn note_failure(&self, reason: &str, log: &Log) {
        lock(&state().logged).note(log, Topic::Python, self.types.code as u64, self.minor.into(), reason.as_bytes());
    }
}
