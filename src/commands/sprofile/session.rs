//! Records the program once, and writes each file that was asked for.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clscope_amd::write::{
    Atp, AtpOptions, COUNTERS, CounterFile, CounterOptions, Dispatches, OccupancyFile, Session, Wanted,
};
use clscope_analysis::Report;
use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::counters::Metric;
use clscope_model::{Problem, Severity, Trace, count_of};
use clscope_os::{self as os, Environment, Signals};
use clscope_postprocess::{ReplayLimits, Request};
use clscope_record::{Outcome, Plan, Scope};

use super::args::{Args, RunArgs, not_honoured};
use super::outputs::{self, Outputs};
use super::{lists, summarise, words};
use crate::text::ProgressBar;
use crate::{recording, status, text};

/// As for `record`.
const KERNELS_REPLAYED: usize = 32;
const CAPTURE_BYTES: u64 = 4_000_000_000;

pub fn run(args: &Args) -> Result<u8> {
    let outputs = Outputs::new(args.outputfile.as_deref());
    let (counters, rules) = (lists::names(&args.table.counterfile)?, lists::rules(args.pages.apirulesfile.as_deref())?);
    let wanted = Wanted { kernels: lists::names(&args.table.kernellistfile)?, most: args.table.maxkernels as usize };
    let folder = tempfile::TempDir::with_prefix("clscope-")
        .with_context(|| format!("cannot record in the temporary folder ({TEMPORARY})"))?;
    let plan = plan(args, &counters, folder.path())?;
    let endings = [("atp", args.writes_trace()), ("csv", args.writes_counters()), ("occupancy", args.occupancy)];
    let mut missing: Vec<_> =
        endings.into_iter().filter_map(|(ending, is_wanted)| is_wanted.then_some(ending)).collect();
    missing.iter().try_for_each(|ending| outputs.check(ending))?;

    let (asked, signals) = (missing.len(), Signals::block());
    match recording::record(&plan, &signals)? {
        Outcome::NotStarted { problem, .. } => tell_in_amds_terms(&problem),
        Outcome::Ran { trace, report, .. } => {
            let files = Files { args, outputs: &outputs, trace: &Trace::open(&trace)?, report: &report };
            files.tell_problems();
            let written = [files.trace()?, files.tables(counters, &wanted)?].concat();
            missing.retain(|ending| !written.contains(ending));
            if args.tracesummary && written.contains(&"atp") {
                summarise(&outputs.path("atp"), &outputs, &rules)?;
            }
            files.sources()?;
        }
    }
    missing.iter().for_each(|ending| outputs::tell_failure(&outputs.path(ending)));
    Ok(if missing.len() == asked { status::BAD_ANSWER } else { status::SUCCESS })
}

fn plan(args: &Args, counters: &BTreeSet<String>, folder: &Path) -> Result<Plan> {
    let RunArgs { workingdirectory, envvar, envvarfile, fullenv, startdisabled, startdelay, profileduration } =
        &args.run;
    let mut plan = Plan::new(args.command.clone(), Some(folder.join("trace")));
    // One that is not here is looked for on PATH, and runs here.
    let program =
        Some(Path::new(&args.command[0])).filter(|program| program.is_file()).map(std::path::absolute).transpose()?;
    plan.folder = workingdirectory.clone().or_else(|| program.as_ref().map(|program| program.with_file_name("")));
    program.into_iter().for_each(|program| plan.command[0] = program.into());
    if let [_, lone] = &args.command[..]
        && let Some(lone) = lone.to_str().filter(|lone| args.split_lone_argument && lone.contains(' '))
        && !plan.working_directory().join(lone).exists()
    {
        plan.command.splice(1.., words::split(lone));
    }

    if *fullenv {
        plan.environment = Environment::default();
    } else if plan.environment.get("PWD").is_some() {
        plan.environment.set("PWD", plan.working_directory());
    }
    plan.environment.extend(lists::variables(envvarfile.as_deref(), envvar)?);

    let time = |&ms: &u64| (ms > 0).then(|| Duration::from_millis(ms));
    let has_counters = counters.is_empty() || COUNTERS.iter().any(|counter| counters.contains(counter.name));
    plan.scope = Scope {
        paused: *startdisabled,
        // Only those functions can resume it, and it may be a library or a child that calls them.
        amd_markers: *startdisabled,
        delay: time(startdelay),
        duration: time(profileduration),
        excluded: lists::functions(args.trace.apifilterfile.as_deref().filter(|_| args.writes_trace()))?,
        measure: Request {
            call_sites: args.trace.sym && args.writes_trace(),
            counters: args.occupancy || args.writes_counters() && has_counters,
            capture_budget: CAPTURE_BYTES,
            replays: ReplayLimits { kernels: KERNELS_REPLAYED, time: None, gpus_only: true },
            ..Request::default()
        },
        ..Scope::default()
    };
    Ok(plan)
}

struct Files<'a> {
    args: &'a Args,
    outputs: &'a Outputs,
    trace: &'a Trace,
    report: &'a Report,
}

/// The fixes name `record`'s options.
fn tell_in_amds_terms(problem: &Problem) {
    const OPTIONS: [(&str, &str); 5] =
        [("--cwd", "-w"), ("--env", "-e"), ("--delay", "-d"), ("--duration", "-D"), ("--exclude", "-F")];
    let fix = OPTIONS.into_iter().fold(problem.fix.clone(), |fix, (ours, amds)| fix.replace(ours, amds));
    text::tell_problem(&Problem { fix, ..problem.clone() });
}

fn tell_nothing_to_write(message: &str, fix: &str, evidence: impl IntoIterator<Item = String>) {
    text::tell_problem(&Problem::warning(Code::NothingToWrite, message, fix).with_evidence(evidence));
}

impl Files<'_> {
    fn session(&self) -> Session {
        Session { name: self.args.sessionname.clone().unwrap_or_default(), system: os::system_name() }
    }

    fn tell_problems(&self) {
        let Report { problems, totals, run, .. } = self.report;
        let matters = |problem: &&Problem| {
            problem.severity != Severity::Note || totals.dispatches == 0 || problem.is(Code::NoCounters)
        };
        problems.iter().filter(matters).for_each(tell_in_amds_terms);
        if run.failed() {
            text::tell(&format!("The program {}.", run.ending()));
        }
    }

    /// Returns the endings of what it wrote.
    fn trace(&self) -> Result<Vec<&'static str>> {
        if !self.args.writes_trace() {
            return Ok(Vec::new());
        }
        let options = AtpOptions {
            session: self.session(),
            collapses: !self.args.trace.nocollapse,
            shows_all_errors: self.args.trace.ret,
            drops_hidden: true,
            most_rows: Some(self.args.trace.maxapicalls),
        };
        let atp = {
            let bar = ProgressBar::new("clscope: writing the trace");
            Atp::of(self.trace, &options, &|done| bar.show(done))?
        };
        if atp.rows() == 0 {
            tell_nothing_to_write(
                "No OpenCL call was recorded, so there is no trace.",
                "`clscope doctor -- PROGRAM` looks further.",
                [],
            );
            return Ok(Vec::new());
        }
        tell_left_out(atp.left_out(), "call", "-M");
        outputs::write(&self.outputs.path("atp"), |file| atp.write(file))?;
        if atp.has_markers() {
            outputs::write(&self.outputs.path("clperfmarker"), |file| atp.write_markers(file))?;
        }
        Ok(vec!["atp"])
    }

    /// Likewise.
    fn tables(&self, counters: BTreeSet<String>, wanted: &Wanted) -> Result<Vec<&'static str>> {
        let (table, mut written) = (&self.args.table, Vec::new());
        if !self.args.writes_counters() && !self.args.occupancy {
            return Ok(written);
        }
        let (dispatches, kernels) = (Dispatches::of(self.trace, self.report, wanted), &self.report.kernels);
        let launched: BTreeSet<_> = kernels.iter().map(|row| &*row.name).collect();
        let absent = wanted.kernels.iter().map(String::as_str).filter(|name| !launched.contains(name));
        lists::tell_unused("-K", "names kernels that were never launched", "Check their spelling.", absent);
        if dispatches.is_empty() {
            let message = if kernels.is_empty() {
                "No dispatch was recorded"
            } else {
                "No kernel in the list of -K was launched"
            };
            let evidence = launched.iter().take(8).map(|name| format!("launched: {name}"));
            tell_nothing_to_write(
                &format!("{message}, so there is no table."),
                "-t shows the calls that the program made.",
                evidence,
            );
            return Ok(written);
        }
        tell_left_out(dispatches.left_out, "dispatch", "-x");

        if self.args.writes_counters() {
            let has_time = !table.nogputime && !table.singlepass;
            let options =
                CounterOptions { session: self.session(), separator: table.outputseparator, has_time, counters };
            let file = CounterFile::of(&dispatches, &options);
            self.tell_missing_counters(&file, &options.counters);
            outputs::write(&self.outputs.path("csv"), |out| file.write(out))?;
            written.push("csv");
        }
        if self.args.occupancy {
            let file = OccupancyFile::of(&dispatches, table.outputseparator);
            let reasons = file.reasons();
            if !reasons.is_empty() {
                let message = if file.is_empty() {
                    "No dispatch ran on a GPU, so there is no occupancy."
                } else {
                    "The occupancy of some dispatches is unknown."
                };
                tell_nothing_to_write(
                    message,
                    "`clscope doctor` shows what each device allows.",
                    reasons.into_iter().map(str::to_owned),
                );
            }
            if !file.is_empty() {
                outputs::write(&self.outputs.path("occupancy"), |out| file.write(out))?;
                written.push("occupancy");
            }
        }
        Ok(written)
    }

    fn tell_missing_counters(&self, file: &CounterFile<'_>, wanted: &BTreeSet<String>) {
        let missing = wanted.iter().map(String::as_str).filter(|name| !file.has_column(name));
        lists::tell_unused(
            "-c",
            "names counters that clscope cannot give here with AMD's meaning",
            "-L lists those that it has.",
            missing,
        );
        let reasons = self.report.kernels.iter().flat_map(|row| &row.measured.counter_reasons);
        let reasons: BTreeSet<_> = reasons
            .filter(|(name, _)| !Metric::with_key(name).is_some_and(Metric::is_counted))
            .map(|(_, reason)| reason.clone())
            .collect();
        if wanted.is_empty() {
            let message =
                "The .csv has only the counters that could be measured, under AMD's names where they mean the same.";
            text::tell_problem(
                &Problem::note(Code::NoCounters, message, "-L lists them.").with_evidence(reasons.into_iter().take(4)),
            );
        }
    }

    fn sources(&self) -> Result<()> {
        if !self.args.table.kerneloutput.iter().any(|kind| ["cl", "all"].contains(&&*kind.to_lowercase())) {
            return Ok(());
        }
        let (run, mut written) = (self.trace.scan(&mut (), &|_| ()), BTreeSet::new());
        for kernel in &run.kernels {
            let name = kernel.name.replace(|c: char| !c.is_alphanumeric(), "_");
            let Some((build, source)) = kernel
                .build
                .and_then(|build| Some((&run.builds[build], run.builds[run.producer_of(build)].source.as_ref()?)))
            else {
                text::tell_problem(&not_honoured(
                    "-k",
                    &format!("has no source to write for {name}"),
                    "Build it from source, in one step.",
                ));
                continue;
            };
            let name = if written.insert(name.clone()) { name } else { format!("{name}.{}", build.id) };
            outputs::write_text(&self.outputs.path("csv").with_file_name(format!("sp_tmp.{name}.cl")), source)?;
        }
        Ok(())
    }
}

fn tell_left_out(count: u64, noun: &str, option: &str) {
    if count > 0 {
        let message = format!("The limit of {option} leaves out the last {}.", count_of(count, noun));
        text::tell_problem(&Problem::warning(
            Code::PartialRecording,
            message,
            format!("Raise {option}, or use `clscope record`, which has no limit."),
        ));
    }
}
