//! The viewer that `record --view` serves beside its recording.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use clscope_format::layout;
use clscope_os::Signals;
use clscope_viewer::{Follower, Server};

use super::selection::{Selection, Times};
use super::viewing;
use crate::text;

const POLL: Duration = Duration::from_millis(100);

pub struct LiveView {
    launcher: Sender<PathBuf>,
    serving: JoinHandle<()>,
}

impl LiveView {
    /// Call it with signals blocked, so that its threads take none. A trace that is at `output` now is kept to compare with.
    pub fn start(output: Option<&Path>) -> Result<Self> {
        let server = Server::bind(0)?;
        let previous = output.and_then(|path| Selection::of_rank(None).measure(path, &Times::default()).ok());
        text::tell(&format!("The viewer is at {}", server.url()));
        viewing::lead_to(&server, true);
        let (launcher, claimed) = mpsc::channel::<PathBuf>();
        let serve = move || {
            let launcher = claimed.recv()?;
            // Until then, the trace would open as the earlier run.
            while !launcher.join(layout::MANIFEST).exists() {
                thread::sleep(POLL);
            }
            let trace = launcher.parent().unwrap_or(&launcher).to_owned();
            let follower = Follower::new(vec![trace.clone()], previous, move || {
                viewing::open_with(&trace, None, &Times::default(), &|_| {})
            })?;
            server.follow(follower, viewing::BUNDLE)
        };
        let serving = thread::spawn(move || match serve() {
            Err(error) if !error.is::<mpsc::RecvError>() => text::tell(&format!("The viewer has stopped: {error:#}")),
            _ => {}
        });
        Ok(Self { launcher, serving })
    }

    /// Shows the trace that has this launcher's folder.
    pub fn show(&self, launcher: &Path) {
        _ = self.launcher.send(launcher.to_owned());
    }

    pub fn serve_until_interrupted(self, signals: &Signals) {
        drop(self.launcher);
        text::tell("The viewer goes on. Press Ctrl-C to stop.");
        while !signals.interrupted() && !self.serving.is_finished() {
            thread::sleep(POLL);
        }
    }
}
