use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::builder::NonEmptyStringValueParser;
use clscope_analysis::Report;
use clscope_format::capture::Wanted;
use clscope_format::problem::Code;
use clscope_model::{Problem, Severity};
use clscope_os::Signals;
use clscope_postprocess::{LineChoice, LineMethod, OwnCode, ReplayLimits, Request};
use clscope_record::{Outcome, Scope};

use super::live_view::LiveView;
use super::options::{Functions, Surroundings, parse_duration, parse_percent};
use crate::text::{self, Page};
use crate::{recording, status};

const AFTER_HELP: &str = "\
The exit status is the program's, or 128 + N if signal N killed it. 125 means that clscope itself failed, 126 that the \
program cannot be run, and 127 that it was not found.

Examples:
  clscope record -- ./app --size 4
  clscope record --lines -- ./app
  clscope record --overhead 10 -- python simulate.py
  clscope record --capture blur -- ./app
  mpirun -n 8 clscope record -o job.clscope -- ./app
  clscope record -o run.clscope --cwd build --env THREADS=4 -- ./app
  clscope record --delay 10 --duration 2 --exclude 'clGet*Info' -- python train.py";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Where to write the trace; replaces an earlier trace, and nothing else [default: PROGRAM.clscope, numbered if taken]
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
    /// Share the trace with every `clscope record` that is given this id [default: the MPI or Slurm job's]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    run_id: Option<String>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
    /// Exit with 125 rather than 0 if nothing was recorded
    #[arg(long)]
    strict: bool,
    /// Open the viewer on the run as it goes, and compare it with the trace that it replaces. Ctrl-C then ends the viewer
    #[arg(long)]
    view: bool,
    /// The program, and its arguments
    #[arg(required_unless_present = "vs_project", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    captures: CaptureArgs,
    #[command(flatten)]
    surroundings: Surroundings,
    /// Take the program, its arguments, folder and variables from a Visual Studio project (.vcxproj or .vcxproj.user)
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    vs_project: Option<PathBuf>,
    /// That project's configuration, such as Release or "Release|x64" [default: the only one with debugger settings]
    #[arg(long, value_name = "NAME", requires = "vs_project", conflicts_with = "command")]
    vs_config: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to record")]
struct ScopeArgs {
    #[command(flatten)]
    measure: MeasureArgs,
    /// Samples a second on each core, where perf events are allowed [default: 1000]
    #[arg(long, value_name = "HZ", requires = "lines", value_parser = clap::value_parser!(u32).range(10..=50_000))]
    sample_rate: Option<u32>,
    /// Measure kernels' counters and registers, and what bounds them, for `clscope report`
    #[arg(long)]
    counters: bool,
    /// Answer calls to AMD's marker library [default: if PROGRAM itself makes them]
    #[arg(long)]
    amd_markers: bool,
    /// Start recording this long after the program starts: 2.5 (seconds), 250ms, 3min
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    delay: Option<Duration>,
    /// Pause after recording for this long; the program goes on
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Start paused, until `clscope resume TRACE` is run or the program calls clscope_resume()
    #[arg(long, conflicts_with = "delay")]
    paused: bool,
    /// Leave out calls to these functions; * stands for anything. Their commands are still timed
    #[arg(long, value_name = "FUNCTIONS", value_delimiter = ',', value_parser = Functions::parse)]
    exclude: Vec<Functions>,
    /// Record every call, but time only one launch in N of each kernel, which costs less. Totals are then estimates
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), conflicts_with_all = ["lines", "counters", "capture"])]
    time_every: Option<u32>,
    /// Slow the program's loop by at most this much, by timing commands only in bursts. Totals are then estimates
    #[arg(long, value_name = "PERCENT", value_parser = parse_budget, allow_negative_numbers = true, conflicts_with_all = ["lines", "counters", "capture", "time_every"])]
    overhead: Option<f64>,
}

// A notebook's cell takes these too.
#[derive(clap::Args)]
pub(super) struct MeasureArgs {
    /// Measure the cost of each line of the kernels, and the host's hotspots, for `clscope lines`
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    lines: Option<Method>,
    /// With --lines, make no experiments. It ends sooner, and on a CPU copies none of the program's data
    #[arg(long, requires = "lines")]
    no_savings: bool,
    /// Find uploads of the same bytes again. The trace keeps hashes of them, and no data
    #[arg(long)]
    hash_transfers: bool,
    /// Take every call's stack, which is slow [default: those of builds, and of a sample of other calls]
    #[arg(long)]
    call_sites: bool,
    /// Take no stacks, so that nothing has a line in the host code
    #[arg(long, conflicts_with_all = ["call_sites", "own_code", "library_code"])]
    no_stacks: bool,
    /// Count code as yours, though it is installed, if its file, library or function contains this; * stands for anything
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    own_code: Vec<String>,
    /// Look past such code to its caller, as for a helper that makes all your calls
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    library_code: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Captures and replays")]
pub(super) struct CaptureArgs {
    /// Keep a few dispatches of this kernel, with their data, for `clscope replay`. * stands for anything; NAME:3,7-9 picks by number
    #[arg(long, value_name = "KERNEL", value_parser = parse_wanted)]
    capture: Vec<Wanted>,
    /// The most that captures may take up on disk: 500MB, 20GB
    #[arg(long, value_name = "SIZE", default_value = "4GB")]
    capture_budget: ByteSize,
    /// How many kernels --lines and --counters replay, those with most time first
    #[arg(long, value_name = "COUNT", default_value_t = 32)]
    replay_kernels: usize,
    /// Give up on a kernel's replay after this long [default: 2min, and more for a slow kernel]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    replay_timeout: Option<Duration>,
    /// NVIDIA's CUPTI library, or a folder that holds it [default: from a CUDA toolkit or a Python environment]
    #[arg(long, value_name = "PATH")]
    cupti: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// The best that each device allows
    Auto,
    /// Sample the live program, on CPU runtimes
    CpuSamples,
    /// Sample a replay, on NVIDIA's GPUs
    GpuSamples,
    /// Count on a rewritten replay, and estimate cycles, on any device
    Counts,
}

impl From<Method> for LineChoice {
    fn from(method: Method) -> Self {
        match method {
            Method::Auto => Self::Auto,
            Method::CpuSamples => Self::Only(LineMethod::CpuSamples),
            Method::GpuSamples => Self::Only(LineMethod::GpuSamples),
            Method::Counts => Self::Only(LineMethod::Counts),
        }
    }
}

fn parse_budget(text: &str) -> anyhow::Result<f64> {
    parse_percent(text).ok().filter(|&share| share >= 0.001).context("expected a percentage from 0.1 up, such as 10")
}

fn parse_wanted(text: &str) -> anyhow::Result<Wanted> {
    const MOST_NUMBERS: usize = 10_000;
    // A C++ name has colons in pairs, and commas or spaces once it has a bracket.
    let numbered = text.rsplit_once(':').filter(|(pattern, _)| !pattern.ends_with(':'));
    let (pattern, ranges) = numbered.map_or((text, None), |(pattern, ranges)| (pattern, Some(ranges)));
    let is_list =
        |pattern: &str| pattern.contains(|c: char| c == ',' || c.is_whitespace()) && !pattern.contains(['<', '>', '(']);
    let is_name = |pattern: &str| !pattern.is_empty() && !is_list(pattern);
    ensure!(is_name(pattern.trim()), "expected one kernel's name; for several, give --capture again");
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
            .filter(|range: &RangeInclusive<u64>| !range.is_empty() && *range.start() > 0)
    };
    let ranges: Option<Vec<_>> = ranges.into_iter().flat_map(|ranges| ranges.split(',')).map(range).collect();
    let ranges = ranges.context("expected dispatches' numbers, from 1, such as NAME:3 or NAME:1,10-12")?;
    let numbers: Vec<_> = ranges.into_iter().flatten().take(MOST_NUMBERS + 1).collect();
    ensure!(numbers.len() <= MOST_NUMBERS, "that is more than {MOST_NUMBERS} dispatches");
    Ok(Wanted { pattern: pattern.trim().to_owned(), numbers })
}

impl MeasureArgs {
    pub(super) fn request(self, captures: CaptureArgs) -> anyhow::Result<Request> {
        let CaptureArgs { capture, capture_budget, replay_kernels, replay_timeout, cupti } = captures;
        Ok(Request {
            call_sites: self.call_sites,
            samples_stacks: !self.no_stacks,
            hashes_uploads: self.hash_transfers,
            own_code: OwnCode { own: self.own_code, libraries: self.library_code },
            lines: self.lines.map(LineChoice::from),
            savings: !self.no_savings,
            wanted: capture,
            capture_budget: capture_budget.as_u64(),
            replays: ReplayLimits { kernels: replay_kernels, time: replay_timeout, gpus_only: false },
            cupti: cupti.map(std::path::absolute).transpose()?,
            ..Request::default()
        })
    }
}

/// The problems that go before a recording's summary.
pub(super) fn problems_to_show(report: &Report, is_quiet: bool) -> Vec<&Problem> {
    let is_shown =
        |problem: &&Problem| if is_quiet { problem.severity != Severity::Note } else { !problem.is_report_only() };
    let mut problems = Vec::from_iter(report.problems.iter().filter(is_shown));
    // A distorted run changes how all else is to be read.
    problems.sort_by_key(|problem| (problem.severity, !problem.is(Code::Overhead)));
    problems
}

pub fn run(args: Args) -> anyhow::Result<i32> {
    let ScopeArgs {
        measure,
        sample_rate,
        counters,
        amd_markers,
        delay,
        duration,
        paused,
        exclude,
        time_every,
        overhead,
    } = args.scope;
    let mut plan = match &args.vs_project {
        Some(project) => args.surroundings.plan_project(project, args.vs_config.as_deref(), args.output)?,
        None => args.surroundings.plan(args.command, args.output)?,
    };
    plan.run_id = args.run_id;
    plan.scope = Scope {
        paused,
        delay,
        duration,
        excluded: Functions::union(exclude),
        time_every,
        overhead_budget: overhead,
        amd_markers,
        measure: Request { sample_rate, counters, ..measure.request(args.captures)? },
    };

    let signals = Signals::block();
    let view = args.view.then(|| LiveView::start(plan.output.as_deref())).transpose()?;
    let show = |launcher: &Path| view.iter().for_each(|view| view.show(launcher));
    let (trace, status, report) = match recording::record_and_tell(&plan, &signals, &show)? {
        Outcome::Ran { trace, status, report } => (trace, status, report),
        Outcome::NotStarted { problem, status } => {
            text::tell_problem(&problem);
            return Ok(status.into());
        }
    };
    let mut page = Page::for_stderr();
    // One rank speaks for the job.
    let is_quiet = args.quiet || report.cluster.iter().flat_map(|cluster| &cluster.ranks).any(|own| own.rank > 0);
    problems_to_show(&report, is_quiet).into_iter().for_each(|problem| _ = page.problem(problem));
    if !is_quiet {
        text::summary::render(&mut page, &report, &trace);
    }
    text::tell_page(&page);
    view.into_iter().for_each(|view| view.serve_until_interrupted(&signals));
    let is_empty = report.totals.calls == 0 && report.totals.commands == 0;
    Ok(if args.strict && is_empty && status == 0 { status::RECORD_FAILED.into() } else { status })
}
