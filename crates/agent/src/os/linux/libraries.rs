//! The dynamic linker, the stack, and the memory and environment that loaders leave behind.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const LIST_SEPARATOR: u8 = b':';
pub const DEFAULT_VENDORS: &str = "/etc/OpenCL/vendors";

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const RTLD_NODELETE: c_int = 0x1000;
const PT_LOAD: u32 = 1;
const PF_W: u32 = 2;
const PT_GNU_RELRO: u32 = 0x6474_E552;
const PROT_READ: c_int = 1;
const PROT_READ_WRITE: c_int = 3;

/// The start of `dl_phdr_info`.
#[repr(C)]
struct LoadedObject {
    bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
    loads: u64,
    unloads: u64,
}

#[repr(C)]
struct Segment {
    kind: u32,
    #[cfg(target_pointer_width = "64")]
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    #[cfg(target_pointer_width = "32")]
    flags: u32,
    alignment: usize,
}

#[allow(improper_ctypes, reason = "C only hands `Search` and `Walk` back, by address")]
unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
    fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedObject, usize, &mut Search<'_>) -> c_int,
        search: &mut Search<'_>,
    ) -> c_int;
    fn mprotect(at: usize, size: usize, protection: c_int) -> c_int;
    fn getenv(name: *const c_char) -> *mut u8;
    safe fn getpagesize() -> c_int;
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, &mut Walk<'_>) -> c_int, walk: &mut Walk<'_>) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// A loaded library, or the program itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// What was added to the addresses in the file.
    pub bias: usize,
    pub span: Range<usize>,
    /// The library's name, which is empty for the program.
    name: CString,
}

#[repr(C)]
struct Search<'a> {
    /// Is shown each loaded object, and answers whether to go on.
    visit: &'a mut dyn FnMut(&LoadedObject) -> bool,
}

fn each_object(mut visit: impl FnMut(&LoadedObject) -> bool) {
    extern "C" fn step(object: &LoadedObject, _size: usize, search: &mut Search<'_>) -> c_int {
        (!(search.visit)(object)).into()
    }
    // SAFETY: `step` has the signature that the C library expects.
    unsafe { dl_iterate_phdr(step, &mut Search { visit: &mut visit }) };
}

impl LoadedObject {
    fn segments(&self) -> impl Iterator<Item = (&Segment, Range<usize>)> {
        // SAFETY: the dynamic linker keeps the segments alive during the visit.
        unsafe { std::slice::from_raw_parts(self.segments, self.segment_count.into()) }.iter().map(|segment| {
            let start = self.bias.wrapping_add(segment.address);
            (segment, start..start.wrapping_add(segment.size))
        })
    }

    fn loaded(&self) -> impl Iterator<Item = Range<usize>> {
        self.segments().filter(|(segment, _)| segment.kind == PT_LOAD).map(|(_, span)| span)
    }

    fn module(&self) -> Option<Module> {
        let span = self.loaded().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        // SAFETY: the dynamic linker keeps the name alive during the visit.
        Some(Module { bias: self.bias, span, name: unsafe { CStr::from_ptr(self.name) }.to_owned() })
    }
}

fn is_read_only(address: usize) -> bool {
    let protects =
        |segment: &Segment| segment.kind == PT_GNU_RELRO || segment.kind == PT_LOAD && segment.flags & PF_W == 0;
    let mut found = false;
    each_object(|object| {
        found = object.segments().any(|(segment, span)| span.contains(&address) && protects(segment));
        !found
    });
    found
}

/// A count that rises whenever a library is loaded or unloaded.
pub fn library_changes() -> u64 {
    let mut changes = 0;
    each_object(|object| {
        changes = object.loads + object.unloads;
        false
    });
    changes
}

impl Module {
    pub fn containing(address: usize) -> Option<Self> {
        let mut found = None;
        each_object(|object| {
            found = object.loaded().any(|span| span.contains(&address)).then(|| object.module()).flatten();
            found.is_none()
        });
        found
    }

    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        each_object(|object| {
            all.extend(object.module());
            true
        });
        all
    }

    /// The name by which the library was opened.
    pub fn name(&self) -> &Path {
        path_from_bytes(self.name.as_bytes())
    }

    pub fn path(&self) -> PathBuf {
        if self.name.is_empty() {
            return std::env::current_exe().unwrap_or_default();
        }
        self.name().canonicalize().unwrap_or_else(|_| self.name().to_owned())
    }

    /// A global symbol. Here all libraries share those, so it need not be this one's.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        find_symbol(name)
    }

    /// Keeps the library loaded for good, whoever closes it.
    pub fn pin(&self) {
        // SAFETY: with `RTLD_NOLOAD`, no code runs.
        let pin = || unsafe { dlopen(self.name.as_ptr(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) };
        if !self.name.is_empty() && pin().is_null() {
            forget_linker_error();
        }
    }
}

/// Clears the dynamic linker's error. The program may call `dlerror` later, and must not find our failure there.
fn forget_linker_error() {
    // SAFETY: takes no arguments.
    unsafe { dlerror() };
}

/// A symbol of the program's, or of a library that it was started with.
pub(super) fn find_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: a null library means the default search, and the name ends.
    let address = unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) } as usize;
    forget_linker_error();
    (address != 0).then_some(address)
}

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Loads a library for good, and finds a symbol in it.
///
/// # Safety
/// The library's constructors run.
pub unsafe fn load_symbol(library: &[u8], symbol: &CStr) -> Option<usize> {
    let path = CString::new(library).ok()?;
    // SAFETY: both are C strings; the caller accepts the rest.
    let address = unsafe {
        let library = dlopen(path.as_ptr(), RTLD_LAZY);
        if library.is_null() { 0 } else { dlsym(library, symbol.as_ptr()) as usize }
    };
    forget_linker_error();
    (address != 0).then_some(address)
}

/// Stores a pointer, lifting for a moment the write protection that some drivers' tables have.
///
/// # Safety
/// `slot` must be a function pointer that may be replaced by `value`.
pub unsafe fn overwrite(slot: *mut usize, value: usize) -> bool {
    let size = getpagesize() as usize;
    let page = slot as usize & !(size - 1);
    let read_only = is_read_only(slot as usize);
    // SAFETY: the page holds data, and is left as protected as it was found.
    unsafe {
        if read_only && mprotect(page, size, PROT_READ_WRITE) != 0 {
            return false;
        }
        slot.write_volatile(value);
        if read_only && is_read_only(page + size - 1) {
            mprotect(page, size, PROT_READ);
        }
    }
    true
}

/// The address of a variable's value in the process's own environment block.
pub fn environment_value(name: &str) -> Option<*mut u8> {
    let name = CString::new(name).ok()?;
    // SAFETY: `name` is a C string.
    Some(unsafe { getenv(name.as_ptr()) }).filter(|value| !value.is_null())
}

#[repr(C)]
struct Walk<'a> {
    visit: &'a mut dyn FnMut(usize) -> bool,
}

/// Shows `visit` each return address on this stack, nearest first, until it answers false.
pub fn walk_stack(mut visit: impl FnMut(usize) -> bool) {
    extern "C" fn step(frame: *mut c_void, walk: &mut Walk<'_>) -> c_int {
        const CONTINUE: c_int = 0;
        const STOP: c_int = 5;
        // SAFETY: the unwinder gave us the frame.
        let address = unsafe { _Unwind_GetIP(frame) };
        if address != 0 && (walk.visit)(address) { CONTINUE } else { STOP }
    }
    // SAFETY: `step` has the signature that the unwinder expects.
    unsafe { _Unwind_Backtrace(step, &mut Walk { visit: &mut visit }) };
}
