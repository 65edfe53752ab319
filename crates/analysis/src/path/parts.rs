//! Time, by what it went on.

use borsh::{BorshDeserialize, BorshSerialize};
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

/// In JSON, `host_ns` and so on.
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

    /// Those that have any time, the greatest first.
    pub fn ranked(&self) -> Vec<(Part, u64)> {
        let mut parts: Vec<_> = Part::ALL.into_iter().zip(self.0).filter(|&(_, ns)| ns > 0).collect();
        parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        parts
    }

    #[inline]
    pub(crate) fn add(&mut self, part: Part, ns: u64) {
        self.0[part as usize] = self.0[part as usize].saturating_add(ns);
    }

    #[inline]
    pub(crate) fn add_all(&mut self, other: &Self) {
        Part::ALL.into_iter().for_each(|part| self.add(part, other.get(part)));
    }

    /// Adds exactly `ns`: the `known` parts, shrunk if they are more, and what is left over as `rest`.
    #[inline]
    pub(crate) fn fill(&mut self, ns: u64, known: &Self, rest: Part) {
        let total = known.total();
        if total <= ns {
            if total > 0 {
                self.add_all(known);
            }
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

impl Serialize for Parts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Part::ALL.map(|part| (format!("{}_ns", part.name()), self.get(part))))
    }
}
