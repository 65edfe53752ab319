//! The ways to pass over a trace's log.
//!
//! The first pass, a scan, shows calls and raw commands. From those, each device's clock is fitted. A walk is a second
//! pass with the same code, which can then show each command on the trace's clock.

use std::sync::OnceLock;

use super::commands::{CommandSink, join_all};
use super::join::{Joiner, Note};
use super::limit::Limited;
use super::prepass::{Calibrator, Findings, Placer, Scan};
use super::{Progress, Visitor, Walk};
use crate::threads::{Inlet, joined, pipe};
use crate::{Run, Trace};

/// The findings of the first pass, which is made once however many walks follow.
#[derive(Default)]
pub(crate) struct Prepass(pub(super) OnceLock<Findings>);

/// Where a pass sends its notes about commands.
pub(super) enum Pass<'a> {
    /// Nowhere: only the calls are wanted.
    Calls,
    Joining(&'a mut Joiner, &'a mut dyn CommandSink),
    /// To another thread, which joins them.
    Piped(&'a mut Inlet<Note>),
    Walk {
        joiner: &'a mut Joiner,
        placer: Placer<'a>,
        watermarks: &'a [u64],
    },
}

impl Trace {
    pub fn walk(&self, visitor: &mut impl Visitor, progress: Progress<'_>) -> Run {
        let mut scanned = 0.0;
        let findings = self.findings().unwrap_or_else(|| {
            let mut calibrator = Calibrator::new(self);
            let (_, scan) = self.scan_commands(&mut (), &mut calibrator, &|done| progress(done / 2.0));
            scanned = 0.5;
            self.prepass.0.get_or_init(|| Findings::new(scan, calibrator))
        });
        let (visitor, joiner) = (&mut Limited(self.limit.as_ref(), visitor), &mut Joiner::default());
        let pass = Pass::Walk { joiner, placer: Placer::new(findings), watermarks: &findings.watermarks };
        let scan = &mut Scan { renamings: findings.renamings.clone(), ..Scan::default() };
        Walk::new(self, pass, scan, visitor).run(&|done| progress(scanned + done * (1.0 - scanned)))
    }

    /// One pass, which needs no clock. It shows no commands, and has no [`Visitor::watermark`] or
    /// [`Visitor::copies_ran`].
    pub fn scan(&self, visitor: &mut impl Visitor, progress: Progress<'_>) -> Run {
        let visitor = &mut Limited(self.limit.as_ref(), visitor);
        Walk::new(self, Pass::Calls, &mut self.new_scan(), visitor).run(progress)
    }

    /// A [scan](Self::scan) that also gives `sink` every command, whatever the trace's limit. In a long trace another
    /// thread does that.
    pub fn scan_commands<V: Visitor, S: CommandSink>(
        &self,
        visitor: &mut V,
        sink: &mut S,
        progress: Progress<'_>,
    ) -> (Run, Scan) {
        let (mut scan, visitor) = (self.new_scan(), &mut Limited(self.limit.as_ref(), visitor));
        let (run, earliest) = if V::SEES_RAW_COMMANDS || !self.is_long() {
            let mut joiner = Joiner::default();
            (Walk::new(self, Pass::Joining(&mut joiner, sink), &mut scan, visitor).run(progress), joiner.earliest)
        } else {
            std::thread::scope(|scope| {
                let (mut notes, batches) = pipe();
                let joining = scope.spawn(|| join_all(batches, sink));
                let run = Walk::new(self, Pass::Piped(&mut notes), &mut scan, visitor).run(progress);
                notes.close();
                (run, joined(joining))
            })
        };
        let is_provisional = self.findings().is_none() && !scan.renamings.is_empty();
        (run, Scan { earliest, is_provisional, ..scan })
    }

    fn new_scan(&self) -> Scan {
        Scan { renamings: self.findings().map(|known| known.renamings.clone()).unwrap_or_default(), ..Scan::default() }
    }

    /// `None` until the clocks have been fitted, in this process or by `record`.
    pub fn placer(&self) -> Option<Placer<'_>> {
        self.findings().map(Placer::new)
    }

    /// Fits the clocks, unless they have been fitted. `calibrator` has been given every raw command of the `scan`.
    pub fn calibrate(&self, scan: Scan, calibrator: Calibrator) -> Placer<'_> {
        Placer::new(self.prepass.0.get_or_init(|| Findings::new(scan, calibrator)))
    }

    fn findings(&self) -> Option<&Findings> {
        self.prepass.0.get().or_else(|| self.cached_findings().map(|cached| self.prepass.0.get_or_init(|| cached)))
    }
}
