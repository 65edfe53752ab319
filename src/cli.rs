use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;

const EXAMPLES: &str = "\
Examples:
  clscope demo                      Record a built-in program, and report on it
  clscope record -- ./app --size 4  Record your own, as app.clscope
  clscope report app.clscope        See where its time went
  clscope doctor -- ./app           Find out why something does not work";

/// A profiler for OpenCL programs, on any vendor's device
#[derive(Parser)]
#[command(name = "clscope", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

/// Without the hidden commands, which completion scripts would otherwise offer.
pub fn documented() -> clap::Command {
    let whole = Cli::command();
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let bare = clap::Command::new("clscope").version(env!("CARGO_PKG_VERSION")).after_help(EXAMPLES);
    bare.about(whole.get_about().cloned().unwrap_or_default()).subcommand_required(true).subcommands(shown)
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program, and record every OpenCL call and command
    Record(record::Args),
    /// Say where the time went, and what went wrong
    Report(report::Args),
    /// Explore a trace in the browser: the timeline, kernels, source lines and memory
    View(view::Args),
    /// Show kernels' source, with the cost of each line
    Lines(lines::Args),
    /// Run a captured dispatch again, as it was or changed
    Replay(replay::Args),
    /// Search for a faster variant of a captured kernel, and write the patch
    Tune(tune::Args),
    /// Divide CPU time among the program, the runtime, the compiler and the kernels
    Hotspots(hotspots::Args),
    /// Show memory over time, every memory object, and what changed between two moments
    Memory(memory::Args),
    /// List calls, with their arguments, results and device times
    Calls(calls::Args),
    /// Show the kernel source, options and compiler log of each build
    Builds(builds::Args),
    /// Compare two traces, and tell change from noise
    Diff(diff::Args),
    /// Write a trace in another format
    Export(export::Args),
    /// Take the command line of AMD's discontinued profiler, and write its files
    Sprofile(Box<sprofile::Args>),
    /// Check this machine's loader, drivers and devices, and a program
    Doctor(doctor::Args),
    /// Record a built-in program with a few inefficiencies, and report on it
    Demo(demo::Args),
    /// Pause a recording that is under way
    Pause(pause::Args),
    /// Resume a paused recording
    Resume(pause::Args),
    /// Print a script that completes clscope's commands in a shell
    Completions(completions::Args),
    /// Print the man page
    Man(man::Args),
    /// Print clscope.h, with which a program marks ranges, and pauses and resumes
    Header,
    /// What clscope runs in processes of its own. Not for scripts.
    #[command(subcommand, hide = true)]
    Internal(internal::Task),
}
