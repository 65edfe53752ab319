//! Calibrates the driver that a loop ran on, so that the report can price the recording. Each driver is calibrated once
//! on each host, and the result is kept in the user's cache.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use clscope_model::Device;
use clscope_model::calibration::{Calibration, Prices};
use clscope_model::capture::DeviceName;
use clscope_os::{self as os, write_whole};
use clscope_replay::{DeviceChoice, ReplayDevice};
use clscope_worker::{Channel, Job, Worker};
use serde::{Deserialize, Serialize};

use crate::Pipeline;

const TIME_LIMIT: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub struct Calibrate(DeviceName);

impl Job for Calibrate {
    const NAME: &'static str = "calibrate";
    type Answer = Result<Prices, clscope_model::Problem>;

    fn run(self, _: &Channel<Self::Answer>) -> Self::Answer {
        ReplayDevice::open(&DeviceChoice::Recorded(self.0))?.calibrate()
    }
}

/// Hosts may share a home folder.
fn cache_file() -> Option<PathBuf> {
    let host = os::host_name().replace(|c: char| !c.is_alphanumeric(), "-");
    Some(os::cache_folder().ok()?.join(format!("calibrations-{host}.json")))
}

/// The calibrations that earlier runs on this host have made.
pub fn known() -> Vec<Calibration> {
    cache_file().and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).unwrap_or_default()
}

impl Pipeline<'_> {
    /// If this fails, the report says that it has used rough prices.
    pub(crate) fn calibrate(&self, device: &Device) -> Option<Calibration> {
        let (environment, folder) = (self.environment.clone(), self.working_folder.map(Into::into));
        let Device { label, name, platform, .. } = device.clone();
        let answer = Worker { environment, folder, time_limit: TIME_LIMIT }
            .run(&Calibrate(DeviceName { label, name, platform }), self.is_interrupted);
        let prices = answer.map_err(|failure| failure.to_string()).and_then(|it| it.map_err(|problem| problem.message));
        let calibration = Calibration::of(device, prices.inspect_err(|why| log::warn!("no calibration: {why}")).ok()?);
        let mut all = known();
        all.retain(|other| (&other.device, &other.platform) != (&device.name, &device.platform));
        all.push(calibration.clone());
        if let Some((file, json)) = cache_file().zip(serde_json::to_vec(&all).ok()) {
            write_whole(&file, &json).unwrap_or_else(|error| log::warn!("cannot keep the calibration: {error}"));
        }
        Some(calibration)
    }
}
