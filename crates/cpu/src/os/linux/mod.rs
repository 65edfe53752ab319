pub mod perf;
pub mod system;
