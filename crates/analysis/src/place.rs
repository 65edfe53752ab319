//! Where in a program something happened, and sums that remember where most of it did.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_model::manifest::Site;
use clscope_model::stacks::SeenSites;
use clscope_model::stored;
use clscope_model::{Call, KernelId, RoutineCall, Run, SiteId};
use serde::Serialize;

/// A call, a kernel, or a line of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Place {
    #[borsh(deserialize_with = "stored::interned")]
    pub call: Option<&'static str>,
    /// When the first such call began, for `clscope calls --from`.
    pub first_ns: Option<u64>,
    /// The place in the host code of the call, or of most of the kernel's launches.
    pub site: Option<Site>,
    /// Whether none of the calls concerned has a stack, so that the site is that of most calls like them.
    pub site_inferred: bool,
    pub kernel: Option<String>,
    /// The kernel's [`crate::summary::KernelRow::display_name`].
    pub display_name: Option<String>,
    pub build: Option<String>,
    pub device: Option<String>,
    /// The file of the kernel's source.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Place {
    /// The same place, as that of a kernel's launch.
    pub(crate) fn launching(self, kernel: KernelId, run: &Run) -> Self {
        let named = Self {
            kernel: Some(run.kernels[kernel].name.clone()),
            display_name: Some(run.display_name(kernel)),
            ..self
        };
        if named.site.is_some() && !named.site_inferred {
            named
        } else {
            named.inferred(run.sites_of_kernels.get(&kernel), run)
        }
    }

    fn inferred(self, seen: Option<&SeenSites>, run: &Run) -> Self {
        const LEAST_SHARE: f64 = 0.9;
        let site = seen.and_then(SeenSites::commonest).filter(|&(_, share)| share >= LEAST_SHARE);
        Self { site: site.map(|(site, _)| run.sites[site].clone()), site_inferred: site.is_some(), ..self }
    }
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
        let place = Place { call: Some(self.function.name()), first_ns: Some(self.ns), site, ..Place::default() };
        // In an older trace, a call without a site is one that could not be resolved.
        let seen = run.sites_of_functions.get(&self.function).filter(|_| !run.stacks.nodes.is_empty());
        if self.site.is_some() { place } else { place.inferred(seen, run) }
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

    /// The places, the greatest first. Calls that have a stack speak for those of the same function that have none.
    pub fn places(&self, run: &Run) -> Vec<Place> {
        let all = Vec::from_iter(self.locations());
        let stands_for = |location: CallLocation, amount: u64| {
            let seen = location.site.and_then(|site| run.sites_of_functions.get(&location.function)?.of(site));
            seen.map_or(0.0, |seen| amount as f64 * seen.calls as f64 / seen.stacks as f64)
        };
        // For each function, the amount that has no site, and what the amounts that have one stand for.
        let mut functions = BTreeMap::<Function, (u64, Option<f64>)>::new();
        for &(location, _, amount) in all.iter().filter(|_| !run.stacks.nodes.is_empty()) {
            let (unsited, sited) = functions.entry(location.function).or_default();
            match location.site {
                Some(_) => *sited.get_or_insert(0.0) += stands_for(location, amount),
                None => *unsited = amount,
            }
        }
        let with_share = |(location, _, amount): (CallLocation, u64, u64)| match functions.get(&location.function) {
            Some(&(unsited, Some(sited))) => location
                .site
                .map(|_| (amount as f64 + unsited as f64 * stands_for(location, amount) / sited.max(1.0), location)),
            _ => Some((amount as f64, location)),
        };
        let mut places = Vec::from_iter(all.into_iter().filter_map(with_share));
        places.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        places.into_iter().map(|(_, location)| location.place(run)).collect()
    }
}
