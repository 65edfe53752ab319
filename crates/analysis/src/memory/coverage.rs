//! What a recording can vouch for. A release that went unseen must not pass for a leak.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_format::problem::Code;
use clscope_model::{Run, Trace, stored};

use super::effects::{Effects, Life};

/// The figures about memory that a recording cannot give, each with the reason.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub struct Coverage {
    #[borsh(deserialize_with = "stored::interned")]
    pub releases_unknown: Option<&'static str>,
    #[borsh(deserialize_with = "stored::interned")]
    pub uses_unknown: Option<&'static str>,
    /// The program did not get to clean up.
    #[borsh(deserialize_with = "stored::interned")]
    pub leaks_unknown: Option<&'static str>,
}

impl Coverage {
    pub fn of(trace: &Trace, run: &Run, has_unfinished_calls: bool) -> Self {
        let manifests = || trace.launchers.iter().map(|launcher| &launcher.manifest);
        let excluded = || manifests().flat_map(|manifest| &manifest.excluded).flat_map(|name| Function::named(name));
        let counts_references = |function| matches!(Effects::of(function).life, Life::Retains(_) | Life::Releases(_));
        let names_uses =
            |function: Function| ["clSetKernelArg", "clCommand"].iter().any(|start| function.name().starts_with(start));
        let is_cut =
            run.problems.iter().any(|problem| problem.is(Code::TraceDamaged) || problem.is(Code::RecordingStopped))
                || manifests().flat_map(|manifest| &manifest.problems).any(|problem| problem.is(Code::FileCut));
        let lacks_calls = trace.import.as_ref().is_some_and(|import| !import.coverage.has_calls);
        let is_paused = trace.has_pauses();
        let is_live =
            trace.launchers.iter().any(|launcher| launcher.live) || run.processes.iter().any(|process| process.live);
        // A shell passes on the signal that killed its child as 128 and up. Windows' exceptions are negative.
        let was_killed = trace.import.is_none()
            && manifests().filter(|manifest| !manifest.is_excerpt).any(|manifest| {
                manifest.signal.is_some() || manifest.exit_code.is_none_or(|code| !(0..=128).contains(&code))
            });

        let all_unknown = (lacks_calls.then_some("Only an .atp file has the calls that create and release objects."))
            .or(is_cut.then_some("Part of the trace is lost, with whatever was released or used there."))
            .or(trace.limit.as_ref().map(|_| "Releases and uses outside the part that is counted are left out."))
            .or(manifests().any(|it| it.is_excerpt).then_some("Releases and uses outside the cell are left out."))
            .or(is_paused.then_some("Releases and uses went unseen while the recording was paused."));
        Self {
            releases_unknown: all_unknown
                .or(excluded().any(counts_references).then_some("Retains or releases were left out by --exclude.")),
            uses_unknown: all_unknown
                .or(excluded().any(names_uses).then_some("Kernels' arguments were left out by --exclude.")),
            leaks_unknown: (is_live.then_some("The program is still running, so nothing counts as leaked yet."))
                .or((was_killed || has_unfinished_calls)
                    .then_some("The program was cut short, so what it still held does not count as leaked.")),
        }
    }

    pub fn reasons(self) -> Vec<&'static str> {
        let mut reasons: Vec<_> =
            [self.releases_unknown, self.uses_unknown, self.leaks_unknown].into_iter().flatten().collect();
        reasons.dedup();
        reasons
    }
}
