//! From the names and numerals in a call's row to numbers.

use std::sync::LazyLock;

use clscope_format::api::names::{self, Flags};
use rustc_hash::FxHashMap;

/// The names of execution statuses, by their values.
pub const EXECUTION_STATUSES: [&str; 4] = ["CL_COMPLETE", "CL_RUNNING", "CL_SUBMITTED", "CL_QUEUED"];

static SYMBOLS: LazyLock<FxHashMap<String, u64>> = LazyLock::new(|| {
    const OTHERS: [(&str, i64); 10] = [
        ("NULL", 0),
        ("CL_FALSE", 0),
        ("CL_TRUE", 1),
        ("CL_NONE", 0),
        ("CL_BUILD_SUCCESS", 0),
        ("CL_BUILD_NONE", -1),
        ("CL_BUILD_ERROR", -2),
        ("CL_BUILD_IN_PROGRESS", -3),
        ("CL_DEVICE_TYPE_ALL", 0xFFFF_FFFF),
        ("CL_MEM_USE_PERSISTENT_MEM_AMD", 1 << 6),
    ];
    let families = [Flags::DeviceType, Flags::Map, Flags::Memory, Flags::Migration, Flags::Queue];
    let flags = families.into_iter().flat_map(|flags| (0..32).map(move |bit| (flags.describe(1 << bit), 1 << bit)));
    let errors = (-1200..=0).map(|code| (names::status(code), i64::from(code) as u64));
    let constants = (0..0x5000).filter_map(|value| Some((names::constant(value)?.to_owned(), value)));
    let others =
        EXECUTION_STATUSES.into_iter().zip(0..).chain(OTHERS).map(|(name, value)| (name.to_owned(), value as u64));
    flags.chain(errors).chain(constants).chain(others).collect()
});

/// The value of a numeral, a constant's name, or flags joined by `|`.
pub fn number(text: &str) -> Option<u64> {
    let one = |word: &str| match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if word.starts_with('-') => word.parse::<i64>().ok().map(|number| number as u64),
        None => word.parse().ok().or_else(|| SYMBOLS.get(word).copied()),
    };
    text.split('|').try_fold(0, |bits, word| Some(bits | one(word.trim())?))
}

/// The items of `[a,b]` or `[{a,b}]`.
pub fn list(text: &str) -> Option<Vec<u64>> {
    let items = text.starts_with(['[', '{']).then(|| text.split([',', ';', '[', ']', '{', '}']))?;
    items.map(str::trim).filter(|item| !item.is_empty() && *item != "...").map(number).collect()
}
