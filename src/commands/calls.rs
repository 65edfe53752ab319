use std::cell::OnceCell;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use clscope_analysis::calls::{self, CallRecord, Filter};
use clscope_format::problem::Code;
use clscope_index::Index;
use clscope_model::Severity;

use super::options::{Functions, parse_duration};
use super::selection::{Selection, Times};
use crate::status;
use crate::text::{self, ProgressBar, safe, style, units};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope calls app.clscope --name 'clEnqueue*' --min-duration 1ms --limit 20")]
pub struct Args {
    /// A folder that `clscope record` wrote, or a file of AMD's profiler
    trace: PathBuf,
    /// Print a JSON object on each line
    #[arg(long)]
    json: bool,
    /// Only these functions; * stands for anything
    #[arg(long, value_name = "FUNCTIONS", value_delimiter = ',', value_parser = Functions::parse)]
    name: Vec<Functions>,
    /// Only calls that take this kernel; * stands for anything
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Only calls that failed, or never returned
    #[arg(long)]
    failed: bool,
    /// Only this process
    #[arg(long, value_name = "PID")]
    process: Option<u64>,
    /// Only this thread
    #[arg(long, value_name = "TID")]
    thread: Option<u64>,
    /// Only calls that began this long into the run, or later
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    from: Option<Duration>,
    /// Only calls that began before this
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    to: Option<Duration>,
    /// Only calls that took at least this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    min_duration: Option<Duration>,
    #[command(flatten)]
    selection: Selection,
    /// Stop after this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let trace = args.selection.open(&args.trace, &Times::default())?;
    let ns =
        |time: Option<Duration>, default| time.map_or(default, |time| time.as_nanos().try_into().unwrap_or(u64::MAX));
    let filter = Filter {
        functions: Functions::union(args.name),
        kernel: args.kernel,
        process: args.process,
        thread: args.thread,
        failed: args.failed,
        began_ns: Some(ns(args.from, 0)..ns(args.to, u64::MAX)),
        min_duration_ns: ns(args.min_duration, 0),
    };

    let is_coloured = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let (mut out, mut listed, mut written) = (BufWriter::new(io::stdout().lock()), 0, Ok(()));
    let each = |call| {
        written = match args.json {
            true => text::write_json_line(&mut out, &call),
            false => write_text(&mut out, &call, listed == 0, is_coloured),
        };
        listed += 1;
        if written.is_ok() && Some(listed) != args.limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let (index, walked) =
        (args.from.filter(|_| trace.limit.is_none()).and_then(|_| Index::cached(&trace)), OnceCell::new());
    let run = match index.as_ref().map(|index| index.lookup(&trace)) {
        Some((lookup, run)) => {
            calls::list_from_tables(lookup, run, &filter, each);
            run
        }
        None => walked.get_or_init(|| {
            // On a terminal, the calls themselves show the progress.
            let (bar, shows_bar) = (ProgressBar::new("reading the trace"), !io::stdout().is_terminal());
            calls::list(&trace, &filter, &|done| _ = shows_bar.then(|| bar.show(done)), each)
        }),
    };
    written.and_then(|()| out.flush())?;

    let stored = trace.launchers.iter().flat_map(|launcher| &launcher.manifest.problems);
    stored
        .chain(&run.problems)
        .filter(|problem| problem.severity != Severity::Note || problem.is(Code::Imported))
        .for_each(text::tell_problem);
    if listed == 0 && run.processes.iter().any(|process| process.calls > 0) {
        text::tell("no recorded call matches");
    }
    Ok(status::SUCCESS)
}

fn write_text(out: &mut impl Write, call: &CallRecord, is_first: bool, is_coloured: bool) -> io::Result<()> {
    if is_first {
        writeln!(out, "{:>12} {:>8} {:>15}  call", "start (s)", "took", "process/thread")?;
    }
    let style = if is_coloured && call.result != Some(0) { style::ERROR } else { style::PLAIN };
    let took = units::time(call.end_ns.map(|end| end.saturating_sub(call.start_ns)));
    let mut line = call.to_string();
    if let Some(command) = &call.command {
        line += &match command.times.start_ns.zip(command.duration_ns()) {
            Some((start, ns)) => format!(" -> ran at {:.6} for {}", start as f64 / 1e9, units::time(ns)),
            None => format!(" -> {} {}", command.status, command.error.as_deref().unwrap_or_default()),
        };
    }
    let (start, thread) = (call.start_ns as f64 / 1e9, format!("{}/{}", call.process, call.thread));
    writeln!(out, "{start:12.6} {took:>8} {thread:>15}  {style}{}{style:#}", safe(line.trim_end()))
}
