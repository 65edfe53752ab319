//! The released names of items that have since been renamed.

#[deprecated = "use `Backend::counters` on `Cpu`"]
pub mod meter {
    pub use crate::collector::{INTERVAL_NS, LiveCollector as LiveMeter, OwnCollector as OwnMeter};
}
