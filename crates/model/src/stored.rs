//! Support for storing results in caches.
//!
//! Results are stored with `borsh` and not with `serde`, whose attributes describe the JSON: it skips some fields and
//! flattens others. `borsh` stores every field, and each float bit for bit, except that it refuses NaN.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use borsh::BorshDeserialize;

/// Whether the user has turned caches off, so that none is read or written.
pub fn caches_are_off() -> bool {
    std::env::var_os("CLSCOPE_NO_CACHE").is_some_and(|value| !value.is_empty() && value != "0")
}

/// Loads a field that holds `&'static str`. It is named in `#[borsh(deserialize_with = "stored::interned")]`.
pub fn interned<T: Interned>(reader: &mut impl Read) -> io::Result<T> {
    T::Owned::deserialize_reader(reader).map(T::intern)
}

/// A type that holds `&'static str`, and so is loaded by way of one that holds `String`.
pub trait Interned {
    type Owned: BorshDeserialize;

    fn intern(owned: Self::Owned) -> Self;
}

impl Interned for &'static str {
    type Owned = String;

    /// Leaks each distinct text once. The texts are this program's own constants, so they are few.
    fn intern(text: String) -> Self {
        static TEXTS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
        texts.get(&*text).copied().unwrap_or_else(|| {
            let text = &*text.leak();
            texts.insert(text);
            text
        })
    }
}

impl<T: Interned> Interned for Option<T> {
    type Owned = Option<T::Owned>;

    fn intern(owned: Self::Owned) -> Self {
        owned.map(T::intern)
    }
}

impl<T: Interned> Interned for Vec<T> {
    type Owned = Vec<T::Owned>;

    fn intern(owned: Self::Owned) -> Self {
        owned.into_iter().map(T::intern).collect()
    }
}

impl<V: BorshDeserialize> Interned for BTreeMap<&'static str, V> {
    type Owned = BTreeMap<String, V>;

    fn intern(owned: Self::Owned) -> Self {
        owned.into_iter().map(|(key, value)| (Interned::intern(key), value)).collect()
    }
}
