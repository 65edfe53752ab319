//! The command line of AMD's discontinued profiler. `docs/amd.md` says where it differs.

mod args;
mod lists;
mod outputs;
mod session;
mod words;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
pub use args::Args;
use clscope_amd::pages::{self, Rules};
use clscope_amd::write::{COUNTERS, Counter};
use outputs::Outputs;
pub use words::translate;

use crate::traces::read_text;
use crate::{status, text};

pub fn run(args: Args) -> Result<u8> {
    let asks_for_opencl = args.apitrace || args.perfcounter || args.occupancy;
    ensure!(
        asks_for_opencl || !(args.others.hsatrace || args.others.hsapmc),
        "clscope records OpenCL, not HSA; use -t or -p"
    );
    args.unhonoured().iter().for_each(text::tell_problem);
    let (table, pages) = (&args.table, &args.pages);
    match (&pages.occupancydisplay.as_ref().zip(args.outputfile.as_ref()), &pages.atpfile) {
        _ if args.version => writeln!(io::stdout(), "clscope {}", env!("CARGO_PKG_VERSION"))?,
        _ if table.list || table.listdetailed => list_counters(table.listdetailed, args.outputfile.as_deref())?,
        _ if table.numberofpass => writeln!(io::stdout(), "Number of passes: 1")?,
        (Some((file, page)), _) => {
            ensure!(
                page.canonicalize().ok().is_none_or(|page| file.canonicalize().ok() != Some(page)),
                "-o names the file that -P reads"
            );
            outputs::write_text(page, &pages::occupancy(file, pages.occupancyindex, &read_text)?)?;
        }
        _ if !args.command.is_empty() => return session::run(&args),
        (_, Some(trace)) => {
            let outputs = Outputs::new(args.outputfile.as_deref().or(Some(trace)));
            summarise(trace, &outputs, &lists::rules(pages.apirulesfile.as_deref())?)?;
        }
        _ => bail!("there is no program to run, as in: clscope sprofile -o out.csv ./app"),
    }
    Ok(status::SUCCESS)
}

fn summarise(trace: &Path, outputs: &Outputs, rules: &Rules) -> Result<()> {
    let (pages, problems) = pages::summaries(trace, &read_text, rules)?;
    problems.iter().for_each(text::tell_problem);
    pages.iter().try_for_each(|page| outputs::write_text(&outputs.path(&format!("{}.html", page.name)), &page.html))
}

/// In a file, it serves for `-c`.
fn list_counters(with_meanings: bool, output: Option<&Path>) -> Result<()> {
    let line = |Counter { name, meaning, .. }: &Counter| {
        if with_meanings { format!("{name:<22} {meaning}\n") } else { format!("{name}\n") }
    };
    let list: String = COUNTERS.iter().map(line).collect();
    let Some(output) = output else { return Ok(io::stdout().write_all(list.as_bytes())?) };
    let mut name = output.file_stem().unwrap_or_default().to_owned();
    name.push("_OpenCL_clscope.");
    name.push(output.extension().unwrap_or("txt".as_ref()));
    outputs::write_text(&output.with_file_name(name), &list)
}
