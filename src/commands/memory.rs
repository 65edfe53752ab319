use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clscope_analysis::memory::{Listing, Selection};
use clscope_index::Index;

use super::options::parse_duration;
use super::report::Rows;
use crate::status;
use crate::text::{self, Page, ProgressBar};

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `clscope record` wrote, or is still writing; or a file of AMD's profiler
    trace: PathBuf,
    /// Only the objects that were live this long after the start: 2.5 (seconds), 250ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    at: Option<Duration>,
    /// What changed from one time to another
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], value_parser = parse_duration, action = clap::ArgAction::Set, conflicts_with = "at")]
    between: Vec<Duration>,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rows: Rows,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let ns = |time: Duration| time.as_nanos().try_into().unwrap_or(u64::MAX);
    let selection = match (args.at, &args.between[..]) {
        (Some(time), _) => Selection::At(ns(time)),
        (_, &[from, to]) => {
            ensure!(from <= to, "--between takes the earlier time first");
            Selection::Between(ns(from), ns(to))
        }
        _ => Selection::All,
    };
    let top = if args.json { usize::MAX } else { args.rows.top() };
    let trace = crate::traces::open(&args.trace)?;
    let listing = Index::cached(&trace).and_then(|index| index.memory(selection, top).ok()).unwrap_or_else(|| {
        let bar = ProgressBar::new("reading the trace");
        Listing::of(&trace, selection, top, &|done| bar.show(done))
    });
    if args.json {
        text::write_json(&mut io::stdout(), &listing)?;
    } else {
        let mut page = Page::for_stdout();
        text::memory::render(&mut page, &listing, selection, top);
        page.print()?;
    }
    Ok(status::SUCCESS)
}
