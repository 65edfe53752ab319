//! Line costs, each with how it was obtained.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Cost, KernelLines, Line, Region};
use crate::{Basis, Marked};

const NO_COSTS: &str = "No method gave the kernel's lines any cost.";

/// How the costs of one kernel's lines, loops and functions were obtained.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CostBases {
    /// The basis of shares, and of the times that follow from them.
    pub share: Basis,
    pub cycles: Basis,
}

/// A [`Cost`]'s figures.
pub struct CostFigures {
    pub share: Marked<f64>,
    pub time_ns: Marked<u64>,
    pub cycles: Marked<u64>,
}

impl KernelLines {
    pub fn bases(&self) -> CostBases {
        let share = match self.method.as_deref() {
            None => Basis::unknown(NO_COSTS),
            Some("counts") => Basis::ESTIMATED,
            Some(_) => Basis::Sampled,
        };
        CostBases { cycles: if self.estimated && share.is_known() { Basis::ESTIMATED } else { share.clone() }, share }
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "KernelLines"))]
pub(super) struct KernelJson<'a> {
    #[serde(flatten)]
    #[serde(serialize_with = "KernelLines::serialize")]
    fields: &'a KernelLines,
    bases: CostBases,
}

impl Serialize for KernelLines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        KernelJson { fields: self, bases: self.bases() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KernelLines {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl CostBases {
    pub fn figures(&self, cost: &Cost) -> CostFigures {
        CostFigures {
            share: self.marked_share(cost.share),
            time_ns: self.share.clone().of_optional(cost.time_ns, "No dispatch of the kernel was timed."),
            cycles: self.cycles.clone().of_optional(cost.cycles, "The device's clock rate is not known."),
        }
    }

    /// The line's share with the functions that it calls.
    pub fn inclusive_share(&self, line: &Line) -> Marked<f64> {
        self.marked_share(line.inclusive_share)
    }

    /// The region's share without the functions that it calls.
    pub fn self_share(&self, region: &Region) -> Marked<f64> {
        self.marked_share(region.self_share)
    }

    fn marked_share(&self, share: Option<f64>) -> Marked<f64> {
        self.share.clone().of_optional(share, NO_COSTS)
    }
}
