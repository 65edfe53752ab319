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
    Capture "capture" "clscope's own copies for a capture, and its hashes",
    Paused "paused" "not recorded",
    Recording "recording" "what clscope added to the loop, by estimate",
}

/// A time for each [`Part`]. In JSON the keys are `host_ns` and so on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(type = "Record<string, number>"))]
pub struct Parts {
    times: [u64; Part::ALL.len()],
    /// A bit for each part that has any time. Most have none, and a step is too brief to look at them all.
    mask: u16,
}

impl Parts {
    #[inline]
    pub fn get(&self, part: Part) -> u64 {
        self.times[part as usize]
    }

    #[inline]
    pub fn total(&self) -> u64 {
        set_bits(self.mask).map(|part| self.times[part]).fold(0, u64::saturating_add)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.mask == 0
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        set_bits(std::mem::take(&mut self.mask)).for_each(|part| self.times[part] = 0);
    }

    #[inline(always)]
    pub(crate) fn write(&self, out: &mut Encoder) {
        out.number(self.mask.into());
        set_bits(self.mask).for_each(|part| out.number(self.times[part]));
    }

    /// Reads into parts that are empty.
    #[inline(always)]
    pub(crate) fn read(&mut self, input: &mut Decoder) {
        self.mask = input.number() as u16;
        set_bits(self.mask).for_each(|part| self.times[part] = input.number());
    }

    /// The parts that have any time, the greatest first.
    pub fn ranked(&self) -> Vec<(Part, u64)> {
        let mut parts: Vec<_> = Part::ALL.into_iter().zip(self.times).filter(|&(_, ns)| ns > 0).collect();
        parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        parts
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, part: Part, ns: u64) {
        self.add_at(part as usize, ns);
    }

    #[inline(always)]
    fn add_at(&mut self, part: usize, ns: u64) {
        self.times[part] = self.times[part].saturating_add(ns);
        self.mask |= u16::from(ns > 0) << part;
    }

    #[inline(always)]
    pub(crate) fn add_all(&mut self, other: &Self) {
        set_bits(other.mask).for_each(|part| self.add_at(part, other.times[part]));
    }

    /// Takes up to `ns` away, from each of these parts in turn. Returns how much it took.
    pub(crate) fn take(&mut self, parts: &[Part], ns: u64) -> u64 {
        let mut left = ns;
        for &part in parts {
            let taken = self.get(part).min(left);
            (self.times[part as usize], left) = (self.get(part) - taken, left - taken);
            self.mask &= !(u16::from(self.get(part) == 0) << part as usize);
        }
        ns - left
    }

    /// Adds exactly `ns`: the `known` parts, shrunk if they are more, and what is left over as `rest`.
    #[inline(always)]
    pub(crate) fn fill(&mut self, ns: u64, known: &Self, rest: Part) {
        let total = known.total();
        if total > ns {
            return self.fill_shrunk(ns, known, rest);
        }
        self.add_all(known);
        self.add(rest, ns - total);
    }

    fn fill_shrunk(&mut self, ns: u64, known: &Self, rest: Part) {
        let (total, mut left) = (known.total(), ns);
        for part in set_bits(known.mask) {
            let share = ((known.times[part] as f64 * ns as f64 / total as f64) as u64).min(left);
            self.add_at(part, share);
            left -= share;
        }
        self.add(rest, left);
    }
}

#[inline(always)]
fn set_bits(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = Some(mask.trailing_zeros() as usize).filter(|&lowest| lowest < Part::ALL.len());
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

impl Serialize for Parts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Part::ALL.map(|part| (format!("{}_ns", part.name()), self.get(part))))
    }
}
