//! Serves the Python package's `%%clscope`: a line of JSON comes in for each request, and one goes out for its answer.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use clscope_export::timeline;
use clscope_os::{Environment, Process};
use clscope_postprocess::{LineChoice, LineMethod};
use clscope_record::{Plan, RecordedCell, Session};
use serde::Deserialize;
use serde_json::{Value, json};

use super::record::{CaptureArgs, MeasureArgs, problems_to_show};
use crate::text::{self, Page};
use crate::traces;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Begin {
        /// The words after `%%clscope`.
        options: Vec<String>,
        /// What to call the run.
        name: String,
        folder: PathBuf,
        /// The interpreter's present variables, apart from the session's own. Replays need those that choose a device.
        variables: BTreeMap<String, String>,
    },
    End,
}

/// Record this cell, and show its summary and its timeline
#[derive(Parser)]
#[command(name = "%%clscope", no_binary_name = true)]
struct CellArgs {
    /// Where to write the trace; replaces an earlier trace, and nothing else [default: cell.clscope, numbered if taken]
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    measure: MeasureArgs,
    #[command(flatten)]
    captures: CaptureArgs,
}

/// The first answer comes unasked, and has the variables that the process must set. The end of the input ends the session.
pub fn serve(process: u32) -> Result<()> {
    let mut session = match Session::start(Process(process)) {
        Ok(session) => session,
        Err(error) => return answer(Err(error)),
    };
    let variables = session.variables(&Environment::inherited());
    let variables =
        BTreeMap::from_iter(variables.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy())));
    answer(Ok(json!({ "variables": variables })))?;
    for line in io::stdin().lock().lines() {
        answer(
            serde_json::from_str(&line?)
                .map_err(anyhow::Error::from)
                .and_then(|request| carry_out(request, &mut session)),
        )?;
    }
    Ok(())
}

fn answer(result: Result<Value>) -> Result<()> {
    let value = result.unwrap_or_else(|error| json!({ "error": format!("{error:#}") }));
    Ok(writeln!(io::stdout(), "{value}")?)
}

fn carry_out(request: Request, session: &mut Session) -> Result<Value> {
    let Request::Begin { options, name, folder, variables } = request else {
        return session.end_cell(traces::report).map(summary);
    };
    let CellArgs { output, measure, captures } = match CellArgs::try_parse_from(options) {
        Ok(args) => args,
        Err(error) => bail!("{}", error.render().to_string().trim_start_matches("error: ").trim_end()),
    };
    std::env::set_current_dir(folder)?;
    let mut plan =
        Plan { name: "cell".into(), environment: Environment::default(), ..Plan::new(vec![name.into()], output) };
    plan.environment.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    plan.scope.measure = measure.request(captures)?;
    let is_sampled = plan.scope.measure.lines == Some(LineChoice::Only(LineMethod::CpuSamples));
    ensure!(!is_sampled, "an interpreter that runs already cannot be sampled; plain --lines measures a replay");
    session.begin_cell(plan).map(|()| json!({}))
}

fn summary(RecordedCell { path, trace, report }: RecordedCell) -> Value {
    let mut page = Page::for_stdout();
    problems_to_show(&report, false).into_iter().for_each(|problem| _ = page.problem(problem));
    text::summary::render(&mut page, &report, &path);
    let picture = (report.totals.calls > 0).then(|| timeline::svg(&trace, report.wall.total_ns));
    json!({ "trace": path, "summary": anstream::adapter::strip_str(page.as_str()).to_string(), "timeline": picture })
}
