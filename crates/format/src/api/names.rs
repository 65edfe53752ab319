//! The specification's names for error codes, constants and flags.

use std::collections::HashMap;
use std::sync::LazyLock;

type Names = LazyLock<HashMap<i64, &'static str>>;

static ERRORS: Names = LazyLock::new(|| parse(include_str!("errors.txt"), 10));
static CONSTANTS: Names = LazyLock::new(|| parse(include_str!("constants.txt"), 16));

fn parse(table: &'static str, radix: u32) -> HashMap<i64, &'static str> {
    let row = |line: &'static str| {
        let (value, name) = line.split_once(' ')?;
        Some((i64::from_str_radix(value, radix).ok()?, name))
    };
    table.lines().filter_map(row).collect()
}

/// A status's name: `CL_INVALID_VALUE` for -30, and `error -9999` for a code with no name.
pub fn status(code: i32) -> String {
    ERRORS.get(&code.into()).map_or_else(|| format!("error {code}"), |name| (*name).to_owned())
}

/// A failed command's status. Drivers use -1 for any failure, and not for `CL_DEVICE_NOT_FOUND`.
pub fn execution_status(code: i32) -> String {
    if code == -1 { "status -1".to_owned() } else { status(code) }
}

pub fn constant(value: u64) -> Option<&'static str> {
    CONSTANTS.get(&(value as i64)).copied()
}

/// A family of bit flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flags {
    DeviceType,
    Map,
    Memory,
    Migration,
    Queue,
}

impl Flags {
    /// The names of the flags in `value`, such as `CL_MAP_READ|CL_MAP_WRITE`, with any unnamed bits in hexadecimal.
    pub fn describe(self, value: u64) -> String {
        let (prefix, bits): (&str, &[&str]) = match self {
            Self::DeviceType if value == 0xFFFF_FFFF => return "CL_DEVICE_TYPE_ALL".to_owned(),
            _ if value == 0 => return "0".to_owned(),
            Self::DeviceType => ("CL_DEVICE_TYPE_", &["DEFAULT", "CPU", "GPU", "ACCELERATOR", "CUSTOM"]),
            Self::Map => ("CL_MAP_", &["READ", "WRITE", "WRITE_INVALIDATE_REGION"]),
            Self::Migration => ("CL_MIGRATE_MEM_OBJECT_", &["HOST", "CONTENT_UNDEFINED"]),
            Self::Queue => {
                ("CL_QUEUE_", &["OUT_OF_ORDER_EXEC_MODE_ENABLE", "PROFILING_ENABLE", "ON_DEVICE", "ON_DEVICE_DEFAULT"])
            }
            Self::Memory => (
                "CL_MEM_",
                &[
                    "READ_WRITE",
                    "WRITE_ONLY",
                    "READ_ONLY",
                    "USE_HOST_PTR",
                    "ALLOC_HOST_PTR",
                    "COPY_HOST_PTR",
                    "",
                    "HOST_WRITE_ONLY",
                    "HOST_READ_ONLY",
                    "HOST_NO_ACCESS",
                    "SVM_FINE_GRAIN_BUFFER",
                    "SVM_ATOMICS",
                    "KERNEL_READ_AND_WRITE",
                ],
            ),
        };
        let mut unnamed = value;
        let mut parts = Vec::new();
        for (bit, name) in bits.iter().enumerate() {
            if value & (1 << bit) != 0 && !name.is_empty() {
                unnamed ^= 1 << bit;
                parts.push(format!("{prefix}{name}"));
            }
        }
        parts.extend((unnamed != 0).then(|| format!("{unnamed:#x}")));
        parts.join("|")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_without_a_name_are_still_shown() {
        assert_eq!(status(-54), "CL_INVALID_WORK_GROUP_SIZE");
        assert_eq!(status(-9999), "error -9999");
        assert_eq!(constant(0x102B), Some("CL_DEVICE_NAME"));
        assert_eq!(Flags::Memory.describe(0x64), "CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR|0x40");
    }
}
