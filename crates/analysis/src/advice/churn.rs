//! `object-churn`: queues, contexts and kernels that are made again and again as the program works.

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns};
use clscope_model::{Call, KernelId, Run, count_of};
use rustc_hash::FxHashMap;

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::place::{CallLocation, Tally};

/// A release may wait for commands, which is not its own cost. So it counts as no more than this many creations.
const MOST_CREATIONS_IN_A_RELEASE: u64 = 2;

const KINDS: [(Object, Function, &str); 3] = [
    (
        Object::Queue,
        clReleaseCommandQueue,
        "Create one queue and pass it on. A library makes its own wherever it is not given one.",
    ),
    (Object::Context, clReleaseContext, "Create the context once, with its programs and buffers, and keep it."),
    (
        Object::Kernel,
        clReleaseKernel,
        "Create each kernel once, and keep it. In pyopencl, each program.name creates one.",
    ),
];

#[derive(Default)]
struct Kind {
    again: Tally,
    releases: u64,
    releases_ns: u64,
}

#[derive(Default)]
pub struct Churn {
    kinds: [Kind; KINDS.len()],
    commands: u64,
    /// By process, kind and kernel: how many commands and releases there had been at the latest creation.
    latest: FxHashMap<(usize, usize, Option<KernelId>), [u64; 2]>,
}

impl Churn {
    #[inline(always)]
    pub fn enqueued(&mut self) {
        self.commands += 1;
    }

    #[inline(always)]
    pub fn released(&mut self, function: Function, ns: u64) {
        if let Some(kind) =
            KINDS.iter().position(|&(_, release, _)| release == function).map(|kind| &mut self.kinds[kind])
        {
            let most_ns = kind
                .again
                .amount
                .checked_div(kind.again.count)
                .unwrap_or(0)
                .saturating_mul(MOST_CREATIONS_IN_A_RELEASE);
            (kind.releases, kind.releases_ns) = (kind.releases + 1, kind.releases_ns.saturating_add(ns.min(most_ns)));
        }
    }

    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        let (spec, ns) = (call.function.spec(), call.duration_ns().unwrap_or(0));
        self.commands += u64::from(spec.queue.is_some() && spec.event.is_some());
        self.released(call.function, ns);
        let kind = KINDS.iter().position(|&(object, ..)| spec.returns == Returns::Handle(object));
        let Some((kind, finish)) = kind.zip(call.finish).filter(|_| call.succeeded() && call.function != clCloneKernel)
        else {
            return;
        };
        let kernel = call
            .objects
            .kernel(finish.returned)
            .and_then(|kernel| kernel.id)
            .filter(|_| KINDS[kind].0 == Object::Kernel);
        // Many that are made in setting up, or that all stay in use, are no churn.
        let now = [self.commands, self.kinds[kind].releases];
        if self
            .latest
            .insert((call.process, kind, kernel), now)
            .is_some_and(|then| then[0] < now[0] && then[1] < now[1])
        {
            self.kinds[kind].again.add(CallLocation::of(call), ns);
        }
    }

    pub fn findings(&self, scale: Scale, run: &Run) -> impl Iterator<Item = Finding> {
        self.kinds.iter().zip(KINDS).filter_map(move |(Kind { again, releases_ns, .. }, (object, _, fix))| {
            let mut time = again.clone();
            time.amount = time.amount.saturating_add(*releases_ns);
            let message = format!(
                "{} took the place of one that the program had released.",
                count_of(again.count, &format!("new {}", object.name()))
            );
            (again.count >= Scale::TIMES && scale.is_habit(&time, Confidence::Shown)).then(|| {
                Finding::of(Rule::ObjectChurn, &time, run, message, fix)
                    .with("to create and release each", Figure::Ns(time.amount / again.count))
            })
        })
    }
}
