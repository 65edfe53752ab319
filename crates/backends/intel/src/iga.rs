//! The disassembler in IGA, the assembler library that comes with Intel's graphics compiler.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use clscope_disassembly::with_first_library;
use clscope_model::Problem;
use libloading::Library;

/// The legacy driver has the older one, and only that knows Gen9 and Gen11.
const NAMES: &[&str] = if cfg!(windows) { &["iga64.dll"] } else { &["libiga64.so.2", "libiga64.so.1"] };
const MOST_TARGETS: usize = 3;
const LONGEST_TEXT: usize = 512;

type View = *mut c_void;
type Create = unsafe extern "C" fn(u32, *const u8, usize, *mut i32, *mut c_char, usize, u32) -> View;
type Delete = unsafe extern "C" fn(View);
type Size = unsafe extern "C" fn(View, i32) -> i32;
type Targets = unsafe extern "C" fn(View, i32, *mut i32) -> u32;
type Syntax = unsafe extern "C" fn(View, i32, *mut u8, usize, u32, *const c_void, *mut c_void) -> usize;

pub struct Disassembled {
    pub address: u64,
    pub size: u64,
    pub text: String,
    pub targets: Vec<u64>,
}

/// Disassembles a whole kernel. `platform` is IGA's number for the architecture.
pub fn disassemble(platform: u32, code: &[u8]) -> Result<Vec<Disassembled>, Problem> {
    let fix = "Install the libiga64 that belongs to your driver. It comes with Intel's graphics compiler.";
    // SAFETY: the types are those of IGA's `kv.h`.
    with_first_library(NAMES, fix, |library| unsafe { disassemble_with(library, platform, code) })
}

/// # Safety
/// The library is IGA.
unsafe fn disassemble_with(library: &Library, platform: u32, code: &[u8]) -> Result<Vec<Disassembled>, String> {
    // SAFETY: each function has its type, and each buffer the room that is stated. The view is not used once deleted.
    unsafe {
        let absent = |error: libloading::Error| error.to_string();
        let (create, delete) = (
            library.get::<Create>(b"kv_create").map_err(absent)?,
            library.get::<Delete>(b"kv_delete").map_err(absent)?,
        );
        let size_at = library.get::<Size>(b"kv_get_inst_size").map_err(absent)?;
        let targets_at = library.get::<Targets>(b"kv_get_inst_targets").map_err(absent)?;
        let syntax_at = library.get::<Syntax>(b"kv_get_inst_syntax").map_err(absent)?;

        let mut status = 0;
        let view = create(platform, code.as_ptr(), code.len(), &mut status, null_mut(), 0, 0);
        if view.is_null() || status != 0 {
            return Err(format!("it cannot decode this GPU's code (status {status})"));
        }
        let (mut instructions, mut address) = (Vec::new(), 0);
        while let size @ 1.. = size_at(view, address) {
            let (mut text, mut targets) = ([0; LONGEST_TEXT], [0; MOST_TARGETS]);
            syntax_at(view, address, text.as_mut_ptr(), text.len(), 0, null(), null_mut());
            let count = targets_at(view, address, targets.as_mut_ptr()) as usize;
            instructions.push(Disassembled {
                address: address as u64,
                size: size as u64,
                text: CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned(),
                targets: targets.iter().take(count).map(|&target| target as u64).collect(),
            });
            address += size;
        }
        delete(view);
        Ok(instructions)
    }
}
