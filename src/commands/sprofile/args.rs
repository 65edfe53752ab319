//! AMD's options, as it spelled them.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clscope_format::problem::Code;
use clscope_model::Problem;

const AFTER_HELP: &str = "\
A link to clscope named sprofile, sprofile-x64, rcprof or CodeXLGpuProfiler does the same.

Examples:
  clscope sprofile -o out.csv ./app --size 4
  clscope sprofile -t -T -o run.atp ./app
  clscope sprofile -T -a old.atp";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, args_override_self = true)]
pub struct Args {
    /// Write every call, with its times, to an .atp
    #[arg(short = 't', long)]
    pub apitrace: bool,
    /// Write a row for each dispatch to a .csv [default, if nothing else is asked for]
    #[arg(short = 'p', long)]
    pub perfcounter: bool,
    /// Write a row for each dispatch on a GPU to an .occupancy
    #[arg(short = 'O', long)]
    pub occupancy: bool,
    /// Write summary pages of the trace, or of the one that -a names
    #[arg(short = 'T', long)]
    pub tracesummary: bool,
    /// Where to write; each file gets its own ending [default: ~/Session1.csv, ~/apitrace.atp]
    #[arg(short, long, value_name = "PATH")]
    pub outputfile: Option<PathBuf>,
    /// A name for the run, kept in the files
    #[arg(short = 'N', long, value_name = "TEXT", allow_hyphen_values = true)]
    pub sessionname: Option<String>,
    /// Print the version
    #[arg(short, long)]
    pub version: bool,
    /// The program, and its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub trace: TraceArgs,
    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub pages: PageArgs,
    #[command(flatten)]
    pub others: OtherArgs,
    /// Left by [`super::translate`].
    #[arg(long, hide = true)]
    pub split_lone_argument: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
pub struct RunArgs {
    /// Run the program in this folder [default: the program's own]
    #[arg(short, long, value_name = "FOLDER")]
    pub workingdirectory: Option<PathBuf>,
    /// Set variables for the program; overrides -E
    #[arg(short, long, value_name = "NAME=VALUE")]
    pub envvar: Vec<String>,
    /// Set variables from a file with a NAME=VALUE on each line
    #[arg(short = 'E', long, value_name = "FILE")]
    pub envvarfile: Option<PathBuf>,
    /// Give the program no other variables
    #[arg(short, long)]
    pub fullenv: bool,
    /// Record nothing until the program resumes profiling
    #[arg(long)]
    pub startdisabled: bool,
    /// Start recording this long after the program starts
    #[arg(short = 'd', long, value_name = "MS", default_value_t = 0, hide_default_value = true)]
    pub startdelay: u64,
    /// Stop recording after this long
    #[arg(short = 'D', long, value_name = "MS", default_value_t = 0, hide_default_value = true)]
    pub profileduration: u64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The trace")]
pub struct TraceArgs {
    /// Leave out the functions in this file, one on each line
    #[arg(short = 'F', long, value_name = "FILE")]
    pub apifilterfile: Option<PathBuf>,
    /// Write at most this many calls
    #[arg(short = 'M', long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    pub maxapicalls: u64,
    /// Give each of a run of equal clGetEventInfo calls its own row
    #[arg(short, long)]
    pub nocollapse: bool,
    /// Show errcode_ret even where the program passed NULL
    #[arg(short, long)]
    pub ret: bool,
    /// Record each call's place in the source
    #[arg(short = 'y', long)]
    pub sym: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The counters")]
pub struct TableArgs {
    /// Write only the counters in this file, one on each line
    #[arg(short, long, value_name = "FILE")]
    pub counterfile: Vec<PathBuf>,
    /// Write only the kernels in this file, one on each line
    #[arg(short = 'K', long, value_name = "FILE")]
    pub kernellistfile: Option<PathBuf>,
    /// Write at most this many dispatches
    #[arg(short = 'x', long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub maxkernels: u32,
    /// Leave out the Time column
    #[arg(short = 'G', long)]
    pub nogputime: bool,
    /// The same, since the program runs only once anyway
    #[arg(short = 'g', long)]
    pub singlepass: bool,
    /// What goes between cells
    #[arg(short = 's', long, value_name = "CHARACTER", default_value = ",", value_parser = parse_separator)]
    pub outputseparator: char,
    /// With cl or all, write each kernel's source beside the output
    #[arg(short, long, value_name = "KIND", value_delimiter = ',', value_parser = ["il", "isa", "cl", "hsail", "all"], ignore_case = true)]
    pub kerneloutput: Vec<String>,
    /// List the counters
    #[arg(short, long, alias = "listactive")]
    pub list: bool,
    /// List them with their meanings
    #[arg(short = 'L', long, alias = "listdetailedactive")]
    pub listdetailed: bool,
    /// Print how many runs the counters need
    #[arg(long)]
    pub numberofpass: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pages")]
pub struct PageArgs {
    /// Summarise this trace, and run nothing
    #[arg(short, long, value_name = "FILE")]
    pub atpfile: Option<PathBuf>,
    /// Switch the summary's rules on and off
    #[arg(short = 'R', long, value_name = "FILE")]
    pub apirulesfile: Option<PathBuf>,
    /// Write a page to -o about a row of this .occupancy file
    #[arg(short = 'P', long, value_name = "FILE", requires = "outputfile")]
    pub occupancydisplay: Option<PathBuf>,
    /// Which row, from 0
    #[arg(long, value_name = "N", requires = "occupancydisplay")]
    pub occupancyindex: Option<usize>,
}

/// Those that change nothing here.
#[derive(clap::Args)]
pub struct OtherArgs {
    #[arg(short = 'm', long, hide = true)]
    timeout: bool,
    #[arg(short, long, hide = true)]
    interval: Option<u64>,
    #[arg(long, hide = true)]
    xinitthreads: bool,
    #[arg(long, hide = true)]
    maxpassperfile: Option<u64>,
    #[arg(short = 'A', long, hide = true, alias = "hsaaqlpackettrace")]
    pub hsatrace: bool,
    #[arg(short = 'C', long, hide = true)]
    pub hsapmc: bool,
    #[arg(long, hide = true)]
    hsanokerneldemangle: bool,
}

fn parse_separator(text: &str) -> Result<char> {
    match *text.as_bytes() {
        [byte] if byte == b'\t' || byte.is_ascii_punctuation() && !b"\"#.-_{}".contains(&byte) => Ok(byte.into()),
        _ => bail!("expected one character that the cells do not hold, such as , ; | or a tab"),
    }
}

pub fn not_honoured(option: &str, effect: &str, fix: &str) -> Problem {
    Problem::warning(Code::OptionNotHonoured, format!("{option} {effect}."), fix)
}

impl Args {
    pub fn writes_counters(&self) -> bool {
        self.perfcounter || !(self.apitrace || self.occupancy || self.tracesummary)
    }

    /// A summary needs a trace.
    pub fn writes_trace(&self) -> bool {
        self.apitrace || self.tracesummary
    }

    /// The options that were given, and cannot do what they did for AMD.
    pub fn unhonoured(&self) -> Vec<Problem> {
        const NOTHING: &str = "Nothing is lost; leave it out.";
        let Self { trace, table, others, .. } = self;
        let runs = !self.command.is_empty();
        let is_hsa = others.hsatrace || others.hsapmc || others.hsanokerneldemangle;
        let wants_code = table.kerneloutput.iter().any(|kind| !kind.eq_ignore_ascii_case("cl"));
        let for_trace = trace.apifilterfile.is_some() || trace.nocollapse || trace.ret || trace.sym;
        let for_counters = !table.counterfile.is_empty() || table.nogputime || table.singlepass;
        let options = [
            (
                others.timeout || others.interval.is_some(),
                "-m or -i",
                "has no effect: every call is stored as it is made",
                NOTHING,
            ),
            (
                others.xinitthreads,
                "--xinitthreads",
                "is not honoured: clscope calls nothing of X11's",
                "Call XInitThreads in the program.",
            ),
            (others.maxpassperfile.is_some(), "--maxpassperfile", "has no effect: all counters take one run", NOTHING),
            (is_hsa, "An option for HSA", "is not honoured: clscope records only OpenCL", "Use -t or -p."),
            (
                wants_code,
                "-k",
                "writes only kernels' source, not their IL, ISA or HSAIL",
                "`clscope lines --asm` shows machine code, after `clscope record --lines`.",
            ),
            (
                table.counterfile.len() > 1,
                "A second -c",
                "does not run the program again, so there are no _pass files",
                "The .csv has the counters of all the lists.",
            ),
            (
                self.run.startdelay > 0,
                "-d",
                "counts from the program's start, not from its first OpenCL call",
                "Add the time that it takes to get there.",
            ),
            (runs && for_trace && !self.writes_trace(), "-F, -n, -r or -y", "has no effect without a trace", "Add -t."),
            (
                runs && for_counters && !self.writes_counters(),
                "-c, -g or -G",
                "has no effect without counters",
                "Add -p.",
            ),
            (
                runs && table.kernellistfile.is_some() && !self.writes_counters() && !self.occupancy,
                "-K",
                "has no effect on a trace",
                "Add -p.",
            ),
            (
                self.pages.apirulesfile.is_some() && !self.tracesummary && runs,
                "-R",
                "has no effect without a summary",
                "Add -T.",
            ),
            (
                self.pages.atpfile.is_some() && runs,
                "-a",
                "is not used, since there is a program to run",
                "Leave out the program to summarise that file.",
            ),
        ];
        options
            .into_iter()
            .filter(|option| option.0)
            .map(|(_, option, effect, fix)| not_honoured(option, effect, fix))
            .collect()
    }
}
