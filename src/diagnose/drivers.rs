//! The drivers that a loader would find, each tried in a process of its own.

use std::fs;
use std::path::{Path, PathBuf};

use clscope_format::layout::env;
use clscope_format::problem::Code;
use clscope_model::Problem;
use serde::Serialize;

use crate::os;
use crate::probe::{Prober, Trouble};

const MAX_ICD_BYTES: u64 = 64 << 10;

#[derive(Debug, Serialize)]
pub struct Driver {
    /// The `.icd` file, or the variable, that names it.
    pub registered_by: String,
    pub library: String,
    pub platforms: Option<u32>,
    pub trouble: Option<Trouble>,
}

/// A folder of `.icd` files; under ocl-icd, also one such file or a library.
pub fn vendors(prober: &Prober, loader: &Path) -> PathBuf {
    let named = [env::VENDORS, "OPENCL_VENDOR_PATH"]
        .into_iter()
        .find_map(|name| prober.environment.get(name).filter(|path| !path.is_empty()));
    // A loader that is installed under a prefix, as conda's is, looks there.
    let under_prefix = || Some(prober.library(loader).ok()?.ancestors().nth(2)?.join("etc/OpenCL/vendors"));
    let default = || under_prefix().filter(|folder| folder.is_dir()).unwrap_or_else(|| os::DEFAULT_VENDORS.into());
    named.map_or_else(default, PathBuf::from)
}

/// Each library, with what names it.
fn registered_drivers(prober: &Prober, named: &Path) -> Vec<(String, PathBuf)> {
    let is_icd = |path: &Path| path.extension() == Some("icd".as_ref());
    let place = prober.folder.as_deref().unwrap_or(Path::new("")).join(named);
    let mut files: Vec<_> = fs::read_dir(&place).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.extend([place.clone(), Path::new(os::DEFAULT_VENDORS).join(named)].into_iter().find(|file| file.is_file()));
    files
        .retain(|file| is_icd(file) && file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_ICD_BYTES));
    files.sort();

    let listed = prober.environment.list(env::DRIVERS).into_iter().map(|library| (env::DRIVERS.to_owned(), library));
    let direct = (!is_icd(named) && named.to_string_lossy().contains(".so") && !place.is_dir())
        .then(|| (env::VENDORS.to_owned(), named.to_owned()));
    let in_files = files.into_iter().map(|file| {
        // Loaders drop one newline and nothing else, so a carriage return is part of the name.
        let text = fs::read(&file).unwrap_or_default();
        (file.display().to_string(), os::text_from_bytes(text.strip_suffix(b"\n").unwrap_or(&text)).into())
    });
    listed.chain(direct).chain(in_files).collect()
}

pub fn check_drivers(prober: &Prober, vendors: &Path) -> Vec<Driver> {
    let check = |(registered_by, library): (String, PathBuf)| {
        let found = if library.as_os_str().is_empty() {
            Err(Trouble::Failed("the file is empty".into()))
        } else {
            prober.driver(&library)
        };
        Driver {
            registered_by,
            library: library.display().to_string(),
            platforms: found.as_ref().ok().copied(),
            trouble: found.err(),
        }
    };
    registered_drivers(prober, vendors).into_iter().map(check).collect()
}

impl std::fmt::Display for Driver {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} names {}, which ", self.registered_by, self.library)?;
        match (&self.trouble, self.platforms.unwrap_or(0)) {
            (Some(Trouble::Failed(reason)), _) => write!(out, "fails to load: {reason}"),
            (Some(trouble), _) => write!(out, "{trouble}"),
            (None, 0) => write!(out, "loads, but finds no hardware of its own"),
            (None, count) => write!(out, "offers {}", clscope_model::count_of(count.into(), "platform")),
        }
    }
}

pub fn no_platform(drivers: &[Driver], vendors: &Path) -> Problem {
    let (why, fix) = match drivers {
        [] => (
            format!("no driver is registered in {}", vendors.display()),
            "Install your device's OpenCL driver, or PoCL for the CPU: sudo apt install pocl-opencl-icd".to_owned(),
        ),
        _ if drivers.iter().any(|driver| driver.platforms.unwrap_or(0) > 0) => (
            "a driver works, but the loader does not get as far as using it".to_owned(),
            format!("Remove any driver that fails. NVIDIA's loader needs a / at the end of {0}; ocl-icd 2.3.1 ignores {1}.", env::VENDORS, env::DRIVERS),
        ),
        _ if drivers.iter().any(|driver| driver.trouble.is_some()) => (
            "no registered driver works".to_owned(),
            "Reinstall the driver, or correct the file that names it.".to_owned(),
        ),
        _ => (
            "no registered driver finds its hardware".to_owned(),
            "Check that the device is present and that this user may open it (the render and video groups, or a container's options).".to_owned(),
        ),
    };
    Problem::error(Code::NoPlatform, format!("There is no OpenCL platform: {why}."), fix)
        .with_evidence(drivers.iter().map(Driver::to_string))
}
