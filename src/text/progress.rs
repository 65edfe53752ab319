use std::cell::OnceCell;
use std::time::{Duration, Instant};

use indicatif::{ProgressFinish, ProgressStyle};

const APPEARS_AFTER: Duration = Duration::from_millis(400);
const STEPS: f64 = 1000.0;

/// A bar that appears on stderr, if that is a terminal and the work is slow, and goes when dropped.
pub struct ProgressBar {
    label: &'static str,
    started: Instant,
    bar: OnceCell<indicatif::ProgressBar>,
}

impl ProgressBar {
    pub fn new(label: &'static str) -> Self {
        Self { label, started: Instant::now(), bar: OnceCell::new() }
    }

    pub fn show(&self, done: f64) {
        if self.started.elapsed() >= APPEARS_AFTER {
            let bar = self.bar.get_or_init(|| {
                let style =
                    ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%").expect("the template is valid");
                let bar = indicatif::ProgressBar::new(STEPS as u64).with_style(style);
                bar.with_message(self.label).with_finish(ProgressFinish::AndClear)
            });
            bar.set_position((done * STEPS) as u64);
        }
    }
}
