use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use clap::builder::{EnumValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clscope_analysis::Report;
use clscope_export::tables::{self, Table};
use clscope_export::{Draft, timeline};
use clscope_model::{Progress, Trace};
use clscope_os::Signals;

use super::options::parse_duration;
use super::selection::{Selection, Times};
use super::viewing;
use crate::text::ProgressBar;
use crate::{status, text};

const EXAMPLES: &str = "\
Examples:
  clscope export app.clscope --to perfetto -o app.pftrace
  clscope export app.clscope --to perfetto --from 2s --to 2.5s -o part.pftrace
  clscope export app.clscope --to csv --table commands -o commands.csv
  clscope export app.clscope --to html -o app.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder that `clscope record` wrote, or a file of AMD's profiler
    trace: PathBuf,
    /// The format to write. Given again with a TIME: only what began before then
    #[arg(long, value_name = "FORMAT", required = true, value_parser = ToParser)]
    to: Vec<To>,
    /// Only what began this long into the run, or later: 2.5 (seconds), 250ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    from: Option<Duration>,
    /// Only the program's loop, without start-up and warm-up
    #[arg(long)]
    steady: bool,
    /// Where to write it
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Only this rank of an MPI or Slurm job; for parquet, it joins the ranks that the folder has
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// For csv: write this table alone, as one file
    #[arg(long, value_name = "NAME", value_parser = table_parser())]
    table: Option<Table>,
    /// For html: compare it with this earlier trace
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A timeline for Perfetto
    Perfetto,
    /// The same timeline, in Chrome's JSON
    Chrome,
    /// A database of calls, commands and lines
    Sqlite,
    /// A folder of the same tables, partitioned by rank
    Parquet,
    /// A folder of the same tables; or just the calls, if PATH ends in .csv
    Csv,
    /// A trace in the format of AMD's discontinued profiler
    Atp,
    /// The viewer, as one file that opens with no server
    Html,
}

/// `--to` names the format here, and a time in the other commands. It takes both.
#[derive(Clone, Copy)]
enum To {
    Format(Format),
    Time(Duration),
}

#[derive(Clone)]
struct ToParser;

impl TypedValueParser for ToParser {
    type Value = To;

    fn parse_ref(&self, command: &clap::Command, arg: Option<&clap::Arg>, value: &OsStr) -> Result<To, clap::Error> {
        match value.to_str().map(parse_duration) {
            Some(Ok(time)) => Ok(To::Time(time)),
            _ => EnumValueParser::new().parse_ref(command, arg, value).map(To::Format),
        }
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Format::value_variants().iter().filter_map(Format::to_possible_value)))
    }
}

fn table_parser() -> impl TypedValueParser<Value = Table> {
    PossibleValuesParser::new(Table::ALL.iter().map(|table| table.name()))
        .try_map(|name| Table::ALL.iter().copied().find(|table| table.name() == name).ok_or("no such table"))
}

pub fn run(args: Args) -> Result<u8> {
    let format = args.format()?;
    args.check(format)?;
    let output = &args.output;
    match format {
        Format::Perfetto => streamed(&args, |trace, report, draft, progress| {
            timeline::perfetto(&trace, report, draft.create(output)?, progress)
        }),
        Format::Chrome => streamed(&args, |trace, report, draft, progress| {
            timeline::chrome(&trace, report, draft.create(output)?, progress)
        }),
        #[cfg(feature = "sqlite")]
        Format::Sqlite => streamed(&args, |trace, report, draft, progress| {
            tables::sqlite::write(&trace, &report.problems, output, draft, progress)
        }),
        #[cfg(not(feature = "sqlite"))]
        Format::Sqlite => bail!("this clscope was built without its `sqlite` feature"),
        #[cfg(feature = "parquet")]
        Format::Parquet => streamed(&args, |trace, report, draft, progress| {
            tables::parquet::write(trace, &report.problems, output, draft, progress)
        }),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => bail!("this clscope was built without its `parquet` feature"),
        Format::Csv => csv(&args),
        Format::Atp => streamed(&args, |trace, _, draft, progress| {
            clscope_amd::write::export(&trace, draft.create(output)?, progress)
        }),
        Format::Html => html(&args),
    }?;
    Ok(status::SUCCESS)
}

impl Args {
    fn format(&self) -> Result<Format> {
        match self.to[..] {
            [To::Format(format)] | [To::Format(format), To::Time(_)] | [To::Time(_), To::Format(format)] => Ok(format),
            _ => bail!("--to takes one format, and perhaps one time, as in: --to perfetto --to 2.5s"),
        }
    }

    fn times(&self) -> Times {
        let to = self.to.iter().find_map(|to| if let To::Time(time) = *to { Some(time) } else { None });
        Times { steady: self.steady, from: self.from, to }
    }

    fn check(&self, format: Format) -> Result<()> {
        ensure!(self.table.is_none() || format == Format::Csv, "--table goes with --to csv");
        ensure!(self.against.is_none() || format == Format::Html, "--against goes with --to html");
        ensure!(self.rank.is_none() || format != Format::Html, "--rank does not go with --to html");
        let existing = fs::canonicalize(&self.output).ok().filter(|output| output.is_file());
        for trace in self.against.iter().chain([&self.trace]).flat_map(fs::canonicalize) {
            let is_own = |file: &PathBuf| *file == trace || file.starts_with(&trace) && file.parent() != Some(&trace);
            if existing.as_ref().is_some_and(is_own) {
                bail!("{} is part of the trace; write the export elsewhere", self.output.display());
            }
        }
        Ok(())
    }
}

/// Gives the files their names if `write` succeeds, and otherwise leaves nothing, even after Ctrl-C.
fn drafted<T>(output: &Path, write: impl FnOnce(&mut Draft, Progress<'_>) -> io::Result<T>) -> Result<T> {
    let (signals, bar) = (Signals::block(), RefCell::new(Some(ProgressBar::new("exporting"))));
    let attempt = || {
        let mut draft = Draft::new(output)?;
        let staging = draft.folder().to_owned();
        let progress = |done| {
            if signals.interrupted() {
                bar.take();
                _ = fs::remove_dir_all(&staging);
                std::process::exit(status::INTERRUPTED.into());
            }
            bar.borrow().iter().for_each(|bar| bar.show(done));
        };
        let written = write(&mut draft, &progress)?;
        // Opening a pipe can wait for ever, and Ctrl-C must end that.
        let _signals = (!draft.has_stream()).then_some(signals);
        draft.commit().map(|()| written)
    };
    attempt().with_context(|| format!("cannot write {}", output.display()))
}

/// Makes a report first, so that the export can say what the trace lacks.
fn streamed(args: &Args, write: impl FnOnce(Trace, &Report, &mut Draft, Progress<'_>) -> io::Result<()>) -> Result<()> {
    const REPORT_SHARE: f64 = 0.2;
    let trace = Selection::of_rank(args.rank).open(&args.trace, &args.times())?;
    let report = drafted(&args.output, |draft, progress| {
        let report = Report::cached(&trace, &|done| progress(done * REPORT_SHARE));
        write(trace, &report, draft, &|done| progress(REPORT_SHARE + done * (1.0 - REPORT_SHARE))).map(|()| report)
    })?;
    report.problems.iter().for_each(text::tell_problem);
    Ok(())
}

fn csv(args: &Args) -> Result<()> {
    let is_file = args.output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
    let files = match args.table.or(is_file.then_some(Table::Calls)) {
        Some(table) => vec![(table, args.output.clone())],
        None => Table::ALL.iter().map(|&table| (table, args.output.join(format!("{}.csv", table.name())))).collect(),
    };
    streamed(args, |trace, report, draft, progress| {
        tables::csv::write(&trace, &report.problems, &files, draft, progress)
    })?;
    if is_file && args.table.is_none() {
        text::tell("That is the table of calls. --table picks another, and a folder as PATH gets them all.");
    }
    Ok(())
}

fn html(args: &Args) -> Result<()> {
    let viewed = viewing::open(&args.trace, args.against.as_deref(), &args.times())?;
    let (page, omissions) = viewing::BUNDLE.standalone(&viewed)?;
    drafted(&args.output, |draft, _| draft.create(&args.output)?.write_all(page.as_bytes()))?;
    omissions.iter().for_each(|omission| text::tell(omission));
    Ok(())
}
