//! The `clscope` command. `ARCHITECTURE.md` has the map.

mod cli;
mod commands;
mod own_log;
mod recording;
mod text;
mod traces;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use cli::{Cli, Command};
use clscope_model::Problem;
use clscope_record::Request;

/// Exit statuses. `record` otherwise passes on the program's.
mod status {
    pub use clscope_record::status::RECORD_FAILED;

    pub const SUCCESS: u8 = 0;
    pub const BAD_ANSWER: u8 = 1;
    pub const BAD_INPUT: u8 = 2;
    /// As a shell reports Ctrl-C.
    pub const INTERRUPTED: u8 = 130;
}

fn main() -> ExitCode {
    // Any lower status from `record` could be taken for the program's.
    let words = commands::sprofile::translate(std::env::args_os().collect());
    let is_record = words.get(1).is_some_and(|command| command == "record");
    let own_failure = ExitCode::from(if is_record { status::RECORD_FAILED } else { status::BAD_INPUT });
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { own_failure } else { ExitCode::SUCCESS };
        }
    };
    own_log::install();
    match run(cli.command) {
        // A Windows program's status may not fit a byte.
        Ok(status) => u8::try_from(status).map_or_else(|_| std::process::exit(status), ExitCode::from),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            match error.downcast_ref::<Problem>() {
                Some(problem) => text::tell_problem(problem),
                None => text::tell_error(&format!("{error:#}")),
            }
            own_failure
        }
    }
}

fn run(command: Command) -> anyhow::Result<i32> {
    use commands::*;
    if matches!(command, Command::Report(_) | Command::Diff(_) | Command::View(_) | Command::Export(_)) {
        clscope_os::survive_file_size_limit();
    }
    let status = match command {
        Command::Record(args) => return record::run(args),
        Command::Report(args) => report::run(args),
        Command::View(args) => view::run(args),
        Command::Lines(args) => lines::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Hotspots(args) => hotspots::run(args),
        Command::Memory(args) => memory::run(args),
        Command::Calls(args) => calls::run(args),
        Command::Builds(args) => builds::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Export(args) => export::run(args),
        Command::Sprofile(args) => sprofile::run(*args),
        Command::Doctor(args) => doctor::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Pause(args) => pause::run(args, Request::Pause),
        Command::Resume(args) => pause::run(args, Request::Resume),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
        Command::Header => header::run(),
        Command::Internal(task) => internal::run(task),
    };
    status.map(i32::from)
}

/// As in `clscope calls | head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    const PIPE_NOT_CONNECTED: Option<i32> = Some(233);
    let is_closed = |error: &io::Error| {
        error.kind() == io::ErrorKind::BrokenPipe || cfg!(windows) && error.raw_os_error() == PIPE_NOT_CONNECTED
    };
    error.downcast_ref().is_some_and(is_closed)
}
