pub mod drivers;
pub mod executable;
pub mod files;
pub mod processes;
pub mod program;
pub mod signals;
pub mod wording;
