//! What differs between the releases of CUPTI, by the number that `cuptiGetVersion` gives.
//!
//! Every structure that this crate passes was compared with the headers of each release from 12.0 to 13.5. Those that are
//! not named here are the same in all that have them.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    /// The oldest supported version. 11.8, 12.0 and 12.1 all give this number.
    const OLDEST: Self = Self(18);
    /// The first to have `cuptiSassMetrics*`.
    pub const COUNTS_INSTRUCTIONS: Self = Self(20);
    /// `CUpti_PCSamplingPCData` gains `correlationId`.
    pub const CORRELATES_SAMPLES: Self = Self(22);
    /// The first to have `cuptiPmSampling*` and `cuptiProfilerHost*`.
    pub const HAS_PM_SAMPLING: Self = Self(24);
    /// `CUpti_PmSampling_SetConfig_Params` gains `hwBufferAppendMode`.
    pub const HAS_APPEND_MODE: Self = Self(26);
    /// `CUpti_Profiler_Host_Initialize_Params` gains `pSinglePassMetricSetName`.
    pub const HAS_METRIC_SETS: Self = Self(130_200);
    const NEXT_MAJOR: Self = Self(140_000);

    pub fn is_supported(self) -> bool {
        (Self::OLDEST..Self::NEXT_MAJOR).contains(&self)
    }

    /// How many of the bytes of a field that came with `since` this release lacks.
    pub fn lacks(self, since: Self, bytes: usize) -> usize {
        if self < since { bytes } else { 0 }
    }
}

/// Shows the release of CUDA that the version came with.
impl Display for Version {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..18 => out.write_str("11.7 or earlier"),
            18..20 => out.write_str("12.1 or earlier"),
            number @ 20..27 => write!(out, "12.{}", number - 18),
            27..130_000 => out.write_str("12.9"),
            number => write!(out, "{}.{}", number / 10_000, number / 100 % 100),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_named_as_their_releases_are() {
        let names = [18, 20, 21, 24, 26, 27, 28, 130_001, 130_202].map(|number| Version(number).to_string());
        assert_eq!(names, ["12.1 or earlier", "12.2", "12.3", "12.6", "12.8", "12.9", "12.9", "13.0", "13.2"]);
    }
}
