pub mod program;

use std::path::PathBuf;

use clscope_os::Signals;
use clscope_record::{Outcome, Plan};

use super::report::DEFAULT_TOP;
use crate::text::{self, Page, quoted};
use crate::{recording, status};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the trace [default: demo.clscope, numbered if taken]
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let command = vec![std::env::current_exe()?.into(), "internal".into(), "demo".into()];
    let mut plan = Plan { name: "demo".into(), ..Plan::new(command, args.output) };
    plan.scope.measure.hashes_uploads = true;
    let (trace, report) = match recording::record(&plan, &Signals::block())? {
        Outcome::Ran { trace, report, .. } => (quoted(&trace.to_string_lossy()), report),
        Outcome::NotStarted { problem, .. } => return Err(problem.into()),
    };

    let mut page = Page::for_stdout();
    text::report::render(&mut page, &report, DEFAULT_TOP);
    if report.run.failed() {
        page.print()?;
        return Ok(status::BAD_ANSWER);
    }
    page.heading("The demo is slow on purpose. The tables above show that:");
    program::FAULTS.iter().for_each(|fault| _ = page.line(&format!("  - {fault}")));
    page.heading("Next");
    page.line(&format!("  clscope builds {trace}"));
    page.line(&format!("  clscope calls {trace} --name 'clEnqueue*' --limit 10"));
    page.line("  clscope record -- YOUR_PROGRAM").print()?;
    Ok(status::SUCCESS)
}
