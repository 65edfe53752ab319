//! Where in a program something happened, and sums that remember where most of it did.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_model::manifest::Site;
use clscope_model::stored;
use clscope_model::{Call, Run, SiteId};
use serde::Serialize;

/// A call, a kernel, or a line of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Place {
    #[borsh(deserialize_with = "stored::interned")]
    pub call: Option<&'static str>,
    /// When the first such call began, for `clscope calls --from`.
    pub first_ns: Option<u64>,
    /// In the host code, with `--call-sites`.
    pub site: Option<Site>,
    pub kernel: Option<String>,
    pub build: Option<String>,
    pub device: Option<String>,
    /// In the kernel's source.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// One call, as little of it as names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
    pub function: Function,
    pub site: Option<SiteId>,
    pub ns: u64,
}

impl Spot {
    #[inline]
    pub fn of(call: &Call<'_>) -> Self {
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
    /// Of the amounts that were added singly.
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
    pub fn add(&mut self, spot: Spot, amount: u64) {
        self.largest = self.largest.max(amount);
        self.add_many(spot, 1, amount);
    }

    #[inline]
    pub fn add_many(&mut self, spot: Spot, count: u64, amount: u64) {
        self.count += count;
        self.amount = self.amount.saturating_add(amount);
        let (origin, none) = ((spot.function, spot.site), (0, 0, spot.ns));
        let sums = match self.first.get_or_insert((origin, none)) {
            (first, sums) if *first == origin => sums,
            _ => self.others.entry(origin).or_insert(none),
        };
        *sums = (sums.0 + count, sums.1.saturating_add(amount), sums.2.min(spot.ns));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.largest = self.largest.max(other.largest);
        other.spots().for_each(|(spot, count, amount)| self.add_many(spot, count, amount));
    }

    /// Each with its count and amount, the greatest first.
    pub fn spots(&self) -> impl Iterator<Item = (Spot, u64, u64)> {
        let spot = |(&(function, site), &(count, amount, ns))| (Spot { function, site, ns }, count, amount);
        let first = self.first.iter().map(|(origin, sums)| (origin, sums));
        let mut spots: Vec<_> = first.chain(&self.others).map(spot).collect();
        spots.sort_by_key(|&(spot, count, amount)| (Reverse((amount, count)), spot.function, spot.site));
        spots.into_iter()
    }

    pub fn places(&self, run: &Run) -> Vec<Place> {
        self.spots().map(|(spot, ..)| spot.place(run)).collect()
    }
}
