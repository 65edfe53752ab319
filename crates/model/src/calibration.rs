//! What timing a command costs on one driver, which `record` measures after a run. The field names are those of
//! `calibration.json`.

use serde::{Deserialize, Serialize};

use crate::{Device, Trace};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub device: Option<String>,
    pub platform: Option<String>,
    pub driver: Option<String>,
    pub prices: Prices,
}

/// The host's time for each of many launches of a tiny kernel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prices {
    pub enqueue_ns: f64,
    pub enqueue_with_event_ns: f64,
    /// Reading an event's times, and releasing it.
    pub reading_ns: f64,
    /// The least time that the device gives for such a launch, most of which goes on stamping it.
    #[serde(default)]
    pub stamped_ns: f64,
}

impl Prices {
    /// Recording a call.
    pub const CALL_NS: f64 = 50.0;
    /// Recording an enqueue, timed or not, beyond [`Self::CALL_NS`].
    pub const ENQUEUE_NS: f64 = 300.0;
    /// Counting a call that changes nothing.
    pub const REPEAT_NS: f64 = 15.0;
    /// The most that timing a command has been seen to cost.
    pub const WORST_COMMAND_NS: f64 = 25_000.0;

    /// The prices in `docs/performance.md`, for a driver that has not been calibrated.
    pub fn usual(device: Option<&Device>) -> Self {
        Self::from(match device.is_some_and(Device::is_nvidia) {
            true => [5500.0, 14_000.0, 1800.0, 3500.0],
            false => [2000.0, 2100.0, 400.0, 0.0],
        })
    }

    fn are_sound(&self) -> bool {
        [self.enqueue_ns, self.enqueue_with_event_ns, self.reading_ns, self.stamped_ns]
            .iter()
            .all(|ns| (0.0..1e9).contains(ns))
    }
}

impl From<[f64; 4]> for Prices {
    fn from([enqueue_ns, enqueue_with_event_ns, reading_ns, stamped_ns]: [f64; 4]) -> Self {
        Self { enqueue_ns, enqueue_with_event_ns, reading_ns, stamped_ns }
    }
}

impl Calibration {
    pub fn of(device: &Device, prices: Prices) -> Self {
        Self { device: device.name.clone(), platform: device.platform.clone(), driver: device.driver.clone(), prices }
    }

    pub fn is_of(&self, device: &Device) -> bool {
        (&self.device, &self.platform, &self.driver) == (&device.name, &device.platform, &device.driver)
    }
}

impl Trace {
    /// `None` unless a launcher has stored a calibration of the device.
    pub fn prices_of(&self, device: &Device) -> Option<Prices> {
        let stored = self.launchers.iter().filter_map(|launcher| launcher.calibrations().ok()).flatten();
        stored.filter(|it| it.is_of(device)).map(|it| it.prices).find(Prices::are_sound)
    }
}
