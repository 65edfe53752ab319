use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clscope_analysis::stack_times::{HostTime, StackTimes, Wanted};
use clscope_analysis::{SCHEMA, profile};
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::profile::{Part, Profile};
use serde_json::json;

use super::selection::{Selection, Times};
use crate::status;
use crate::text::{self, Page, ProgressBar};

const AFTER_HELP: &str = "\
Examples:
  clscope hotspots app.clscope --idle --steady
  clscope hotspots app.clscope --folded | flamegraph.pl --countname us > app.svg";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A folder that `clscope record --lines` wrote; for --folded, any trace that has stacks
    trace: PathBuf,
    /// Only what the host did while no device ran a command
    #[arg(long)]
    idle: bool,
    #[command(flatten)]
    times: Times,
    /// Show this many lines, and functions of each part
    #[arg(long, value_name = "N", default_value_t = 8)]
    top: usize,
    /// Print folded stacks, in microseconds, for flame-graph tools. Those under `device` have the device's time
    #[arg(long, conflicts_with = "json")]
    folded: bool,
    /// Print JSON, with every function and stack
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let trace = Selection::of_rank(None).open(&args.trace, &args.times)?;
    let mut profile = profile::of(&trace);
    explain_absence(&mut profile);
    let (is_sampled, is_part) = (!profile.hotspots.is_empty(), args.idle || args.times.are_given());
    let mut times = StackTimes::default();
    if is_sampled || args.folded {
        let bar = ProgressBar::new("reading the trace");
        let wanted = match (args.idle, args.folded) {
            (true, _) => Wanted::IdleHost,
            (false, true) => Wanted::HostAndDevice,
            (false, false) => Wanted::Host,
        };
        times = StackTimes::of(&trace, wanted, &|done| bar.show(done));
    }
    profile.problems.append(&mut times.problems);
    if is_part {
        // Only the host's own samples have times.
        profile.hotspots = times.host.iter().map(HostTime::hotspot).collect();
        profile.problems.extend((is_sampled && !times.is_sampled).then(|| {
            let message = "This trace's samples have no times, so they cannot be limited to a part of the run.";
            Problem::error(Code::LinesNotRecorded, message, "Record again, with --lines.")
        }));
    }
    let has_answer = if is_part { times.is_sampled } else { is_sampled } || args.folded && !times.device.is_empty();

    if args.json {
        let parts = profile::parts(&profile.hotspots, usize::MAX);
        let (parts, lines) = (profile::marked(&parts), times.lines());
        let all = json!({ "schema": SCHEMA, "problems": profile.problems, "parts": parts, "lines": lines, "stacks": times.host });
        text::write_json(&mut io::stdout(), &all)?;
    } else if args.folded || !has_answer {
        profile.hotspots.retain(|hotspot| !times.is_sampled || matches!(hotspot.part, Part::Kernels | Part::Unsampled));
        let mut out = BufWriter::new(io::stdout());
        text::stacks::folded(&mut out, &profile.hotspots, &times)?;
        out.flush()?;
        if has_answer && !is_sampled {
            text::tell("only the devices' time is shown; record with --lines for the host's too");
        } else {
            profile.problems.iter().for_each(text::tell_problem);
        }
    } else {
        print(&args, &profile, &times, trace.limit.as_ref().map(|limit| limit.name()))?;
    }
    Ok(if has_answer { status::SUCCESS } else { status::BAD_ANSWER })
}

fn explain_absence(profile: &mut Profile) {
    let was_counted = profile.problems.extract_if(.., |problem| problem.is(Code::LinesCounted)).count() > 0;
    if profile.hotspots.is_empty() && (was_counted || cfg!(windows) && profile.problems.is_empty()) {
        let message = "The host was not sampled: clscope samples only on Linux.";
        profile.problems.push(Problem::error(Code::LinesNotRecorded, message, "Record there, with plain --lines."));
    } else if profile.hotspots.is_empty() && profile.problems.is_empty() {
        profile.problems.push(Problem::error(
            Code::LinesNotRecorded,
            "The host was not sampled: of the methods of --lines, only cpu-samples does that.",
            "Record with plain --lines, which samples the host whatever the device.",
        ));
    }
}

fn print(args: &Args, profile: &Profile, times: &StackTimes, limit: Option<String>) -> io::Result<()> {
    let (mut page, parts) = (Page::for_stdout(), profile::parts(&profile.hotspots, args.top));
    let conditions = limit.map(|name| format!("in {name}")).into_iter();
    let conditions = Vec::from_iter(conditions.chain(args.idle.then(|| "while no device ran a command".to_owned())));
    if !conditions.is_empty() {
        let what = if parts.is_empty() { "No sample fell in the host's code" } else { "Only the host's own CPU time" };
        page.line(&format!("{what}, {}.", conditions.join(", ")));
    }
    if !parts.is_empty() {
        text::hotspots::cpu_time(&mut page, &parts);
    }
    if !times.host.is_empty() {
        text::stacks::lines(&mut page, times, args.top);
        text::stacks::call_tree(&mut page, times);
    }
    text::hotspots::top_functions(&mut page, &parts);
    profile.problems.iter().for_each(|problem| _ = page.gap().problem(problem));
    page.print()
}
