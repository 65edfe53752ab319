pub mod counters;
pub mod perf;
mod pmus;
pub mod system;
