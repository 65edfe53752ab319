use std::io;
use std::path::PathBuf;

use anyhow::ensure;
use clscope_model::{Build, Origin, Run};
use serde_json::{Map, Value, json};

use crate::status;
use crate::text::{self, Page, ProgressBar, style};

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `clscope record` wrote, or a file of AMD's profiler
    trace: PathBuf,
    /// Only the builds whose id starts with this, or that have a kernel of this name
    #[arg(value_name = "BUILD_OR_KERNEL")]
    wanted: Option<String>,
    /// Print JSON, which has each source exactly
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let run = {
        let bar = ProgressBar::new("reading the trace");
        crate::traces::open(&args.trace)?.scan(&mut (), &|done| bar.show(done))
    };
    let mut builds: Vec<_> = run.builds.iter().map(|build| (build, Vec::new())).collect();
    for kernel in &run.kernels {
        kernel.build.into_iter().for_each(|build| builds[build].1.push(&*kernel.name));
    }
    if let Some(wanted) = &args.wanted {
        let is_wanted =
            |(build, kernels): &(&Build, Vec<&str>)| build.id.starts_with(wanted) || kernels.contains(&&**wanted);
        // A binary's source is in the builds that produced it.
        let binaries = (0..builds.len()).filter(|&build| run.producer_of(build) != build && is_wanted(&builds[build]));
        let sources = Vec::from_iter(binaries.flat_map(|build| run.compiled_parts(build)).map(|part| &part.id));
        builds.retain(|build| is_wanted(build) || sources.contains(&&build.0.id));
        ensure!(!builds.is_empty(), "the trace has no build or kernel {wanted:?}; `clscope report` lists them");
    }

    if args.json {
        let builds: Vec<_> = builds.iter().map(|(build, kernels)| as_json(build, kernels, &run)).collect();
        text::write_json(&mut io::stdout(), &json!({ "schema": clscope_analysis::SCHEMA, "builds": builds }))?;
    } else {
        let mut page = Page::for_stdout();
        builds.iter().for_each(|(build, kernels)| render(&mut page, build, kernels, &run));
        if builds.is_empty() {
            page.line("The program built nothing.");
        }
        page.print()?;
    }
    Ok(status::SUCCESS)
}

fn input_ids<'a>(build: &Build, run: &'a Run) -> Vec<&'a str> {
    build.inputs.iter().map(|&input| &*run.builds[input].id).collect()
}

fn as_json(build: &Build, kernels: &[&str], run: &Run) -> Value {
    json!({
        "build": build.id,
        "origin": build.origin,
        "options": build.options,
        "failed": build.failed,
        "remembered": build.is_remembered,
        "kernels": kernels,
        "inputs": input_ids(build, run),
        "source": build.source,
        "headers": Map::from_iter(build.headers.iter().map(|(name, source)| (name.clone(), json!(source)))),
        "logs": Map::from_iter(build.logs.iter().map(|(device, log)| (device.clone(), json!(log)))),
    })
}

fn render(page: &mut Page, build: &Build, kernels: &[&str], run: &Run) {
    let failed = if build.failed { ", which failed" } else { "" };
    let earlier = if build.is_remembered { ", in an earlier run" } else { "" };
    page.heading(&format!("Build {}, from {}{earlier}{failed}", build.id, text::report::origin(build.origin)));
    for (label, value) in [
        ("options:", build.options.clone()),
        ("kernels:", kernels.join(", ")),
        (if build.origin == Origin::Binary { "built by:" } else { "linked:" }, input_ids(build, run).join(", ")),
    ] {
        if !value.is_empty() {
            page.labelled(style::DIM, label, &value);
        }
    }
    let headers = build.headers.iter().map(|(name, source)| (format!("header {name}:"), source));
    for (title, source) in build.source.iter().map(|source| ("source:".to_owned(), source)).chain(headers) {
        page.styled(style::DIM, &title);
        (1..)
            .zip(source.lines())
            .for_each(|(number, line)| _ = page.verbatim(style::PLAIN, &format!("{number:5} | {line}")));
    }
    for (device, log) in &build.logs {
        page.styled(style::DIM, &format!("log from {device}:"));
        log.lines().for_each(|line| _ = page.verbatim(style::PLAIN, &format!("    {line}")));
    }
}
