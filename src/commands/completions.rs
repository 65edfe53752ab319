use std::io::{self, Write};

use clap_complete::Shell;

use crate::{cli, status};

const EXAMPLES: &str = "\
Examples:
  clscope completions bash > ~/.local/share/bash-completion/completions/clscope
  clscope completions fish > ~/.config/fish/completions/clscope.fish
  clscope completions zsh > \"$fpath[1]/_clscope\"";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that is to run the script
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli::documented(), "clscope", &mut script);
    io::stdout().write_all(&script)?;
    Ok(status::SUCCESS)
}
