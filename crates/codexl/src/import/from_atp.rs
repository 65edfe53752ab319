//! Merges an `.atp`'s threads into order of time, for the recorder.

use super::recorder::{Command, Recorder, Step};
use crate::atp::arguments::Decoded;
use crate::atp::{self, Atp, CallRow, MarkerRow, Thread, TimeRow};
use crate::error::{BadLine, Faults};

enum Item {
    Call(usize),
    Marker(Box<MarkerRow>),
}

pub fn record(atp: &Atp<'_>, faults: &mut Faults) -> Result<Recorder, BadLine> {
    let mut items = Vec::new();
    for (place, thread) in atp.threads.iter().enumerate() {
        // AMD's own marker rows are in order, and must stay so whatever their times say.
        let (mut latest, mut depth) = (0, 0);
        for (line, row) in &thread.markers {
            match MarkerRow::parse(row) {
                Some(marker) if !marker.begins && depth == 0 => faults.skip(*line, "it ends no marker"),
                Some(marker) => {
                    depth += if marker.begins { 1 } else { -1 };
                    latest = marker.ns.max(latest);
                    items.push((Some(latest), place, Item::Marker(Box::new(marker))));
                }
                None => faults.skip(*line, "it is not a marker's row"),
            }
        }
        let start = |row: usize| Some(TimeRow::parse(&thread.times.get(row)?.1)?.span?.0);
        items.extend((0..thread.calls.len()).map(|row| (start(row), place, Item::Call(row))));
    }
    items.sort_by_key(|&(start, ..)| start.unwrap_or(u64::MAX));

    let mut recorder = items.first().and_then(|item| item.0).map_or_else(Recorder::untimed, Recorder::new);
    let command = atp.header.command();
    for (thread, (process, pid)) in atp.threads.iter().zip(atp.processes()) {
        recorder.add_thread(process, pid, &command, thread.id);
    }
    for (_, place, item) in items {
        let thread = &atp.threads[place];
        match item {
            Item::Marker(marker) => recorder.marker(place, *marker),
            Item::Call(row) => {
                let Some(step) = step(atp, thread, row, faults) else { continue };
                recorder.step(place, step).map_err(|cause| BadLine { line: thread.calls[row].0, cause })?;
            }
        }
    }
    Ok(recorder)
}

fn step<'a>(atp: &Atp<'_>, thread: &'a Thread<'_>, row: usize, faults: &mut Faults) -> Option<Step<'a>> {
    let (line, text) = &thread.calls[row];
    let Some(fields) = CallRow::parse(text) else {
        faults.skip(*line, "it is not a call's row");
        return None;
    };
    let Some(call) = Decoded::of(&fields, atp.header.is_clscopes()) else {
        faults
            .skip(*line, &format!("clscope does not know {}, or its result", clscope_model::clipped(fields.name, 60)));
        return None;
    };
    if call.lacks_a_number() {
        faults.skip(*line, "an argument is not understood, and is shown as 0");
    }
    let times = thread.times.get(row).and_then(|(line, text)| {
        TimeRow::parse(text).or_else(|| {
            faults.skip(*line, "it is not a whole row of times");
            None
        })
    });
    let command = times.as_ref().and_then(|times| times.enqueued).map(|enqueued| Command {
        times: enqueued.times,
        device: Some(atp.header.device(enqueued.device)),
        kernel: enqueued.kernel.map(|kernel| kernel.name),
        bytes: enqueued.bytes,
    });
    Some(Step {
        call,
        span: times.and_then(|times| times.span),
        is_hidden: fields.comment == atp::HIDDEN,
        repeats: fields.repeats(),
        site: thread.stacks.get(row).and_then(|(_, text)| atp::site(text)),
        command: command.unwrap_or_default(),
    })
}
