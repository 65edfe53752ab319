use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clscope_analysis::diff::{Comparison, Criterion, Gate, Measured};
use serde::Serialize;

use super::options::parse_percent;
use super::report::Rows;
use super::selection::{Selection, Times};
use crate::status;
use crate::text::{self, Page};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clscope diff main.clscope branch.clscope --fail-over 10 --gate iteration,calls --markdown"
)]
pub struct Args {
    /// The trace to compare with
    old: PathBuf,
    /// The trace to judge
    new: PathBuf,
    /// Exit with 1 if kernel time, bytes transferred or memory grew by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_over: Option<f64>,
    /// Have --fail-over also judge these
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',', requires = "fail_over")]
    gate: Vec<Judged>,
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
    times: Times,
    #[command(flatten)]
    rows: Rows,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Judged {
    /// The time of an iteration of the program's loop
    Iteration,
    /// The time of each range that the program marked
    Ranges,
    /// The counts of calls and of transfers
    Calls,
}

impl From<Judged> for Criterion {
    fn from(judged: Judged) -> Self {
        match judged {
            Judged::Iteration => Self::Iteration,
            Judged::Ranges => Self::Ranges,
            Judged::Calls => Self::Calls,
        }
    }
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    gate: Option<&'a Gate>,
}

pub fn run(args: Args) -> Result<u8> {
    let old = best_of(&args.old, &args.old_rerun, &args)?;
    let comparison = Comparison::of(&old, &best_of(&args.new, &args.new_rerun, &args)?);
    let criteria = Vec::from_iter(args.gate.iter().map(|&judged| judged.into()));
    let gate = args.fail_over.map(|limit| comparison.gate_with(limit, &criteria));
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

fn best_of(path: &Path, reruns: &[PathBuf], Args { selection, times, .. }: &Args) -> Result<Measured> {
    let mut best = selection.measure(path, times)?;
    for rerun in reruns {
        let is_alike = best.add_rerun(&selection.measure(rerun, times)?);
        ensure!(
            is_alike,
            "{} is not a rerun of {}: its kernels, builds or devices differ",
            rerun.display(),
            path.display()
        );
    }
    Ok(best)
}
