//! The rows of the report's tables, which the accumulators in `summary` fill. The field names are their JSON.

mod host;
mod kernels;
mod ranks;
mod time;

pub use host::{BuildRow, CallRow, Cost, FailedCallRow, HostLineRow, RangeKernel, RangeRow, SiteRow};
pub use kernels::{KernelRow, SizeRow};
pub use ranks::{Cluster, Load, RankRow};
pub use time::{DeviceRow, LimitRow, Overhead, TransferRow, Wall};
