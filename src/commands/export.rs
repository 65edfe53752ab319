use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::view::{Viewed, page};
use crate::{status, text};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope export app.clscope --to html -o app.html")]
pub struct Args {
    /// A folder that `clscope record` wrote
    trace: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    /// Where to write it
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// In the page, compare it with this earlier trace
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The viewer, as one file that opens with no server
    Html,
}

pub fn run(args: Args) -> Result<u8> {
    match args.to {
        Format::Html => html(&args)?,
    }
    Ok(status::SUCCESS)
}

fn html(args: &Args) -> Result<()> {
    let (page, omissions) = page::standalone(&Viewed::open(&args.trace, args.against.as_deref())?)?;
    fs::write(&args.output, page).with_context(|| format!("cannot write {}", args.output.display()))?;
    omissions.iter().for_each(|omission| text::tell(omission));
    Ok(())
}
