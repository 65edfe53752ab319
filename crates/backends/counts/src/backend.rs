//! The back end for any device.

use clscope_backend::{Backend, LineCosts, LineMethod};
use clscope_model::Device;

use crate::measure::measure_with;

pub struct Counts;

impl Backend for Counts {
    fn name(&self) -> &'static str {
        "counts"
    }

    fn devices(&self) -> &'static str {
        "all devices"
    }

    fn serves(&self, _: &Device) -> bool {
        true
    }

    fn line_costs(&self) -> Option<LineCosts> {
        Some(LineCosts::Replay(LineMethod::Counts, |reference, totals, settings, so_far| {
            measure_with(reference, totals, settings.cache.as_deref(), settings.savings, so_far)
        }))
    }
}
