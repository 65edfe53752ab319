//! Copies kernels' machine code into the log while it exists: a runtime frees or deletes it when
//! the program is released.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use clscope_format::layout::is_pocl_kernel;
use clscope_format::record::Topic;

use crate::os::{self, JitList, Module};
use crate::process::lock;
use crate::thread::Thread;

/// The size limit of a kernel's code file, far above the largest real one.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Copied(Mutex<State>);

#[derive(Default)]
struct State {
    library_changes: u64,
    /// Whether each library is kernel code, by load address and name.
    libraries: BTreeMap<(usize, Box<Path>), bool>,
    jit_list: Option<JitList>,
    jit_stamp: [usize; 2],
    /// The just-in-time compiler's object files that the log has, by address and size.
    jit_objects: Vec<(u64, u64)>,
}

/// Copies newly loaded kernel code into the log. It is cheap when nothing has changed.
pub fn copy_new(thread: &Thread) {
    let changes = os::library_changes();
    let state = &super::state().code.0;
    // Not under our lock: a library's constructor may call OpenCL under the dynamic linker's.
    let is_stale = lock(state).library_changes < changes;
    let libraries = is_stale.then(Module::all);
    let mut state = lock(state);
    if let Some(libraries) = libraries.filter(|_| state.library_changes < changes) {
        state.library_changes = changes;
        state.update_libraries(thread, &libraries);
    }
    state.update_jit(thread);
}

fn is_intels_runtime(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"libintelocl.") || name.starts_with(b"libOclCpuBackEnd.")
}

impl State {
    fn update_libraries(&mut self, thread: &Thread, libraries: &[Module]) {
        let mut before = std::mem::take(&mut self.libraries);
        let keys: Vec<_> = libraries.iter().map(|library| (library.bias, library.name().into())).collect();
        self.libraries.extend(keys.iter().filter_map(|key| before.remove_entry(key)));
        for ((address, _), _) in before.into_iter().filter(|(_, is_kernel)| *is_kernel) {
            thread.note(Topic::CodeGone, address as u64, 0, &[]);
        }
        for (library, key) in libraries.iter().zip(keys) {
            self.libraries.entry(key).or_insert_with(|| {
                let path = library.name();
                if self.jit_list.is_none() && is_intels_runtime(path) {
                    self.jit_list = JitList::of(library);
                }
                let is_kernel = is_pocl_kernel(path) && path.metadata().is_ok_and(|file| file.len() <= MAX_BYTES);
                let code = is_kernel.then(|| os::with_descriptors(|| std::fs::read(path)).ok()).flatten();
                code.inspect(|code| thread.note(Topic::Code, library.bias as u64, library.bias as u64, code)).is_some()
            });
        }
    }

    fn update_jit(&mut self, thread: &Thread) {
        let Some(list) = &self.jit_list else { return };
        let stamp = list.stamp();
        if std::mem::replace(&mut self.jit_stamp, stamp) == stamp {
            return;
        }
        let Ok(memory) = os::OwnMemory::open() else { return };
        let objects = list.objects(&memory);
        for &(address, _) in self.jit_objects.iter().filter(|object| !objects.contains(object)) {
            thread.note(Topic::CodeGone, address, 0, &[]);
        }
        for &(address, size) in
            objects.iter().filter(|object| object.1 <= MAX_BYTES && !self.jit_objects.contains(object))
        {
            memory
                .read(address, size as usize)
                .into_iter()
                .for_each(|code| thread.note(Topic::Code, address, 0, &code));
        }
        self.jit_objects = objects;
    }
}
