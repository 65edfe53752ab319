//! The drivers that a loader would find, each tried in a process of its own.

use std::path::{Path, PathBuf};

use clscope_format::layout::env;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os::{self as os, wording};
use clscope_worker::Failure;
use serde::Serialize;

use crate::probe::Prober;

#[derive(Debug, Serialize)]
pub struct Driver {
    /// The `.icd` file, registry key or variable that names the driver.
    pub registered_by: String,
    pub library: String,
    pub platforms: Option<u32>,
    pub trouble: Option<Failure>,
}

pub fn check_drivers(prober: &Prober, vendors: &Path) -> Vec<Driver> {
    let check = |(registered_by, library): (String, PathBuf)| {
        let found = if library.as_os_str().is_empty() {
            Err(Failure::Failed("the file is empty".into()))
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
    let listed = prober.0.environment.list(env::DRIVERS).into_iter().map(|library| (env::DRIVERS.to_owned(), library));
    listed.chain(os::registered_drivers(prober.0.folder.as_deref(), vendors)).map(check).collect()
}

impl std::fmt::Display for Driver {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} names {}, which ", self.registered_by, self.library)?;
        match (&self.trouble, self.platforms.unwrap_or(0)) {
            (Some(Failure::Failed(reason)), _) => write!(out, "fails to load: {reason}"),
            (Some(trouble), _) => write!(out, "{trouble}"),
            (None, 0) => write!(out, "loads, but finds no hardware of its own"),
            (None, count) => write!(out, "offers {}", clscope_model::count_of(count.into(), "platform")),
        }
    }
}

pub fn no_platform(drivers: &[Driver], vendors: &Path) -> Problem {
    let (why, fix) = match drivers {
        [] => (format!("no driver is registered in {}", vendors.display()), wording::INSTALL_DRIVER),
        _ if drivers.iter().any(|driver| driver.platforms.unwrap_or(0) > 0) => {
            ("a driver works, but the loader does not get as far as using it".to_owned(), wording::DRIVER_PASSED_OVER)
        }
        _ if drivers.iter().any(|driver| driver.trouble.is_some()) => {
            ("no registered driver works".to_owned(), wording::MEND_DRIVER)
        }
        _ => ("no registered driver finds its hardware".to_owned(), wording::CHECK_DEVICE),
    };
    Problem::error(Code::NoPlatform, format!("There is no OpenCL platform: {why}."), fix)
        .with_evidence(drivers.iter().map(Driver::to_string))
}
