//! Declares a table of a library's functions, each of which returns a status that is 0 for success.

use std::error::Error;
use std::ffi::{CStr, OsStr, c_char};

use libloading::Library;

/// A function, and the status that it gave.
#[derive(Clone, Copy, Debug)]
pub struct Failure(pub &'static str, pub i32);

/// The status of a function that this version of the library lacks.
pub const ABSENT: i32 = -1;

macro_rules! functions {
    ($table:ident { $($name:ident($($parameter:ident: $type:ty),*);)* }) => {
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the library's own")]
        impl $table {$(
            /// # Safety
            /// As the library documents it.
            pub(crate) unsafe fn $name(&self, $($parameter: $type),*) -> Result<(), $crate::ffi::Failure> {
                // SAFETY: this is the function's type, and the caller vouches for the arguments.
                let status = unsafe {
                    let function = self.library.get::<unsafe extern "system" fn($($type),*) -> i32>(stringify!($name).as_bytes());
                    function.map_or($crate::ffi::ABSENT, |function| function($($parameter),*))
                };
                if status == 0 { Ok(()) } else { Err($crate::ffi::Failure(stringify!($name), status)) }
            }
        )*}
    };
}
pub(crate) use functions;

/// Loads a library, and never unloads it.
pub fn load(name: &OsStr) -> Result<&'static Library, String> {
    // SAFETY: its constructors run, in a process that exists for this.
    let loaded = unsafe { Library::new(name) };
    Ok(Box::leak(Box::new(loaded.map_err(|error| error.source().unwrap_or(&error).to_string())?)))
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn text(text: *const c_char) -> String {
    // SAFETY: passed on to the caller.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}
