mod command_line;
pub mod drivers;
pub mod executable;
pub mod files;
pub mod processes;
pub mod program;
pub mod signals;
pub mod symbols;
pub mod wording;
