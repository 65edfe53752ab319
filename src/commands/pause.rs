//! `clscope pause` and `clscope resume`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clscope_format::layout;
use clscope_model::{is_being_written, launcher_folders};
use clscope_record::Request;

use crate::{status, text};

const TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The trace that `clscope record` is writing
    trace: PathBuf,
}

/// Returns once the request has taken effect.
pub fn run(args: Args, request: Request) -> anyhow::Result<u8> {
    let name = args.trace.display();
    let is_live = |launcher: &PathBuf| is_being_written(&launcher.join(layout::LAUNCHER_LOCK));
    let mut launchers = launcher_folders(&args.trace).with_context(|| format!("cannot open {name}"))?;
    launchers.retain(is_live);
    ensure!(!launchers.is_empty(), "nothing is recording to {name}");
    launchers
        .iter()
        .try_for_each(|launcher| request.send(launcher))
        .with_context(|| format!("cannot write to {name}"))?;

    let sent = Instant::now();
    while launchers.iter().any(|launcher| Request::is_pending(launcher) && is_live(launcher)) {
        ensure!(sent.elapsed() < TIME_LIMIT, "the recording does not answer; it may have been suspended");
        std::thread::sleep(Duration::from_millis(5));
    }
    ensure!(!launchers.iter().all(|launcher| Request::is_pending(launcher)), "the recording has just ended");
    text::tell(if request == Request::Pause { "paused" } else { "recording" });
    Ok(status::SUCCESS)
}
