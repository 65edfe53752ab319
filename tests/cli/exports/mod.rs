//! Each export, as its real reader sees it, against the report.

mod failures;
mod ranks;
mod tables;
mod timelines;

use serde_json::{Value, json};

use crate::support::{Lab, Recorded, program};

/// Records several processes, with ranges, transfers, a call within a callback, commands that never ran, and a pid used
/// twice.
fn varied(lab: &Lab) -> Recorded<'_> {
    let (queues, events, launches) = (program("queues"), program("events"), program("launches"));
    let markers = program("markers");
    let script = format!(
        "{queues} transfers; {events} nested_launch; {events} gate_never_opens; {queues} overtaken; \
         {markers} frames; {launches} 1500 read exec"
    );
    let run = lab.record(&["sh", "-c", &script]);
    assert!(run.total("dispatches") > 3000 && run.total("untimed") >= 3, "{:?}", run.output);
    run
}

/// These columns of one of the report's tables, in order of the first.
fn columns(run: &Recorded<'_>, table: &str, names: &[&str]) -> Value {
    let mut rows =
        Vec::from_iter(run.rows(table).iter().map(|row| json!(Vec::from_iter(names.iter().map(|&name| &row[name])))));
    rows.sort_by_key(|row| row[0].as_str().map(str::to_owned));
    rows.into()
}
