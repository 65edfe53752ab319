use std::env;
use std::io::{self, Write};
use std::path::PathBuf;

use clscope_viewer::Server;

use super::selection::Times;
use super::viewing;
use crate::{status, text};

#[derive(clap::Args)]
#[command(after_help = "The URL is the first line of stdout. Anyone on this machine who has it can read the trace.")]
pub struct Args {
    /// A folder that `clscope record` wrote, or is still writing; or a file of AMD's profiler
    trace: PathBuf,
    /// Compare it with this earlier trace
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// Listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the URL
    #[arg(long)]
    no_open: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    // First, so that a port that is taken is not found out only after a long wait.
    let server = Server::bind(args.port.unwrap_or(0))?;
    let viewed = viewing::open(&args.trace, args.against.as_deref(), &Times::default())?;
    let (url, port) = (server.url(), server.port);
    writeln!(io::stdout(), "{url}")?;
    if env::var_os("SSH_CONNECTION").is_some() {
        let forward = format!("ssh -N -L {port}:127.0.0.1:{port} {}", clscope_os::host_name());
        text::tell(&format!("On your own machine, forward the port and then open that URL: {forward}"));
    } else if !args.no_open {
        // Some browsers' launchers return only when the browser closes.
        std::thread::spawn(move || {
            if open::that(url).is_err() {
                text::tell("No browser could be started. Open that URL in one.");
            }
        });
    }
    text::tell("Press Ctrl-C to stop.");
    server.serve(viewed, viewing::BUNDLE)?;
    Ok(status::SUCCESS)
}
