//! The stream in which a process logs its raw stacks. No walk reads it: the launcher resolves it once, after the run.

use clscope_format::record::{MetadataRecord, Tag};
use clscope_format::wire::Decoder;

use super::Trace;

impl Trace {
    /// Shows `each` the records of every such stream in order, with the name of its log, and their time.
    pub fn stack_records(&self, mut each: impl FnMut(&str, u64, MetadataRecord<'_>)) {
        let mut frames = Vec::from_iter(&self.stack_frames);
        frames.sort_by_key(|frame| (frame.log, frame.header.stream, frame.header.sequence));
        for frame in frames {
            let log = &self.logs[frame.log];
            let (name, clock) = (log.name(), self.launchers[log.launcher].clock);
            let mut decoder = Decoder::new(frame.read(log).unwrap_or_default(), frame.header.start_ticks);
            while let Ok((Tag::Fact, ticks)) = decoder.begin()
                && let Ok(record) = decoder.metadata()
            {
                each(&name, clock.ns(ticks), record);
            }
        }
    }
}
