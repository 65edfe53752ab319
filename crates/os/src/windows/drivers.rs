//! Where `OpenCL.dll` looks for drivers and layers, and what they are called.

use std::path::{Path, PathBuf};

use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;
use winreg::types::FromRegValue;

use crate::Environment;

pub const LOADER: &str = "OpenCL.dll";
/// The text found in the file of a program that opens the loader at run time.
pub const LOADER_MENTIONS: [&str; 3] = ["OpenCL.dll", "opencl.dll", "O\0p\0e\0n\0C\0L\0.\0d\0l\0l"];

const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
const LAYERS: &str = r"SOFTWARE\Khronos\OpenCL\Layers";
/// The registry keys of display adapters, and of their software components.
const DEVICE_CLASSES: [&str; 2] = [
    r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}",
    r"SYSTEM\CurrentControlSet\Control\Class\{5c4c3332-344d-483c-8739-259e934c9cc8}",
];

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn is_loader(path: &Path) -> bool {
    lowercase_name(path) == "opencl.dll"
}

pub fn is_driver(path: &Path) -> bool {
    let name = lowercase_name(path);
    ["nvopencl", "amdocl", "intelocl", "igdrcl", "openclon12", "pocl."].iter().any(|start| name.starts_with(start))
}

/// The files to watch for a process that starts OpenCL: none, since opens cannot be watched on Windows.
pub fn opened_by_opencl(_environment: &Environment) -> Vec<PathBuf> {
    Vec::new()
}

/// The registry key in which the loader looks for drivers, as it is shown to the user.
pub fn vendors(_environment: &Environment, _locate_loader: impl FnOnce() -> Option<PathBuf>) -> PathBuf {
    shown(VENDORS).into()
}

fn shown(key: &str) -> String {
    format!(r"HKLM\{key}")
}

fn open(key: &str) -> Option<RegKey> {
    RegKey::predef(HKEY_LOCAL_MACHINE).open_subkey(key).ok()
}

/// A registry key's values that are numbers, each with the library's path that names it.
fn numbered_libraries(key: &str) -> Vec<(u32, PathBuf)> {
    let Some(key) = open(key) else { return Vec::new() };
    let values = key.enum_values().flatten();
    values.filter_map(|(name, value)| Some((u32::from_reg_value(&value).ok()?, name.into()))).collect()
}

/// Each driver's library, after the registry key that names it. A GPU's driver is named in its device's key.
pub fn registered_drivers(_working_folder: Option<&Path>, _vendors: &Path) -> Vec<(String, PathBuf)> {
    const VALUE: &str = "OpenCLDriverName";
    let mut drivers = Vec::new();
    for class in DEVICE_CLASSES {
        let devices = open(class).map_or_else(Vec::new, |class| class.enum_keys().flatten().collect());
        for key in devices.into_iter().map(|device| format!(r"{class}\{device}")) {
            // A list of strings reads as lines.
            let names = open(&key).and_then(|key| key.get_value::<String, _>(VALUE).ok()).unwrap_or_default();
            drivers.extend(names.lines().next().map(|library| (shown(&key), library.into())));
        }
    }
    // Any other number than 0 switches a driver off.
    let switched_on = numbered_libraries(VENDORS).into_iter().filter(|&(number, _)| number == 0);
    drivers.extend(switched_on.map(|(_, library)| (shown(VENDORS), library)));
    drivers
}

/// Each layer's library, after the registry key that names it. The one nearest the driver comes first.
pub fn registered_layers() -> Vec<(String, PathBuf)> {
    let mut layers = numbered_libraries(LAYERS);
    layers.sort();
    layers.into_iter().map(|(_, library)| (shown(LAYERS), library)).collect()
}
