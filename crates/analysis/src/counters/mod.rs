//! Counters: from a collector's readings to each dispatch, and from a kernel's counters to what bounds it.

mod live;
mod roofline;

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::counters::{Counters, DispatchCounters, KernelCounters, Source, Value};
use clscope_model::{Problem, Trace};
pub use live::{CollectorSpec, Dispatches, Live};
pub use roofline::{Bound, Roofline};
use serde::Serialize;

#[allow(deprecated)]
pub use crate::deprecated::Meter;
use crate::json::{WithFigures, with_figures};
use crate::report::figures::RooflineFigures;

/// A kernel's counters, as the report has them. All are empty without `--counters`.
#[derive(Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CounterColumns {
    /// Each counter's mean for a dispatch.
    pub counters: BTreeMap<String, Option<Value>>,
    pub counter_sources: BTreeMap<String, Source>,
    pub counter_reasons: BTreeMap<String, String>,
    #[serde(serialize_with = "roofline_with_figures")]
    #[cfg_attr(feature = "ts", ts(as = "Option<WithFigures<'static, Roofline, RooflineFigures>>"))]
    pub roofline: Option<Roofline>,
}

fn roofline_with_figures<S: serde::Serializer>(roofline: &Option<Roofline>, serializer: S) -> Result<S::Ok, S::Error> {
    let marked: Option<WithFigures<'_, _, RooflineFigures>> =
        roofline.as_ref().map(|it| with_figures(it, it.figures()));
    marked.serialize(serializer)
}

impl CounterColumns {
    /// The keys of the counters, known or not.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.counters.keys().map(String::as_str)
    }

    pub fn of(kernel: &KernelCounters) -> Self {
        let known = kernel.values.iter().map(|(name, &(value, _))| (name.clone(), Some(value)));
        Self {
            counters: kernel.reasons.keys().map(|name| (name.clone(), None)).chain(known).collect(),
            counter_sources: kernel.values.iter().map(|(name, &(_, source))| (name.clone(), source)).collect(),
            counter_reasons: kernel.reasons.clone(),
            roofline: Roofline::of(kernel),
        }
    }
}

/// The counters that every launcher stored, on the trace's clock, or the reason that one stored nothing.
pub fn of(trace: &Trace) -> Counters {
    let (mut whole, mut by_rank) = (Counters::default(), Vec::new());
    for launcher in trace.launchers.iter().filter(|launcher| launcher.manifest.counters && !launcher.live) {
        let missing = || {
            let message = "clscope was stopped, or failed, before it had stored the counters.";
            Problem::warning(clscope_format::problem::Code::NoCounters, message, "Record again.")
        };
        match launcher.counters().and_then(|stored| stored.ok_or_else(missing)) {
            Ok(Counters { kernels, dispatches, problems }) => {
                let (suffix, start_ns) = (trace.device_suffix(launcher), launcher.ns(0));
                let placed = |kernel: KernelCounters| KernelCounters { device: kernel.device + &suffix, ..kernel };
                whole.kernels.extend(kernels.into_iter().map(placed));
                whole.dispatches.extend(dispatches.into_iter().map(|dispatch| DispatchCounters {
                    start_ns: dispatch.start_ns.saturating_add(start_ns),
                    end_ns: dispatch.end_ns.saturating_add(start_ns),
                    ..dispatch
                }));
                by_rank.push((launcher.manifest.rank, problems));
            }
            Err(problem) => by_rank.push((launcher.manifest.rank, vec![problem])),
        }
    }
    whole.dispatches.extend(trace.import.iter().flat_map(|import| import.dispatches.iter().cloned()));
    whole.dispatches.sort_by_key(|dispatch| dispatch.start_ns);
    whole.problems = crate::problems::once_each(by_rank.into_iter());
    whole
}
