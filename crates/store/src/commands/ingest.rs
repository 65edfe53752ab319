//! Makes the table of commands. One thread scans the log while another fits the clocks.

use std::collections::VecDeque;

use clscope_model::{Calibrator, Progress, RawCommand, Run, Template, TemplateId, Trace, Visitor};
use rustc_hash::FxHashMap;

use super::block::{BlockWriter, ROWS};
use super::{Commands, StoredBlock};
use crate::{Inlet, Outlet, Spool, pipe};

/// A command is a straggler if one that was enqueued after it retired this many blocks before it.
const OVERTAKEN_BY_BLOCKS: usize = 8;
/// Stragglers are held in memory. Any more than this are treated like other commands.
const MAX_STRAGGLERS: usize = 1 << 18;

/// Scans the trace once, showing its calls to a visitor, and stores its commands. A trace whose ranges were renamed
/// takes a second scan, with a new visitor.
pub fn ingest<'a, V: Visitor>(
    trace: &'a Trace,
    spool: &'a Spool,
    mut new_visitor: impl FnMut() -> V,
    progress: Progress<'_>,
) -> (V, Run, Commands<'a>) {
    loop {
        let (mut visitor, is_calibrated) = (new_visitor(), trace.placer().is_some());
        let (batches, outlet) = pipe();
        let ((mut run, scan), (blocks, calibrator)) = std::thread::scope(|scope| {
            let storing = scope.spawn(move || {
                let mut calibrator = Calibrator::new(trace);
                (store(outlet, spool, (!is_calibrated).then_some(&mut calibrator)), calibrator)
            });
            let mut writer = Writer { batches, places: FxHashMap::default() };
            let scanned = trace.scan(&mut (&mut visitor, &mut writer), progress);
            writer.batches.close();
            (scanned, crate::joined(storing))
        });
        let is_provisional = scan.is_provisional();
        let placer = trace.calibrate(scan, calibrator);
        if !is_provisional {
            placer.complete(&mut run);
            return (visitor, run, Commands::new(trace, spool, blocks, placer));
        }
    }
}

/// A block's commands, on their way to the thread that encodes them.
#[derive(Default)]
struct Batch {
    templates: Vec<(TemplateId, Template)>,
    /// The commands, each with its template's place.
    rows: Vec<(usize, RawCommand)>,
}

struct Writer {
    batches: Inlet<Batch>,
    places: FxHashMap<TemplateId, usize>,
}

impl Visitor for Writer {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const FOLDS_ARGUMENTS: bool = true;

    #[inline(always)]
    fn raw_command(&mut self, id: TemplateId, template: &Template, command: &RawCommand, _: &Run) {
        let Batch { templates, rows } = &mut self.batches.batch;
        let place = match rows.last() {
            Some(&(place, _)) if templates[place].0 == id => place,
            _ => *self.places.entry(id).or_insert_with(|| {
                templates.push((id, *template));
                templates.len() - 1
            }),
        };
        rows.push((place, *command));
        if rows.len() == ROWS {
            self.places.clear();
            self.batches.send();
        }
    }
}

fn store(batches: Outlet<Batch>, spool: &Spool, mut calibrator: Option<&mut Calibrator>) -> Vec<StoredBlock> {
    let (mut stored, mut block) = (Vec::new(), BlockWriter::default());
    // The highest call that had retired at the end of each of the latest blocks, oldest first.
    let mut highest_calls = VecDeque::from([0; OVERTAKEN_BY_BLOCKS]);
    let (mut highest_call, mut room) = (0, MAX_STRAGGLERS);
    batches.drain(|batch| {
        let overtaker = highest_calls.pop_front().unwrap_or(0);
        let (mut watermark, mut stragglers) = (u64::MAX, Vec::new());
        for (place, command) in &batch.rows {
            let (id, template) = &batch.templates[*place];
            calibrator.iter_mut().for_each(|calibrator| calibrator.add(template, command));
            block.push(*id, template, command);
            highest_call = command.call.max(highest_call);
            if command.call < overtaker && room > 0 {
                room -= 1;
                stragglers.push(command.call);
            } else {
                watermark = command.enqueued_ns.min(watermark);
            }
        }
        highest_calls.push_back(highest_call);
        stragglers.sort_unstable();
        stored.extend(block.take().map(|(bytes, _)| StoredBlock { block: spool.put(bytes), watermark, stragglers }));
        batch.rows.clear();
        batch.templates.clear();
    });
    let mut earliest_later = u64::MAX;
    for block in stored.iter_mut().rev() {
        earliest_later = block.watermark.min(earliest_later);
        block.watermark = earliest_later;
    }
    stored
}
