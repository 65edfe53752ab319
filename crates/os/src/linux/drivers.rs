//! Where loaders look for drivers, and what both are called.

use std::fs;
use std::path::{Path, PathBuf};

use clscope_format::layout::env;

use super::files::text_from_bytes;
use crate::Environment;

pub const LOADER: &str = "libOpenCL.so.1";
/// The text found in the file of a program that opens the loader at run time.
pub const LOADER_MENTIONS: [&str; 1] = ["libOpenCL.so"];
const DEFAULT_VENDORS: &str = "/etc/OpenCL/vendors";
const MAX_ICD_BYTES: u64 = 64 << 10;

fn name_contains(path: &Path, parts: &[&str]) -> bool {
    path.file_name().is_some_and(|name| parts.iter().any(|part| name.to_string_lossy().contains(part)))
}

pub fn is_loader(path: &Path) -> bool {
    name_contains(path, &["libOpenCL.", "libOpenCL-"])
}

pub fn is_driver(path: &Path) -> bool {
    name_contains(
        path,
        &[
            "libpocl.",
            "libnvidia-opencl",
            "libamdocl",
            "libintelocl",
            "libigdrcl",
            "RusticlOpenCL",
            "MesaOpenCL",
            "liboclgrind-rt",
            "libmali",
        ],
    )
}

/// The files and folders that a process is likely to open as it loads OpenCL, or at its first call.
pub fn opened_by_opencl(environment: &Environment) -> Vec<PathBuf> {
    let named = |name| environment.get(name).map(PathBuf::from);
    let conda = named("CONDA_PREFIX").map(|prefix| prefix.join("etc/OpenCL/vendors"));
    let vendors = [named(env::VENDORS), named("OPENCL_VENDOR_PATH"), conda, Some(DEFAULT_VENDORS.into())];
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let system = [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/cuda/lib64", "/opt/rocm/lib"].map(PathBuf::from);
    let loaders = environment.list("LD_LIBRARY_PATH").into_iter().chain(system).map(|folder| folder.join(LOADER));
    vendors.into_iter().flatten().chain(loaders).collect()
}

/// Where the loader looks for drivers: a folder of `.icd` files or, under ocl-icd, one such file or a library.
pub fn vendors(environment: &Environment, locate_loader: impl FnOnce() -> Option<PathBuf>) -> PathBuf {
    let named = [env::VENDORS, "OPENCL_VENDOR_PATH"]
        .into_iter()
        .find_map(|name| environment.get(name).filter(|path| !path.is_empty()));
    // A loader that is installed under a prefix, as conda's is, looks there.
    let under_prefix = || Some(locate_loader()?.ancestors().nth(2)?.join("etc/OpenCL/vendors"));
    let default = || under_prefix().filter(|folder| folder.is_dir()).unwrap_or_else(|| DEFAULT_VENDORS.into());
    named.map_or_else(default, PathBuf::from)
}

/// Each driver's library, after the file or variable that names it.
pub fn registered_drivers(working_folder: Option<&Path>, named: &Path) -> Vec<(String, PathBuf)> {
    let is_icd = |path: &Path| path.extension() == Some("icd".as_ref());
    let place = working_folder.unwrap_or(Path::new("")).join(named);
    let mut files: Vec<_> = fs::read_dir(&place).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.extend([place.clone(), Path::new(DEFAULT_VENDORS).join(named)].into_iter().find(|file| file.is_file()));
    files
        .retain(|file| is_icd(file) && file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_ICD_BYTES));
    files.sort();

    let direct = (!is_icd(named) && named.to_string_lossy().contains(".so") && !place.is_dir())
        .then(|| (env::VENDORS.to_owned(), named.to_owned()));
    let in_files = files.into_iter().map(|file| {
        // Loaders drop one newline and nothing else, so a carriage return is part of the name.
        let text = fs::read(&file).unwrap_or_default();
        (file.display().to_string(), text_from_bytes(text.strip_suffix(b"\n").unwrap_or(&text)).into())
    });
    direct.into_iter().chain(in_files).collect()
}

/// The layers that every program gets. Linux has none: only variables name layers.
pub fn registered_layers() -> Vec<(String, PathBuf)> {
    Vec::new()
}
