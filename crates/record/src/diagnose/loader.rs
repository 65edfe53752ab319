//! Tries a program's loader for ourselves: has it a platform, and does it let the agent in?

use std::fs::File;
use std::io::Read;
use std::path::Path;

use clscope_format::clock::Clock;
use clscope_format::layout::{self, env};
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os::wording;
use clscope_worker::Failure;
use serde::Serialize;

use super::{Scene, drivers};
use crate::launch::Mappings;
use crate::probe::Prober;

/// Whether a file holds these bytes anywhere.
pub fn mentions(path: &Path, text: &str) -> bool {
    let (Ok(file), mut window) = (File::open(path), Vec::new()) else { return false };
    while (&file).take(1 << 20).read_to_end(&mut window).is_ok_and(|read| read > 0) {
        if memchr::memmem::find(&window, text.as_bytes()).is_some() {
            return true;
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    false
}

/// How a loader can let the agent in, judged by the variables that its file names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoaderKind {
    Layered,
    /// The loader takes a list of drivers, so the injector gets in; or it is on Windows, where any loader will do.
    Layerless,
    TooOld,
    /// A driver under the loader's name.
    NotALoader,
}

impl LoaderKind {
    pub fn of(path: &Path) -> Self {
        let knows = |words: &[&str]| words.iter().any(|word| mentions(path, word));
        match () {
            _ if knows(&[env::LAYERS, env::OLD_LAYERS]) => Self::Layered,
            _ if cfg!(windows) || knows(&[env::DRIVERS]) => Self::Layerless,
            _ if knows(&[env::VENDORS, "OpenCL/vendors"]) => Self::TooOld,
            _ => Self::NotALoader,
        }
    }

    /// Whether a program has a loader linked into it.
    pub fn is_in(program: &Path) -> bool {
        mentions(program, env::VENDORS)
    }

    pub fn problem(self, path: &Path) -> Option<Problem> {
        match self {
            Self::Layered | Self::Layerless => None,
            Self::TooOld => Some(Problem::error(
                Code::LoaderTooOld,
                format!("The loader {} is too old: it takes neither layers nor a list of drivers.", path.display()),
                "Use ocl-icd 2.2.14 or later, or the Khronos loader of 2019 or later, by LD_LIBRARY_PATH if need be.",
            )),
            Self::NotALoader => Some(no_loader(&format!("{} is a driver itself, not a loader", path.display()))),
        }
    }
}

pub fn no_loader(finding: &str) -> Problem {
    Problem::error(
        Code::NoLoader,
        format!("{finding}. clscope gets in through the loader, so nothing was recorded."),
        wording::USE_LOADER,
    )
}

/// Why a program that calls this loader is not recorded. `None` if it is recorded, or if that cannot be found out.
pub fn examine(loader: &Path, scene: &Scene<'_>) -> Option<Problem> {
    let (plan, logs) = (scene.plan, tempfile::tempdir().ok()?);
    let mappings = Mappings::create(logs.path(), Clock::System).ok()?;
    let environment = plan.environment.with_agents(&[scene.agent], logs.path(), &mappings.folder);
    let (attached, plain) =
        (Prober::new(environment, plan.folder.clone()), Prober::new(plan.environment.clone(), plan.folder.clone()));
    let found = attached.loader(loader);
    log::debug!("probed {}: {found:?}", loader.display());
    let files = std::fs::read_dir(logs.path()).ok()?.flatten();
    let got_in = files.map(|file| file.path()).any(|path| path.extension() == Some(layout::LOG_EXTENSION.as_ref()));
    let no_platform = || {
        let vendors = plain.vendors(loader);
        drivers::no_platform(&drivers::check_drivers(&plain, &vendors), &vendors)
    };
    match found {
        Ok(found) if found.platforms == 0 => Some(no_platform()),
        Ok(_) if got_in => None,
        Ok(found) => LoaderKind::of(&found.path).problem(&found.path).or_else(|| {
            let why = plain
                .library(scene.agent)
                .err()
                .map_or_else(|| "the loader passed it over".to_owned(), |failure| failure.to_string());
            Some(Problem::error(
                Code::AgentNotLoaded,
                format!("The loader {} could not load clscope's agent: {why}.", found.path.display()),
                wording::LET_AGENT_IN,
            ))
        }),
        Err(Failure::Failed(_)) => None,
        Err(failure) => {
            Some(Problem { message: format!("Asked for its platforms, the loader {failure}."), ..no_platform() })
        }
    }
}
