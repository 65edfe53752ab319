pub mod executable;
pub mod files;
pub mod processes;
pub mod program;
pub mod signals;
