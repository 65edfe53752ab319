use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clscope_analysis::diff::{Comparison, Gate, Measured};
use serde::Serialize;

use super::report::Rows;
use super::selection::Selection;
use crate::status;
use crate::text::{self, Page};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope diff main.clscope branch.clscope --fail-over 10 --markdown")]
pub struct Args {
    /// The trace to compare with
    old: PathBuf,
    /// The trace to judge
    new: PathBuf,
    /// Exit with 1 if kernel time, bytes transferred or memory grew by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_over: Option<f64>,
    /// Another trace of the old program; the best of each time is taken
    #[arg(long, value_name = "TRACE")]
    old_rerun: Vec<PathBuf>,
    /// Another trace of the new program
    #[arg(long, value_name = "TRACE")]
    new_rerun: Vec<PathBuf>,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    rows: Rows,
}

/// As a share.
fn parse_percent(text: &str) -> Result<f64> {
    let percent =
        text.trim().trim_end_matches('%').parse().ok().filter(|percent| (0.0..f64::INFINITY).contains(percent));
    percent.map(|percent: f64| percent / 100.0).context("expected a percentage from 0 up, such as 10 or 2.5")
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    gate: Option<&'a Gate>,
}

pub fn run(args: Args) -> Result<u8> {
    let old = best_of(&args.old, &args.old_rerun, &args.selection)?;
    let comparison = Comparison::of(&old, &best_of(&args.new, &args.new_rerun, &args.selection)?);
    let gate = args.fail_over.map(|limit| comparison.gate(limit));
    let (gate, top) = (gate.as_ref(), args.rows.top());
    let printed = if args.json {
        text::write_json(&mut io::stdout(), &Answer { comparison: &comparison, gate })
    } else if args.markdown {
        io::stdout().write_all(text::diff::markdown::render(&comparison, gate, top).as_bytes())
    } else {
        let mut page = Page::for_stdout();
        text::diff::terminal::render(&mut page, &comparison, gate, top);
        page.print()
    };
    // Before any error from printing, since a closed pipe counts as success.
    if gate.is_some_and(|gate| !gate.passed) {
        return Ok(status::BAD_ANSWER);
    }
    Ok(printed.map(|()| status::SUCCESS)?)
}

fn best_of(path: &Path, reruns: &[PathBuf], selection: &Selection) -> Result<Measured> {
    let mut best = selection.measure(path)?;
    for rerun in reruns {
        let is_alike = best.add_rerun(&selection.measure(rerun)?);
        ensure!(
            is_alike,
            "{} is not a rerun of {}: its kernels, builds or devices differ",
            rerun.display(),
            path.display()
        );
    }
    Ok(best)
}
