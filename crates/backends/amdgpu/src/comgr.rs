//! The disassembler in comgr, the library with which AMD's runtime compiles.

use std::ffi::{CStr, CString, c_char, c_void};

use clscope_disassembly::with_first_library;
use clscope_model::Problem;

/// The runtime has loaded one of these already, wherever it lies, and the system finds that by its name.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["amd_comgr_3.dll", "amd_comgr_2.dll", "amd_comgr.dll"],
    false => &["libamd_comgr.so.3", "libamd_comgr.so.2"],
};

type Read = unsafe extern "C" fn(u64, *mut c_char, u64, *mut c_void) -> u64;
type Print = unsafe extern "C" fn(*const c_char, *mut c_void);
type Annotate = unsafe extern "C" fn(u64, *mut c_void);
type Create = unsafe extern "C" fn(*const c_char, Read, Print, Annotate, *mut u64) -> i32;
type Disassemble = unsafe extern "C" fn(u64, u64, *mut c_void, *mut u64) -> i32;

pub struct Comgr {
    handle: u64,
    disassemble: Disassemble,
}

#[derive(Default)]
pub struct Disassembled {
    pub text: String,
    /// Where a branch leads.
    pub target: Option<u64>,
    pub size: u64,
}

/// What the callbacks work on.
struct Exchange<'a> {
    address: u64,
    bytes: &'a [u8],
    found: Disassembled,
}

/// # Safety
/// `exchange` is an [`Exchange`], and `to` has room for `size` bytes.
unsafe extern "C" fn read(from: u64, to: *mut c_char, size: u64, exchange: *mut c_void) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe {
        let Exchange { address, bytes, .. } = *exchange.cast::<Exchange<'_>>();
        let bytes = bytes.get(from.wrapping_sub(address) as usize..).unwrap_or_default();
        let count = bytes.len().min(size as usize);
        to.cast::<u8>().copy_from(bytes.as_ptr(), count);
        count as u64
    }
}

/// # Safety
/// `exchange` is an [`Exchange`], and `text` a C string.
unsafe extern "C" fn print(text: *const c_char, exchange: *mut c_void) {
    // SAFETY: passed on to the caller.
    unsafe { (*exchange.cast::<Exchange<'_>>()).found.text = CStr::from_ptr(text).to_string_lossy().into_owned() }
}

/// # Safety
/// `exchange` is an [`Exchange`].
unsafe extern "C" fn annotate(target: u64, exchange: *mut c_void) {
    // SAFETY: passed on to the caller.
    unsafe { (*exchange.cast::<Exchange<'_>>()).found.target = Some(target) }
}

impl Comgr {
    /// `target` is as a code object's metadata has it: `amdgcn-amd-amdhsa--gfx1100`.
    pub fn for_target(target: &str) -> Result<Self, Problem> {
        let name = CString::new(target).unwrap_or_default();
        with_first_library(NAMES, "Install the comgr library that belongs to your driver.", |library| {
            // SAFETY: the types are those of comgr's header, and the name outlives the call.
            unsafe {
                let create =
                    library.get::<Create>(b"amd_comgr_create_disassembly_info").map_err(|it| it.to_string())?;
                let disassemble = *library.get(b"amd_comgr_disassemble_instruction").map_err(|it| it.to_string())?;
                let mut handle = 0;
                match create(name.as_ptr(), read, print, annotate, &mut handle) {
                    0 => Ok(Self { handle, disassemble }),
                    _ => Err(format!("it does not know {target}")),
                }
            }
        })
    }

    /// The instruction with which `bytes` begin, at `address`.
    pub fn instruction(&self, address: u64, bytes: &[u8]) -> Option<Disassembled> {
        let (mut exchange, mut size) = (Exchange { address, bytes, found: Disassembled::default() }, 0);
        // SAFETY: the callbacks run during the call, and are given this exchange.
        let status = unsafe { (self.disassemble)(self.handle, address, (&raw mut exchange).cast(), &mut size) };
        (status == 0 && size > 0).then_some(Disassembled { size, ..exchange.found })
    }
}
