use std::io;
use std::path::PathBuf;

use anyhow::ensure;
use clscope_model::profile::Outline;
use clscope_model::spirv::constant_text;
use clscope_model::{Build, BuildId, Origin, Problem, Run, kernel_name};
use clscope_postprocess::{BuildOrder, KernelCode, disassemble_build};
use serde_json::{Map, Value, json};

use crate::status;
use crate::text::{self, Page, ProgressBar, style};

#[derive(clap::Args)]
#[command(after_help = "With --asm, the exit status is 1 if no machine code could be shown.")]
pub struct Args {
    /// A folder that `clscope record` wrote, or a file of AMD's profiler
    trace: PathBuf,
    /// Only the builds whose id starts with this, or that have a kernel of this name
    #[arg(value_name = "BUILD_OR_KERNEL")]
    wanted: Option<String>,
    /// Build each program again with your GPU's driver, and show its kernels' machine code in place of the source
    #[arg(long)]
    asm: bool,
    /// Build for this device: its number, part of its name, or on AMD's driver any processor, such as gfx1100
    #[arg(long, value_name = "DEVICE", requires = "asm")]
    device: Option<String>,
    /// Give the compiler whatever options the trace has, even unusual ones
    #[arg(long, requires = "asm")]
    trust: bool,
    /// Print JSON, which has each source exactly
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let trace = crate::traces::open(&args.trace)?;
    let run = {
        let bar = ProgressBar::new("reading the trace");
        trace.scan(&mut (), &|done| bar.show(done))
    };
    let mut builds: Vec<_> = run.builds.iter().enumerate().map(|(id, build)| (id, build, Vec::new())).collect();
    for kernel in &run.kernels {
        kernel.build.into_iter().for_each(|build| builds[build].2.push(&*kernel.name));
    }
    // A kernel that the program never created is in no list, but it is in the source.
    let mut kernel = None;
    if let Some(wanted) = &args.wanted {
        let is_id = |build: &Build| build.id.starts_with(wanted);
        kernel = Some(&**wanted).filter(|_| !run.builds.iter().any(is_id));
        let defines = |source: &str| Outline::of(source).functions.iter().any(|it| it.function == *wanted);
        let is_wanted = |(_, build, kernels): &(BuildId, &Build, Vec<&str>)| {
            let has_kernel = kernels.iter().any(|name| kernel_name::matches(wanted, name));
            is_id(build) || has_kernel || args.asm && build.source.as_deref().is_some_and(defines)
        };
        // A binary's source is in the builds that produced it.
        let binaries =
            builds.iter().filter(|build| !args.asm && run.producer_of(build.0) != build.0 && is_wanted(build));
        let sources = Vec::from_iter(binaries.flat_map(|build| run.compiled_parts(build.0)).map(|part| &part.id));
        builds.retain(|build| is_wanted(build) || sources.contains(&&build.1.id));
        ensure!(!builds.is_empty(), "the trace has no build or kernel {wanted:?}; `clscope report` lists them");
    }

    let bar = args.asm.then(|| ProgressBar::new("building"));
    let disassemble = |(done, &(id, build, ref kernels)): (usize, &(BuildId, &Build, Vec<&str>))| {
        bar.as_ref()?.show(done as f64 / builds.len() as f64);
        let is_whole = !build.failed && run.builds.iter().all(|other| !other.inputs.contains(&id));
        let kernels = kernel.map(|wanted| {
            let created =
                Vec::from_iter(kernels.iter().filter(|name| kernel_name::matches(wanted, name)).map(|&it| it.into()));
            if created.is_empty() { vec![wanted.to_owned()] } else { created }
        });
        let order = BuildOrder { build: id, kernels, device: args.device.as_deref(), is_trusted: args.trust };
        is_whole.then(|| disassemble_build(&trace, &run, &order))
    };
    let codes: Vec<_> = builds.iter().enumerate().map(disassemble).collect();
    drop(bar);

    if args.json {
        let described = |((_, build, kernels), code): (&(_, &Build, Vec<&str>), &Option<Disassembled>)| {
            let mut described = as_json(build, kernels, &run);
            if let Some(code) = code {
                described["disassembly"] =
                    json!({ "kernels": code.as_deref().unwrap_or_default(), "problem": code.as_ref().err() });
            }
            described
        };
        let builds: Vec<_> = builds.iter().zip(&codes).map(described).collect();
        text::write_json(&mut io::stdout(), &json!({ "schema": clscope_analysis::SCHEMA, "builds": builds }))?;
    } else {
        let mut page = Page::for_stdout();
        for ((_, build, kernels), code) in builds.iter().zip(&codes) {
            render_heading(&mut page, build, kernels, &run);
            match code {
                Some(code) => render_code(&mut page, code),
                None => render_source(&mut page, build),
            }
        }
        if builds.is_empty() {
            page.line("The program built nothing.");
        }
        page.print()?;
    }
    let has_code = codes.iter().flatten().flatten().flatten().any(|kernel| kernel.machine_code.is_some());
    Ok(if args.asm && !has_code { status::BAD_ANSWER } else { status::SUCCESS })
}

type Disassembled = Result<Vec<KernelCode>, Problem>;

fn render_code(page: &mut Page, code: &Disassembled) {
    code.iter().flatten().for_each(|KernelCode { name, machine_code, problem }| {
        page.heading(&format!("Kernel {}", kernel_name::readable(name)));
        problem.iter().for_each(|problem| _ = page.problem(problem));
        machine_code.iter().for_each(|code| text::machine_code::render(page, code));
    });
    code.as_ref().err().into_iter().for_each(|problem| _ = page.problem(problem));
}

fn input_ids<'a>(build: &Build, run: &'a Run) -> Vec<&'a str> {
    build.inputs.iter().map(|&input| &*run.builds[input].id).collect()
}

fn constants(build: &Build) -> impl Iterator<Item = (String, String)> {
    build.constants.iter().map(|(id, value)| (id.to_string(), constant_text(value)))
}

fn as_json(build: &Build, kernels: &[&str], run: &Run) -> Value {
    json!({
        "build": build.id,
        "origin": build.origin,
        "options": build.options,
        "constants": Map::from_iter(constants(build).map(|(id, value)| (id, json!(value)))),
        "failed": build.failed,
        "remembered": build.is_remembered,
        "kernels": kernels,
        "display_names": Vec::from_iter(kernels.iter().map(|name| kernel_name::readable(name))),
        "inputs": input_ids(build, run),
        "source": build.source,
        "headers": Map::from_iter(build.headers.iter().map(|(name, source)| (name.clone(), json!(source)))),
        "logs": Map::from_iter(build.logs.iter().map(|(device, log)| (device.clone(), json!(log)))),
    })
}

fn render_heading(page: &mut Page, build: &Build, kernels: &[&str], run: &Run) {
    let failed = if build.failed { ", which failed" } else { "" };
    let earlier = if build.is_remembered { ", in an earlier run" } else { "" };
    page.heading(&format!("Build {}, from {}{earlier}{failed}", build.id, text::report::origin(build.origin)));
    for (label, value) in [
        ("options:", build.options.clone()),
        ("constants:", Vec::from_iter(constants(build).map(|(id, value)| format!("{id}={value}"))).join(", ")),
        ("kernels:", text::names::listed(kernels)),
        (if build.origin == Origin::Binary { "built by:" } else { "linked:" }, input_ids(build, run).join(", ")),
    ] {
        if !value.is_empty() {
            page.labelled(style::DIM, label, &value);
        }
    }
}

fn render_source(page: &mut Page, build: &Build) {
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
