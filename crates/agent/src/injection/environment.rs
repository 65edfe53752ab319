//! Several loaders split their lists by writing zeros into the environment itself. Only the first
//! entry would be left for a second loader or a child: the agent, or the user's own, but not both.

use clscope_format::layout::env;

use crate::{memory, os};

#[cold]
pub fn repair() {
    for (name, saved_name) in env::SAVED_LISTS {
        let (Some(value), Some(saved)) = (os::environment_value(name), std::env::var_os(saved_name)) else { continue };
        let saved = saved.as_encoded_bytes();
        // SAFETY: the environment's strings live as long as the process.
        let Some(current) = (unsafe { memory::bytes(value as u64, saved.len()) }) else { continue };
        let is_cut = |(&now, &was): (&u8, &u8)| now == was || now == 0 && was == os::LIST_SEPARATOR;
        if current != saved && current.iter().zip(saved).all(is_cut) {
            // SAFETY: these are the bytes that the loader wrote to, and they get their old values.
            unsafe { std::ptr::copy_nonoverlapping(saved.as_ptr(), value, saved.len()) };
        }
    }
}

/// The entries of a list of paths in the environment.
pub fn list(name: &str) -> Vec<Vec<u8>> {
    let value = std::env::var_os(name).unwrap_or_default();
    let entries = value.as_encoded_bytes().split(|&byte| byte == os::LIST_SEPARATOR);
    entries.filter(|entry| !entry.is_empty()).map(<[u8]>::to_vec).collect()
}
