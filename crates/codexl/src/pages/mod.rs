//! AMD's summary pages, each one table, made from the rows of an `.atp`.

mod html;
mod occupancy;
mod rules;
mod summaries;

use std::path::Path;

use clscope_model::Problem;
pub use occupancy::occupancy;
pub use rules::Rules;

use crate::atp::arguments::Decoded;
use crate::atp::{Atp, CallRow, Enqueued, TimeRow};
use crate::error::Faults;
use crate::import::{File, Kind};
use crate::{ReadError, ReadText};

pub struct Page {
    /// The page's name, such as `CLAPISummary`, which goes between the trace's name and `.html`.
    pub name: &'static str,
    pub html: String,
}

/// A call, with where it is in the trace.
struct Event<'a> {
    name: &'a str,
    /// The decoded call; `None` for a function that clscope does not know.
    call: Option<Decoded>,
    repeats: u64,
    process: usize,
    thread: u64,
    /// The call's index in its thread. Status queries have none.
    index: Option<u64>,
    duration_ns: Option<u64>,
    enqueued: Option<Enqueued<'a>>,
}

/// The summary pages of a trace, with what is wrong with the file. A page that would have no rows is left out, but for
/// the one of findings.
pub fn summaries(path: &Path, read: ReadText<'_>, rules: &Rules) -> Result<(Vec<Page>, Vec<Problem>), ReadError> {
    let (file, mut atp, mut faults) = (File::read(path, read)?, Atp::default(), Faults::default());
    if file.kind == Kind::Trace {
        atp.read(&file.text, &mut faults);
        atp.pair_rows(&mut faults);
    }
    if !atp.has_calls() {
        return Err(file.unreadable("it has no OpenCL calls to summarise"));
    }
    let (mut tables, mut analyzer) = (summaries::Summaries::default(), rules::Analyzer::new(rules, &atp.header));
    for event in events(&atp, &mut faults) {
        analyzer.add(&event);
        tables.add(&event);
    }
    let mut pages = tables.pages();
    pages.push(analyzer.page(faults.is_cut()));
    Ok((pages, faults.problems(&file.name).collect()))
}

/// A trace's calls, in order of time.
fn events<'a>(atp: &'a Atp<'_>, faults: &mut Faults) -> impl Iterator<Item = Event<'a>> + use<'a> {
    let mut order = Vec::new();
    for (thread, (process, _)) in atp.threads.iter().zip(atp.processes()) {
        let mut count = 0;
        for (row, (line, text)) in thread.calls.iter().enumerate() {
            let Some(call) = CallRow::parse(text) else {
                faults.skip(*line, "it is not a call's row");
                continue;
            };
            let index = (call.name != "clGetEventInfo").then_some(count);
            count += u64::from(index.is_some());
            let times = thread.times.get(row).map(|(_, times)| &**times);
            let start = times.and_then(TimeRow::parse).and_then(|times| times.span).map_or(u64::MAX, |span| span.0);
            order.push((start, process, thread.id, index, &**text, times));
        }
    }
    order.sort_by_key(|&(start, ..)| start);
    let is_clscopes = atp.header.is_clscopes();
    order.into_iter().filter_map(move |(_, process, thread, index, text, times)| {
        let (row, times) = (CallRow::parse(text)?, times.and_then(TimeRow::parse));
        let duration_ns = times.as_ref().and_then(|times| times.span).map(|(start, end)| end - start);
        let (call, enqueued) = (Decoded::of(&row, is_clscopes), times.and_then(|times| times.enqueued));
        Some(Event { name: row.name, call, repeats: row.repeats(), process, thread, index, duration_ns, enqueued })
    })
}

fn index_cell(index: Option<u64>) -> String {
    index.map_or_else(|| "N/A".to_owned(), |index| index.to_string())
}
