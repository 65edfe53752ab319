//! Released items that have been replaced.

use crate::Report;

#[deprecated(note = "renamed to `CollectorSpec`")]
pub type Meter = crate::counters::CollectorSpec;

#[deprecated(note = "renamed to `Segment`")]
pub type Leg = crate::path::Segment;

#[deprecated(note = "renamed to `PathSegments`")]
pub type Route = crate::path::PathSegments;

impl Report {
    /// JSON pointers to the figures that a recording always has, but that this run's files do not give.
    #[deprecated(note = "use `Report::to_json`, or the accessors in `figures`")]
    pub fn unknown_figures(&self) -> Vec<String> {
        let groups: [(bool, &[&str]); 4] = [
            (!self.has_timeline(), &["/totals/busy_ns", "/wall"]),
            (!self.has_critical_path(), &["/critical_path", "/idle"]),
            (
                !self.has_calls(),
                &["/totals/calls", "/processes/0/calls", "/memory/allocations", "/memory/allocated_bytes"],
            ),
            (!self.has_kernel_times(), &["/totals/kernel_ns"]),
        ];
        let fixed = groups.into_iter().filter(|group| group.0).flat_map(|group| group.1).map(|&key| key.to_owned());
        let devices = (0..self.devices.len()).filter(|_| !self.has_timeline());
        fixed.chain(devices.map(|device| format!("/devices/{device}/busy_ns"))).collect()
    }
}
