use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clscope_analysis::{SCHEMA, profile};
use clscope_format::problem::Code;
use clscope_model::Problem;
use serde_json::json;

use crate::status;
use crate::text::{self, Page, safe};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope hotspots app.clscope --folded | flamegraph.pl --countname us > app.svg")]
pub struct Args {
    /// A folder that `clscope record --lines` wrote
    trace: PathBuf,
    /// Show this many functions of each part
    #[arg(long, value_name = "N", default_value_t = 8)]
    top: usize,
    /// Print folded stacks, in microseconds, for flame-graph tools
    #[arg(long, conflicts_with = "json")]
    folded: bool,
    /// Print JSON, with every function
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let mut profile = profile::of(&crate::traces::open(&args.trace)?);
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
    if args.json {
        let parts = profile::parts(&profile.hotspots, usize::MAX);
        text::write_json(
            &mut io::stdout(),
            &json!({ "schema": SCHEMA, "problems": profile.problems, "parts": profile::marked(&parts) }),
        )?;
    } else if args.folded || profile.hotspots.is_empty() {
        let mut out = BufWriter::new(io::stdout());
        for hotspot in &profile.hotspots {
            let frames: String =
                hotspot.stack.iter().map(|frame| format!(";{}", safe(frame).replace(';', ","))).collect();
            writeln!(out, "{}{frames} {}", hotspot.part.name(), hotspot.cpu_ns / 1000)?;
        }
        out.flush()?;
        profile.problems.iter().for_each(text::tell_problem);
    } else {
        let (mut page, parts) = (Page::for_stdout(), profile::parts(&profile.hotspots, args.top));
        text::hotspots::cpu_time(&mut page, &parts);
        text::hotspots::top_functions(&mut page, &parts);
        profile.problems.iter().for_each(|problem| _ = page.gap().problem(problem));
        page.print()?;
    }
    Ok(if profile.hotspots.is_empty() { status::BAD_ANSWER } else { status::SUCCESS })
}
