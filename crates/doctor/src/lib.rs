//! `clscope doctor`'s checks. The field names are its JSON.

pub mod bundle;
mod devices;
mod known_answers;
mod layers;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use clscope_analysis::{Report, SCHEMA};
use clscope_format::layout::env;
use clscope_format::problem::Code;
use clscope_model::{Problem, Severity};
use clscope_os::{self as os, wording};
use clscope_record::Outcome;
use clscope_record::diagnose::{self, Driver, LoaderKind};
use clscope_record::probe::{FoundLoader, Prober};
use clscope_worker::Failure;
pub use devices::{DeviceCheck, Feature};
pub use known_answers::JOBS;
pub use layers::Layer;
use serde::Serialize;

#[derive(Serialize)]
pub struct Checkup {
    schema: u32,
    pub clscope: &'static str,
    pub system: String,
    /// The variables that OpenCL or clscope reads.
    pub environment: BTreeMap<String, String>,
    pub loader: Option<Loader>,
    pub drivers: Vec<Driver>,
    /// The layers that every program gets.
    pub layers: Vec<Layer>,
    pub devices: Vec<DeviceCheck>,
    pub program: Option<ProgramCheck>,
    pub bundle: Option<bundle::Listing>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Loader {
    pub path: String,
    pub kind: LoaderKind,
}

#[derive(Serialize)]
pub struct ProgramCheck {
    pub command: Vec<String>,
    /// The status with which `record` would exit.
    pub status: i32,
    pub calls: u64,
    pub dispatches: u64,
}

impl Checkup {
    /// Checks the loader, the drivers and each device. Traces of the test kernels go in `scratch`.
    pub fn of_machine(prober: &Prober, scratch: &Path) -> Self {
        let vendors = prober.vendors(Path::new(os::LOADER));
        let mut checkup = Self {
            schema: SCHEMA,
            clscope: env!("CARGO_PKG_VERSION"),
            system: os::system_name(),
            environment: prober.0.environment.read_by_opencl(),
            loader: None,
            drivers: diagnose::check_drivers(prober, &vendors),
            layers: layers::check(prober),
            devices: Vec::new(),
            program: None,
            bundle: None,
            problems: Vec::new(),
        };
        checkup.problems.extend(checkup.drivers.iter().filter_map(broken_driver));
        checkup.problems.extend(checkup.layers.iter().filter_map(Layer::problem));

        // A driver that crashes or hangs takes the loader with it, so the others are tried without it.
        let is_fatal = |driver: &Driver| matches!(driver.trouble, Some(Failure::Crashed(_) | Failure::Hung(_)));
        let healthy =
            checkup.drivers.iter().any(is_fatal).then(|| only_healthy(prober, &checkup.drivers, scratch)).flatten();
        let tried = healthy.as_ref().unwrap_or(prober);
        match tried.loader(Path::new(os::LOADER)) {
            Ok(found) => checkup.check_loader(found, tried, scratch),
            Err(Failure::Failed(reason)) => checkup.problems.push(Problem::error(
                Code::MissingLibrary,
                format!("There is no OpenCL loader: {reason}."),
                wording::INSTALL_LOADER,
            )),
            Err(trouble) => checkup.problems.push(Problem::error(
                Code::DriverFailed,
                format!("Asked for its devices, the loader {trouble}."),
                wording::TRY_DRIVERS_ALONE,
            )),
        }
        if checkup.loader.is_some() && checkup.devices.is_empty() {
            checkup.problems.push(diagnose::no_platform(&checkup.drivers, &vendors));
        }
        checkup
    }

    fn check_loader(&mut self, found: FoundLoader, prober: &Prober, scratch: &Path) {
        let kind = LoaderKind::of(&found.path);
        self.problems.extend(kind.problem(&found.path));
        self.loader = Some(Loader { path: found.path.display().to_string(), kind });
        for (index, device) in found.devices.into_iter().enumerate() {
            let (check, problem) =
                devices::check(prober, index, device, &scratch.join(format!("device-{index}.clscope")));
            self.devices.push(check);
            self.problems.extend(problem);
        }
    }

    /// Holds line costs, savings and machine code against known answers, on each device that could be recorded.
    pub fn add_known_answers(&mut self, prober: &Prober, scratch: &Path) {
        for (index, check) in self.devices.iter_mut().enumerate().filter(|(_, check)| check.features[0].works) {
            let (features, problem) =
                known_answers::check(prober, index, &check.device, &scratch.join("known.clscope"));
            check.features.extend(features);
            self.problems.extend(problem);
        }
    }

    /// Adds what recording a program has shown, and returns the report on it.
    pub fn add_program(&mut self, command: &[OsString], outcome: Outcome) -> Option<Box<Report>> {
        let (status, problems, report) = match outcome {
            Outcome::NotStarted { problem, status } => (status.into(), vec![problem], None),
            Outcome::Ran { status, report, .. } => (status, report.problems.clone(), Some(report)),
        };
        let (calls, dispatches) =
            report.as_ref().map_or((0, 0), |report| (report.totals.calls, report.totals.dispatches));
        let command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        self.program = Some(ProgramCheck { command, status, calls, dispatches });
        let new: Vec<_> = problems.into_iter().filter(|problem| !self.problems.contains(problem)).collect();
        self.problems.extend(new);
        report
    }

    pub fn passed(&self) -> bool {
        self.problems.iter().all(|problem| problem.severity != Severity::Error)
            && self.program.as_ref().is_none_or(|program| program.status == 0)
    }
}

fn broken_driver(driver: &Driver) -> Option<Problem> {
    let (severity, effect) = match driver.trouble.as_ref()? {
        Failure::Failed(_) => (Severity::Warning, "Its devices are missing."),
        _ => (Severity::Error, "Every OpenCL program that loads it will do the same."),
    };
    let fix = format!("Reinstall that driver, or take it out of {}.", driver.registered_by);
    Some(Problem::new(severity, Code::DriverFailed, format!("{driver}. {effect}"), fix))
}

fn only_healthy(prober: &Prober, drivers: &[Driver], scratch: &Path) -> Option<Prober> {
    let vendors = scratch.join("vendors/");
    std::fs::create_dir(&vendors).ok()?;
    for (index, driver) in drivers.iter().filter(|driver| driver.trouble.is_none()).enumerate() {
        std::fs::write(vendors.join(format!("{index}.icd")), &driver.library).ok()?;
    }
    let mut prober = prober.clone();
    prober.0.environment.remove(env::DRIVERS);
    prober.0.environment.set(env::VENDORS, vendors);
    Some(prober)
}
