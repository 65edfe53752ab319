//! Makes the table of commands. One thread scans the log, one joins and encodes the commands, and one fits the clocks.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, SyncSender};

use clscope_model::threads::{BATCHES_IN_FLIGHT, cores, joined};
use clscope_model::{Calibrator, CommandSink, Progress, RawCommand, Run, Template, TemplateId, Trace, Visitor};

use super::block::{BlockReader, BlockWriter};
use super::{Commands, StoredBlock};
use crate::Spool;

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
        let (full, blocks) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let ((mut run, scan), (blocks, calibrator)) = std::thread::scope(|scope| {
            let storing = scope.spawn(move || {
                let mut calibrator = Calibrator::new(trace);
                (store(blocks, spool, (!is_calibrated).then_some(&mut calibrator)), calibrator)
            });
            let mut writer = Writer { block: BlockWriter::default(), full };
            let scanned = if scans_twice(trace) && !V::SEES_RAW_COMMANDS {
                std::thread::scope(|scope| {
                    let commands = scope.spawn(|| trace.scan_commands(&mut (), &mut writer, &|_| {}));
                    trace.scan(&mut visitor, progress);
                    joined(commands)
                })
            } else {
                trace.scan_commands(&mut visitor, &mut writer, progress)
            };
            writer.send();
            drop(writer);
            (scanned, joined(storing))
        });
        let is_provisional = scan.is_provisional();
        let placer = trace.calibrate(scan, calibrator);
        if !is_provisional {
            placer.complete(&mut run);
            return (visitor, run, Commands::new(trace, spool, blocks, placer));
        }
    }
}

/// Whether the calls and the commands should each have a scan to themselves. That takes more cores, and less time.
fn scans_twice(trace: &Trace) -> bool {
    const LEAST_CORES: usize = 12;
    trace.is_long() && cores() >= LEAST_CORES
}

struct Writer {
    block: BlockWriter,
    full: SyncSender<Vec<u8>>,
}

impl Writer {
    #[cold]
    fn send(&mut self) {
        // The other thread ends early only by a panic, which joining it passes on.
        self.block.take().into_iter().for_each(|(bytes, _)| _ = self.full.send(bytes));
    }
}

impl CommandSink for Writer {
    #[inline(always)]
    fn command(&mut self, id: TemplateId, template: &Template, command: &RawCommand) {
        if self.block.push(id, template, command) {
            self.send();
        }
    }
}

fn store(blocks: Receiver<Vec<u8>>, spool: &Spool, mut calibrator: Option<&mut Calibrator>) -> Vec<StoredBlock> {
    let (mut stored, mut reader) = (Vec::new(), BlockReader::default());
    // The highest call that had retired at the end of each of the latest blocks, oldest first.
    let mut highest_calls = VecDeque::from([0; OVERTAKEN_BY_BLOCKS]);
    let (mut highest_call, mut room) = (0, MAX_STRAGGLERS);
    for block in blocks {
        let overtaker = highest_calls.pop_front().unwrap_or(0);
        let (mut watermark, mut stragglers) = (u64::MAX, Vec::new());
        reader.refill(|bytes| *bytes = block);
        while let Some((place, template, command)) = reader.row() {
            calibrator.iter_mut().for_each(|it| it.command(TemplateId(place as u64), template, &command));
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
        reader.refill(|bytes| {
            stored.push(StoredBlock { block: spool.put(std::mem::take(bytes)), watermark, stragglers })
        });
    }
    let mut earliest_later = u64::MAX;
    for block in stored.iter_mut().rev() {
        earliest_later = block.watermark.min(earliest_later);
        block.watermark = earliest_later;
    }
    stored
}
