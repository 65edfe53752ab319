pub mod counters;
pub mod perf;
pub mod system;
