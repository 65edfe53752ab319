use std::io;
use std::path::PathBuf;

use clscope_analysis::Report;
use clscope_model::Trace;

use crate::status;
use crate::text::{self, Page, ProgressBar};

pub const DEFAULT_TOP: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `clscope record` wrote, or is still writing
    trace: PathBuf,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    /// Show this many rows of each table
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    top: usize,
    /// Show every row
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let trace = Trace::open(&args.trace)?;
    let report = {
        let bar = ProgressBar::new("reading the trace");
        Report::of(&trace, &|done| bar.show(done))
    };
    if args.json {
        text::write_json(&mut io::stdout(), &report)?;
    } else {
        let mut page = Page::for_stdout();
        text::report::render(&mut page, &report, if args.all { usize::MAX } else { args.top });
        page.print()?;
    }
    Ok(status::SUCCESS)
}
