//! The lives of objects: how much memory was held and when, and what was never released or never used.

mod block;
mod churn;
mod coverage;
mod effects;
mod gauge;
mod holdings;
mod inventory;
mod ledger;
mod levels;
mod listing;
mod references;

pub use block::{BlockKind, BlockRow};
use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::stored;
pub(crate) use coverage::Coverage;
pub(crate) use effects::{Effects, Life};
pub use gauge::Gauge;
pub(crate) use holdings::{Touch, all_of};
pub use inventory::{Inventory, InventoryWriter};
pub(crate) use ledger::Ledger;
pub use levels::{ContextRow, Point, ShareRow};
pub use listing::{Change, Listing, Selection};
use serde::Serialize;

use crate::Place;

/// Sizes are those that the program asked for, summed over all contexts and processes.
#[derive(Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Memory {
    pub peak_bytes: Option<u64>,
    pub peak_ns: Option<u64>,
    /// The blocks that made up the peak, the greatest first.
    pub at_peak: Vec<ShareRow>,
    pub leaked_bytes: Option<u64>,
    /// The bytes that processes held as they ended, whether or not they had had the chance to release them.
    pub held_at_end_bytes: Option<u64>,
    /// The leaked objects of every type.
    pub leaks: Option<Vec<LeakRow>>,
    /// Memory objects and SVM blocks, and the bytes of them all.
    pub allocations: u64,
    pub allocated_bytes: u64,
    /// The allocations that no byte count includes, such as OpenGL's textures.
    pub unsized_count: u64,
    /// Buffers, images and pipes that no command or kernel touched.
    pub never_used: Option<Amount>,
    /// Allocations for which a released one of about the same size could have served.
    pub churn: Option<Amount>,
    /// The contexts, the highest peak first.
    pub contexts: Vec<ContextRow>,
    /// Why whatever is null is.
    #[borsh(deserialize_with = "stored::interned")]
    pub reasons: Vec<&'static str>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct LeakRow {
    /// A [`BlockKind`], or another type of object, such as `event`.
    #[borsh(deserialize_with = "stored::interned")]
    pub kind: &'static str,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Amount {
    pub count: u64,
    /// `None` for objects that are not memory.
    pub bytes: Option<u64>,
    /// The places where the objects were created, the greatest first.
    pub places: Vec<Place>,
}
