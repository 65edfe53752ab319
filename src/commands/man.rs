use std::io::{self, Write};

use clap_mangen::Man;

use crate::{cli, status};

const EXAMPLES: &str = "\
Examples:
  clscope man | man -l -
  clscope man > ~/.local/share/man/man1/clscope.1";

const EXIT_STATUS: &str = r#".SH "EXIT STATUS"
\fBrecord\fR ends with the program's status, or 128 + N for signal N. Its own failures are 125; 126 and 127 mean that
the program cannot be run, or was not found.
.PP
Other commands end with 0; with 1 if they ran and the answer is bad, such as a regression or a failed check; and with 2
for bad usage or input.
"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

/// One page, with a section for each command.
pub fn run(Args {}: Args) -> anyhow::Result<u8> {
    let mut whole = cli::documented().disable_help_subcommand(true);
    whole.build();
    let (man, mut out) = (Man::new(whole.clone()), io::stdout().lock());
    man.render_title(&mut out)?;
    man.render_name_section(&mut out)?;
    man.render_synopsis_section(&mut out)?;
    writeln!(out, ".SH DESCRIPTION\n{}", examples(&whole))?;
    man.render_options_section(&mut out)?;
    for command in whole.get_subcommands() {
        let (man, mut parts) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut parts)?;
        man.render_description_section(&mut parts)?;
        man.render_options_section(&mut parts)?;
        writeln!(out, ".SH \"CLSCOPE {}\"", command.get_name().to_uppercase())?;
        writeln!(out, "{}{}", String::from_utf8_lossy(&parts).replace("\n.SH ", "\n.SS "), examples(command))?;
    }
    out.write_all(EXIT_STATUS.as_bytes())?;
    Ok(status::SUCCESS)
}

/// What `--help` ends with, keeping its lines.
fn examples(command: &clap::Command) -> String {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = text.lines().map(|line| format!("\\&{}\n.br\n", line.replace('\\', r"\e").replace('-', r"\-")));
    format!(".PP\n{}", lines.collect::<String>())
}
