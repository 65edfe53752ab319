//! The libraries in this process, and the stack.

use std::ffi::{CStr, OsString};
use std::ops::Range;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use clscope_format::stack::MOST_FRAMES;

use super::api::*;

const PIN: u32 = 1;
const BY_ADDRESS: u32 = 4;

/// A loaded library, or the program itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// What was added to the file's relative addresses.
    pub bias: usize,
    pub span: Range<usize>,
}

impl Module {
    pub fn containing(address: usize) -> Option<Self> {
        let mut base = 0;
        // SAFETY: the address is only compared. What comes back is a loaded image.
        unsafe { (GetModuleHandleExW(BY_ADDRESS | KEEP_COUNT, address, &mut base) != 0).then(|| Self::at(base))? }
    }

    /// # Safety
    /// The loader's lock is held, so that none of them is unloaded.
    pub unsafe fn all() -> Vec<Self> {
        let (mut bases, mut needed) = (Vec::new(), 0);
        // SAFETY: the size is that of the list, and each base is that of a loaded image.
        unsafe {
            while K32EnumProcessModules(THIS_PROCESS, bases.as_mut_ptr(), size_of_val(&*bases) as u32, &mut needed) != 0
                && needed as usize > size_of_val(&*bases)
            {
                bases.resize(needed as usize / size_of::<usize>(), 0);
            }
            bases.into_iter().filter(|&base| base != 0).filter_map(|base| Self::at(base)).collect()
        }
    }

    pub fn path(&self) -> PathBuf {
        let mut name = vec![0; 1 << 15];
        // SAFETY: the capacity is that of `name`.
        let length = unsafe { GetModuleFileNameW(self.bias, name.as_mut_ptr(), name.len() as u32) };
        OsString::from_wide(&name[..length as usize]).into()
    }

    /// One of the library's exports.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        let name = name.to_str().ok().filter(|name| self.has_export(name))?;
        self.exports().into_iter().find(|export| export.name == name).map(|export| export.address)
    }

    /// Keeps the library loaded for good, whoever frees it.
    pub fn pin(&self) {
        // SAFETY: the address is only compared.
        unsafe { GetModuleHandleExW(BY_ADDRESS | PIN, self.bias, &mut 0) };
    }
}

/// Shows `visit` each library that is loaded from now on, once its imports are bound and before its code runs.
pub fn on_library_load(visit: fn(Module)) {
    const LOADED: u32 = 1;
    static VISIT: OnceLock<fn(Module)> = OnceLock::new();
    extern "system" fn notified(reason: u32, &[_flags, _path, _name, base]: &[usize; 4], _context: usize) {
        if let (LOADED, Some(visit)) = (reason, VISIT.get()) {
            // SAFETY: the system has just loaded it.
            unsafe { Module::at(base) }.into_iter().for_each(visit);
        }
    }
    if VISIT.set(visit).is_ok() {
        // SAFETY: `notified` has the type that the system expects, and this library is never unloaded.
        unsafe { LdrRegisterDllNotification(0, notified as *const () as usize, 0, &mut 0) };
    }
}

/// Shows `visit` each return address on this stack, nearest first, until it answers false.
pub fn walk_stack(mut visit: impl FnMut(usize) -> bool) {
    let mut addresses = [0; MOST_FRAMES];
    // SAFETY: the capacity is that of `addresses`.
    let count = unsafe { RtlCaptureStackBackTrace(0, addresses.len() as u32, addresses.as_mut_ptr(), 0) };
    addresses.into_iter().take(count.into()).all(&mut visit);
}
