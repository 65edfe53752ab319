use std::io;
use std::path::PathBuf;

use clscope_analysis::advice::Rule;

use super::selection::{Selection, Times};
use crate::status;
use crate::text::{self, Page};

pub const DEFAULT_TOP: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `clscope record` wrote, or is still writing; or a file of AMD's profiler
    trace: PathBuf,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    /// Leave out the advice of these rules
    #[arg(long, value_name = "RULE,...", value_delimiter = ',', value_parser = parse_rule)]
    no_advice: Vec<Rule>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    rows: Rows,
}

#[derive(clap::Args)]
pub struct Rows {
    /// Show this many rows of each table
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    top: usize,
    /// Show every row
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

impl Rows {
    pub fn top(&self) -> usize {
        if self.all { usize::MAX } else { self.top }
    }
}

fn parse_rule(name: &str) -> Result<Rule, String> {
    let names = || Rule::ALL.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(", ");
    Rule::named(name.trim()).ok_or_else(|| format!("there is no such rule; the rules are {}", names()))
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let mut report = args.selection.report(&args.trace, &args.times)?;
    report.advice.retain(|finding| !args.no_advice.contains(&finding.rule));
    if args.json {
        text::write_json(&mut io::stdout(), &report.to_json()?)?;
    } else {
        let mut page = Page::for_stdout();
        text::report::render(&mut page, &report, args.rows.top());
        page.print()?;
    }
    Ok(status::SUCCESS)
}
