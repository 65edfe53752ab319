use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use clscope_viewer::{Follower, Server};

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
    let (paths, is_first) =
        (Vec::from_iter([args.trace.clone()].into_iter().chain(args.against.clone())), AtomicBool::new(true));
    let follower = Follower::new(paths, None, move || {
        let (baseline, times) = (args.against.as_deref(), &Times::default());
        if is_first.swap(false, Ordering::Relaxed) {
            viewing::open(&args.trace, baseline, times)
        } else {
            viewing::open_with(&args.trace, baseline, times, &|_| {})
        }
    })?;
    writeln!(io::stdout(), "{}", server.url())?;
    viewing::lead_to(&server, !args.no_open);
    text::tell("Press Ctrl-C to stop.");
    server.follow(follower, viewing::BUNDLE)?;
    Ok(status::SUCCESS)
}
