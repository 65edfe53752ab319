use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clscope_doctor::{Checkup, bundle};
use clscope_os::Signals;
use clscope_record::probe::Prober;

use super::options::{Surroundings, parse_duration};
use crate::text::{self, Page};
use crate::{recording, status};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 if any check fails.")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also hold counts, savings, machine code and occupancy against known answers, which takes a minute or so
    #[arg(long)]
    known_answers: bool,
    /// Also write an archive (.tar.gz) to attach to a bug report
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Put the program's whole trace in the bundle, kernel source and all
    #[arg(long, requires_all = ["bundle", "command"])]
    include_source: bool,
    /// Put every environment variable in the bundle, not only OpenCL's
    #[arg(long, requires = "bundle")]
    include_environment: bool,
    /// Take a driver that has not answered in this time to have hung [default: 30]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// A program to run and check too. Its output goes to stderr
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    #[command(flatten)]
    surroundings: Surroundings,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let destination = args.bundle.as_deref().map(bundle::Destination::claim).transpose()?;
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let trace = scratch.path().join("program.clscope");
    let mut plan = args.surroundings.plan(args.command, Some(trace.clone()))?;
    plan.stdout_to_stderr = true;

    let mut prober = Prober::new(plan.environment.clone(), plan.folder.clone().filter(|folder| folder.is_dir()));
    prober.0.time_limit = args.timeout.unwrap_or(prober.0.time_limit);
    let mut checkup = Checkup::of_machine(&prober, scratch.path());
    if args.known_answers {
        checkup.add_known_answers(&prober, scratch.path());
    }
    let outcome = (!plan.command.is_empty()).then(|| recording::record(&plan, &Signals::block())).transpose()?;
    let report = outcome.and_then(|outcome| checkup.add_program(&plan.command, outcome));

    let mut page = Page::for_stdout();
    text::doctor::render(&mut page, &checkup);
    if let Some(destination) = destination {
        let environment = args.include_environment.then_some(&plan.environment);
        let contents = bundle::Contents {
            checkup: &checkup,
            report: report.as_deref(),
            trace: &trace,
            with_source: args.include_source,
            environment,
        };
        let listing = destination.write(&contents)?;
        text::doctor::render_bundle(&mut page, &listing);
        checkup.bundle = Some(listing);
    }
    if args.json { text::write_json(&mut io::stdout(), &checkup) } else { page.print() }?;
    Ok(if checkup.passed() { status::SUCCESS } else { status::BAD_ANSWER })
}
