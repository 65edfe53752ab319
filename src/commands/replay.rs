use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clscope_analysis::SCHEMA;
use clscope_format::problem::Code;
use clscope_model::Trace;
use clscope_model::capture::{Capture, Replayable};
use clscope_os::Signals;
use clscope_postprocess::{StoredCapture, run_experiment};
use clscope_record::saved_text;
use clscope_replay::experiment::{Adjustments, Experiment, Tuning};
use clscope_replay::{Edit, Effort, kernel_source};
use serde_json::json;

use super::options::{WhichCapture, parse_assignment, parse_duration, parse_tolerance};
use crate::status;
use crate::text::{self, Page};

const MAX_SOURCE_BYTES: u64 = 64 << 20;

const AFTER_HELP: &str = "\
With any change, the changed kernel is run in turn with the unchanged one, and their times and outputs are compared.

Examples:
  clscope record --capture blur -- ./app
  clscope replay app.clscope --kernel blur --save-source blur.cl
  clscope replay app.clscope --kernel blur --source blur.cl
  clscope replay app.clscope --kernel blur --options=-cl-fast-relaxed-math --tune-local";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A folder that `clscope record --capture` wrote
    trace: PathBuf,
    #[command(flatten)]
    capture: WhichCapture,
    /// List the captures, and run nothing
    #[arg(long)]
    list: bool,
    /// Write the kernel's source to a new file, to be edited, and run nothing
    #[arg(long, value_name = "FILE", conflicts_with = "list")]
    save_source: Option<PathBuf>,
    /// Write what each memory argument holds afterwards into this folder
    #[arg(long, value_name = "FOLDER")]
    save_output: Option<PathBuf>,
    /// Runs before the timed ones
    #[arg(long, value_name = "RUNS", default_value_t = Effort::default().warmup)]
    warmup: u32,
    /// Timed runs [default: 5 to 101, as time allows]
    #[arg(long, value_name = "RUNS", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    repeats: Option<u32>,
    /// Give up after this long [default: 2min, and more for a slow kernel]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", value_parser = parse_duration)]
    replay_timeout: Option<Duration>,
    /// Run a capture that someone else recorded. Its kernel is code, like any program's
    #[arg(long)]
    trust: bool,
    /// Let the output match if no element's relative error is greater, such as 1e-5
    #[arg(long, value_name = "RELATIVE", default_value_t = 0.0, hide_default_value = true, value_parser = parse_tolerance)]
    tolerance: f64,
    /// Exit with 1 if the output differs
    #[arg(long)]
    strict: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Changes")]
struct Changes {
    /// Build this file in place of the kernel's source, with headers as they are on the disk now
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    /// Add these build options
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Option<String>,
    /// Leave out the program's own build options
    #[arg(long)]
    clear_options: bool,
    /// The work-group size: 64, 16x16, or auto
    #[arg(long, value_name = "SIZES", value_parser = Sizes::parse)]
    local: Option<Sizes>,
    /// The global size: 4096, or 640x480
    #[arg(long, value_name = "SIZES", value_parser = Sizes::parse)]
    global: Option<Sizes>,
    /// Another value for a scalar argument, or size in bytes for a __local one; by its name, or its number from 0
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    arguments: Vec<(String, String)>,
    /// Try work-group sizes, and take the fastest that gives the same output
    #[arg(long, conflicts_with = "local")]
    tune_local: bool,
    /// Another device: cpu, gpu, part of its name, or its place in `clscope doctor`'s list, from 0
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,
}

/// Empty for the driver's choice.
#[derive(Clone)]
struct Sizes(Vec<u64>);

impl Sizes {
    fn parse(text: &str) -> Result<Self> {
        let size = |size: &str| size.trim().parse().ok().filter(|&size| size > 0);
        let sizes =
            if text == "auto" { Some(Vec::new()) } else { text.split(['x', 'X', '×', ',']).map(size).collect() };
        sizes.map(Self).context("expected sizes such as 64 or 16x16, or auto")
    }
}

pub fn run(args: Args) -> Result<u8> {
    let trace = crate::traces::open(&args.trace)?;
    if args.list {
        return list(&trace, &args);
    }
    let stored = StoredCapture::find(&trace, &args.capture.filter(), args.trust || args.save_source.is_some())?;
    if let Some(file) = &args.save_source {
        return save_source(stored.replayable, file);
    }
    let (capture, local) = (&stored.replayable.capture, args.changes.local.clone().map(|sizes| sizes.0));
    let dimensions = capture.original.global.len();
    ensure!(
        local.as_ref().is_none_or(|local| local.is_empty() || local.len() == dimensions),
        "--local needs as many sizes as the global size, which is {}",
        text::replay::sizes(Some(&capture.original.global))
    );
    let global = args.changes.global.clone().map(|sizes| sizes.0);
    ensure!(
        global.as_ref().is_none_or(|global| global.len() == dimensions),
        "--global needs as many sizes as the captured global size, which is {}",
        text::replay::sizes(Some(&capture.original.global))
    );
    let (arguments, tolerance) = (args.changes.arguments.clone(), args.tolerance);
    let adjustments = Adjustments { global, arguments, tolerance, ..Adjustments::default() };
    let experiment = Experiment {
        original: stored.replayable.clone(),
        edited: args.changes.edit(&stored.replayable)?,
        local,
        device: args.changes.device,
        tuning: args.changes.tune_local.then(Tuning::default),
        effort: Effort { warmup: args.warmup, repeats: args.repeats },
        output_folder: args.save_output.map(std::path::absolute).transpose()?,
    };
    // Ctrl-C must not end this process before it has removed its worker's files.
    let (signals, was_interrupted) = (Signals::block(), Cell::new(false));
    let is_interrupted = || was_interrupted.replace(was_interrupted.get() || signals.interrupted());
    let outcome = run_experiment(&experiment, &adjustments, &stored, args.replay_timeout, &is_interrupted);
    drop(signals);
    let outcome = match outcome {
        _ if was_interrupted.get() => return Ok(status::INTERRUPTED),
        Err(problem) if problem.is(Code::ReplayCrashed) || problem.is(Code::ReplayHung) => {
            text::tell_problem(&problem);
            return Ok(status::BAD_ANSWER);
        }
        outcome => outcome?,
    };

    if args.json {
        let mut json = describe(capture);
        json.as_object_mut()
            .into_iter()
            .for_each(|keys| keys.extend(json!(outcome).as_object().cloned().unwrap_or_default()));
        text::write_json(&mut io::stdout(), &json)?;
    } else {
        let mut page = Page::for_stdout();
        text::replay::render(&mut page, capture, &outcome);
        page.print()?;
    }
    Ok(if args.strict && outcome.output_matches == Some(false) { status::BAD_ANSWER } else { status::SUCCESS })
}

fn describe(capture: &Capture) -> serde_json::Value {
    json!({
        "schema": SCHEMA,
        "kernel": capture.kernel,
        "display_name": capture.readable_name(),
        "build": capture.build,
        "dispatch": capture.dispatch.number,
        "process": capture.pid,
        "device": capture.device.label,
        "global": capture.original.global,
        "local": capture.original.local,
        "original_ns": capture.original.original_ns,
        "peers": capture.original.peers,
    })
}

fn list(trace: &Trace, args: &Args) -> Result<u8> {
    let (mut captures, filter) = (StoredCapture::list(trace)?, args.capture.filter());
    captures.retain(|capture| filter.admits(capture));
    if args.json {
        let captures: Vec<_> = captures.iter().map(describe).collect();
        text::write_json(&mut io::stdout(), &json!({ "schema": SCHEMA, "captures": captures }))?;
    } else {
        let mut page = Page::for_stdout();
        text::replay::list(&mut page, &captures);
        page.print()?;
    }
    Ok(status::SUCCESS)
}

fn save_source(replayable: Replayable, file: &Path) -> Result<u8> {
    let text = kernel_source(replayable).context("the kernel was not built from source")?;
    let written = std::fs::File::create_new(file).and_then(|mut file| io::Write::write_all(&mut file, text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(status::SUCCESS)
}

impl Changes {
    /// The capture with the changes to its build, if there are any.
    fn edit(&self, original: &Replayable) -> Result<Option<Replayable>> {
        let read = |file: &Path| {
            saved_text::read_string(file, MAX_SOURCE_BYTES).with_context(|| format!("cannot read {}", file.display()))
        };
        let edit = Edit {
            source: self.source.as_deref().map(read).transpose()?.map(Into::into),
            source_folder: self.source.as_ref().and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.into())),
            options: self.options.clone(),
            clears_options: self.clear_options,
        };
        Ok(edit.apply(original)?)
    }
}
