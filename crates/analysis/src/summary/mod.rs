//! The report's tables. Each has a gatherer that is shown calls or commands, and then gives rows.

mod builds;
mod calls;
mod command_durations;
mod durations;
mod kernels;
mod overhead;
mod ranges;
mod ranks;
mod sites;
mod thinned;
mod timeline;
mod transfers;

pub(crate) use builds::Builds;
pub(crate) use calls::Calls;
pub(crate) use clscope_model::entry;
pub(crate) use command_durations::{CommandDurations, is_skewed_by_first_burst};
pub(crate) use durations::Durations;
pub(crate) use kernels::Kernels;
pub(crate) use overhead::{Costs, STACKS_FIX};
pub(crate) use ranges::Ranges;
pub(crate) use ranks::Ranks;
pub(crate) use sites::Sites;
pub(crate) use thinned::Thinned;
pub(crate) use timeline::Timeline;
pub(crate) use transfers::Transfers;

pub use crate::report::rows::{
    BuildRow, CallRow, Cluster, Cost, DeviceRow, FailedCallRow, HostLineRow, KernelRow, LimitRow, Load, Overhead,
    RangeKernel, RangeRow, RankRow, SiteRow, SizeRow, TransferRow, Wall,
};

/// Adds to a sum that is unknown until it has a term. A damaged trace can hold any number.
#[inline]
pub(crate) fn add(sum: &mut Option<u64>, term: Option<u64>) {
    if let Some(term) = term {
        *sum = Some(sum.unwrap_or(0).saturating_add(term));
    }
}
