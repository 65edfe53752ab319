//! Where in a program something happened, and sums that remember where most of it did.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_model::manifest::Site;
use clscope_model::stored;
use clscope_model::{Call, RoutineCall, Run, SiteId};
use serde::Serialize;

/// A call, a kernel, or a line of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Place {
    #[borsh(deserialize_with = "stored::interned")]
    pub call: Option<&'static str>,
    /// When the first such call began, for `clscope calls --from`.
    pub first_ns: Option<u64>,
    /// The call's place in the host code, with `--call-sites`.
    pub site: Option<Site>,
    pub kernel: Option<String>,
    pub build: Option<String>,
    pub device: Option<String>,
    /// The file of the kernel's source.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Where and when a call was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallLocation {
    pub function: Function,
    pub site: Option<SiteId>,
    pub ns: u64,
}

impl CallLocation {
    #[inline]
    pub fn of(call: &Call<'_>) -> Self {
        Self { function: call.function, site: call.site, ns: call.start_ns }
    }

    #[inline(always)]
    pub fn of_routine(call: &RoutineCall) -> Self {
        Self { function: call.function, site: call.site, ns: call.start_ns }
    }

    pub fn place(self, run: &Run) -> Place {
        let site = self.site.map(|site| run.sites[site].clone());
        Place { call: Some(self.function.name()), first_ns: Some(self.ns), site, ..Place::default() }
    }
}

/// How often something happened, and how much time or memory it came to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub count: u64,
    pub amount: u64,
    /// The largest of the amounts that were added singly.
    pub largest: u64,
    /// The first origin is kept out of the map, since it is usually the only one.
    first: Option<(Origin, Sums)>,
    others: BTreeMap<Origin, Sums>,
}

type Origin = (Function, Option<SiteId>);
/// A count, an amount, and the first time.
type Sums = (u64, u64, u64);

impl Tally {
    #[inline]
    pub fn add(&mut self, location: CallLocation, amount: u64) {
        self.largest = self.largest.max(amount);
        self.add_many(location, 1, amount);
    }

    #[inline]
    pub fn add_many(&mut self, location: CallLocation, count: u64, amount: u64) {
        self.count += count;
        self.amount = self.amount.saturating_add(amount);
        let (origin, none) = ((location.function, location.site), (0, 0, location.ns));
        let sums = match self.first.get_or_insert((origin, none)) {
            (first, sums) if *first == origin => sums,
            _ => self.others.entry(origin).or_insert(none),
        };
        *sums = (sums.0 + count, sums.1.saturating_add(amount), sums.2.min(location.ns));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.largest = self.largest.max(other.largest);
        other.locations().for_each(|(location, count, amount)| self.add_many(location, count, amount));
    }

    /// Each call location with its count and amount, the greatest first.
    pub fn locations(&self) -> impl Iterator<Item = (CallLocation, u64, u64)> {
        let location = |(&(function, site), &(count, amount, ns))| (CallLocation { function, site, ns }, count, amount);
        let first = self.first.iter().map(|(origin, sums)| (origin, sums));
        let mut locations: Vec<_> = first.chain(&self.others).map(location).collect();
        locations
            .sort_by_key(|&(location, count, amount)| (Reverse((amount, count)), location.function, location.site));
        locations.into_iter()
    }

    pub fn places(&self, run: &Run) -> Vec<Place> {
        self.locations().map(|(location, ..)| location.place(run)).collect()
    }
}
