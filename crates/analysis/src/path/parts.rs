//! Time, by what it went on.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_store::{Decoder, Encoder};
use serde::{Serialize, Serializer};

macro_rules! parts {
    ($($part:ident $name:literal $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Part { #[default] $($part),* }

        impl Part {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$part),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$part => $name),* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$part => $meaning),* }
            }
        }
    };
}

parts! {
    Host "host" "the program's own code, or sleep",
    Kernels "kernels" "kernels running",
    Transfers "transfers" "data being moved",
    Builds "builds" "compiling programs",
    Setup "setup" "starting the driver; contexts, queues, programs and kernels",
    Allocation "allocation" "creating and releasing memory",
    Calls "calls" "enqueues and other calls",
    Latency "latency" "from an enqueue to its command's start",
    Waiting "waiting" "blocked, with the command already done or not timed",
    Polling "polling" "asking for an event's status, and between the questions",
    Capture "capture" "clscope's own copies, for a capture",
    Paused "paused" "not recorded",
}

/// A time for each [`Part`]. In JSON the keys are `host_ns` and so on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(type = "Record<string, number>"))]
pub struct Parts([u64; Part::ALL.len()]);

impl Parts {
    #[inline]
    pub fn get(&self, part: Part) -> u64 {
        self.0[part as usize]
    }

    #[inline]
    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.into_iter().fold(0, |any, ns| any | ns) == 0
    }

    /// Writes a mask of the parts that have any time, and then their times.
    #[inline]
    pub(crate) fn write(&self, out: &mut Encoder) {
        let mask = self.0.iter().rev().fold(0, |mask, &ns| mask << 1 | u64::from(ns > 0));
        out.number(mask);
        set_bits(mask).for_each(|part| out.number(self.0[part]));
    }

    #[inline]
    pub(crate) fn read(input: &mut Decoder) -> Self {
        let mut parts = Self::default();
        set_bits(input.number()).for_each(|part| parts.0[part] = input.number());
        parts
    }

    /// The parts that have any time, the greatest first.
    pub fn ranked(&self) -> Vec<(Part, u64)> {
        let mut parts: Vec<_> = Part::ALL.into_iter().zip(self.0).filter(|&(_, ns)| ns > 0).collect();
        parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        parts
    }

    #[inline]
    pub(crate) fn add(&mut self, part: Part, ns: u64) {
        self.0[part as usize] = self.0[part as usize].saturating_add(ns);
    }

    /// Adds the parts of a stretch of the run that does not overlap this one, so the sums cannot overflow.
    #[inline(always)]
    pub(crate) fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, ns)| *sum = sum.wrapping_add(ns));
    }

    /// Adds exactly `ns`: the `known` parts, shrunk if they are more, and what is left over as `rest`.
    #[inline(always)]
    pub(crate) fn fill(&mut self, ns: u64, known: &Self, rest: Part) {
        if known.is_empty() { self.add(rest, ns) } else { self.fill_with_known(ns, known, rest) }
    }

    fn fill_with_known(&mut self, ns: u64, known: &Self, rest: Part) {
        let total = known.total();
        if total <= ns {
            self.add_all(known);
            return self.add(rest, ns - total);
        }
        let mut left = ns;
        for (sum, part) in self.0.iter_mut().zip(known.0) {
            let part = ((part as f64 * ns as f64 / total as f64) as u64).min(left);
            (*sum, left) = (sum.saturating_add(part), left - part);
        }
        self.add(rest, left);
    }
}

#[inline]
fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

impl Serialize for Parts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Part::ALL.map(|part| (format!("{}_ns", part.name()), self.get(part))))
    }
}
