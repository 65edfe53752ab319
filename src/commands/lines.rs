use std::io;
use std::path::PathBuf;

use anyhow::bail;
use clscope_analysis::{SCHEMA, profile};
use clscope_format::problem::Code;
use clscope_model::kernel_name;
use clscope_model::profile::KernelLines;
use serde_json::json;

use crate::status;
use crate::text::{self, Page};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 if the trace has no line costs.")]
pub struct Args {
    /// A folder that `clscope record --lines` wrote
    trace: PathBuf,
    /// Only kernels of this name, or the one build that tables show as NAME [VARIANT]; * stands for anything
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Only this rank of an MPI or Slurm job
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// Add the machine code, with its instructions by class for each line and loop
    #[arg(long)]
    asm: bool,
    /// Show every kernel, and every line of its functions
    #[arg(long)]
    all: bool,
    /// Print JSON, with every kernel
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let mut profile = profile::of(&crate::traces::open_rank(&args.trace, args.rank)?);
    let is_missing = profile.kernels.is_empty()
        && profile.problems.iter().any(|problem| problem.is(Code::LinesNotRecorded) || problem.is(Code::TraceDamaged));
    if let Some(name) = args.kernel.as_ref().filter(|_| !is_missing) {
        let is_named = |kernel: &KernelLines| kernel_name::matches(name, &kernel.name) || kernel.shown_name() == name;
        if !profile.kernels.iter().any(is_named) {
            let names: Vec<_> = profile.kernels.iter().take(20).map(KernelLines::shown_name).collect();
            bail!(
                "no kernel named {name:?} ran; those that did include: {}",
                if names.is_empty() { "none".into() } else { names.join(", ") }
            );
        }
        profile.kernels.retain(is_named);
    }
    for kernel in &mut profile.kernels {
        if !args.asm {
            (kernel.instructions, kernel.machine_code) = Default::default();
            kernel.problems.retain(|problem| !profile::is_about_machine_code(problem));
        } else if let Some(code) = kernel.machine_code.as_ref().filter(|_| args.json && kernel.instructions.is_empty())
        {
            kernel.instructions.clone_from(&code.instructions);
        }
    }

    if args.json {
        let mut problems = Vec::new();
        for problem in profile.problems.iter().chain(profile.kernels.iter().flat_map(|kernel| &kernel.problems)) {
            problems.extend((!problems.contains(&problem)).then_some(problem));
        }
        text::write_json(
            &mut io::stdout(),
            &json!({ "schema": SCHEMA, "problems": problems, "kernels": profile.kernels }),
        )?;
    } else if is_missing {
        profile.problems.iter().for_each(text::tell_problem);
    } else {
        let mut page = Page::for_stdout();
        let view =
            text::lines::View { every_kernel: args.all || args.kernel.is_some(), every_line: args.all, asm: args.asm };
        text::lines::render(&mut page, &profile, view);
        page.print()?;
    }
    Ok(if is_missing { status::BAD_ANSWER } else { status::SUCCESS })
}
