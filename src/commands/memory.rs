use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clscope_analysis::memory::{Listing, Selection};
use clscope_index::Index;

use super::options::parse_duration;
use super::report::Rows;
use super::selection::Times;
use crate::status;
use crate::text::units::time;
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
    times: Times,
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
    ensure!(
        matches!(selection, Selection::All) || !args.times.are_given(),
        "--at and --between do not go with --steady, --from or --to"
    );
    let top = if args.json { usize::MAX } else { args.rows.top() };
    let trace = crate::traces::open(&args.trace)?;
    let window = args.times.window(&trace, &args.trace)?.map(|window| window.calls);
    let listing = Index::cached(&trace)
        .filter(|_| window.is_none())
        .and_then(|index| index.memory(selection, top).ok())
        .unwrap_or_else(|| {
            let bar = ProgressBar::new("reading the trace");
            Listing::during(&trace, window.clone(), selection, top, &|done| bar.show(done))
        });
    if args.json {
        text::write_json(&mut io::stdout(), &listing)?;
    } else {
        let mut page = Page::for_stdout();
        if let Some(window) = window {
            page.line(&format!("Only the time from {} to {} is counted.", time(window.start), time(listing.end_ns)));
        }
        text::memory::render(&mut page, &listing, selection, top);
        page.print()?;
    }
    Ok(status::SUCCESS)
}
