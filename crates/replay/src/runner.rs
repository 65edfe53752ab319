//! One version of the kernel on a capture's buffers: its output, and its time.

use std::ops::Range;
use std::time::{Duration, Instant};

use clscope_model::Problem;
use clscope_model::capture::Original;
use serde::{Deserialize, Serialize};

use crate::device::OrProblem;
use crate::{Kernel, Launch, ReplayBuffers, Setting};

pub struct Runner<'a> {
    buffers: &'a ReplayBuffers<'a>,
    kernel: &'a Kernel<'a>,
    original: &'a Original,
    pub local: Option<Vec<u64>>,
    global: Vec<u64>,
    settings: Vec<(usize, Setting)>,
    /// Which objects the last checked run changed.
    written: Option<Vec<bool>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    pub warmup: u32,
    /// The number of timed runs; `None` for as many as fit in a moment.
    pub repeats: Option<u32>,
}

impl Default for Effort {
    fn default() -> Self {
        Self { warmup: 2, repeats: None }
    }
}

const FEWEST_REPEATS: usize = 5;
const MOST_REPEATS: usize = 101;
const MOMENT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub median_ns: u64,
    pub min_ns: u64,
    pub p25_ns: u64,
    pub p75_ns: u64,
    pub max_ns: u64,
    pub repeats: usize,
}

impl Timing {
    /// The quartiles of `times`, which is not empty.
    pub fn of(mut times: Vec<u64>) -> Self {
        times.sort_unstable();
        let [min_ns, p25_ns, median_ns, p75_ns, max_ns] =
            [0, 1, 2, 3, 4].map(|quarter| times[((times.len() - 1) * quarter + 2) / 4]);
        Self { median_ns, min_ns, p25_ns, p75_ns, max_ns, repeats: times.len() }
    }
}

impl Effort {
    /// Enough runs for a time that shares are taken of, where one run took this long.
    pub fn for_a_share_of(ns: u64) -> Self {
        const ALL_NS: u64 = 20_000_000;
        Self { warmup: 1, repeats: Some((ALL_NS / ns.max(1)).clamp(FEWEST_REPEATS as u64, 31) as u32) }
    }

    /// Times several things alternately, so that changes in the machine's speed affect all alike.
    pub fn time<const N: usize>(
        self,
        mut round: impl FnMut() -> Result<[u64; N], Problem>,
    ) -> Result<[Timing; N], Problem> {
        (0..self.warmup).try_for_each(|_| round().map(drop))?;
        let (mut rounds, started) = (Vec::new(), Instant::now());
        let is_enough = |done: usize| match self.repeats {
            Some(repeats) => done >= repeats.max(1) as usize,
            None => done >= MOST_REPEATS || done >= FEWEST_REPEATS && started.elapsed() > MOMENT * N as u32,
        };
        while !is_enough(rounds.len()) {
            rounds.push(round()?);
        }
        Ok(std::array::from_fn(|index| Timing::of(rounds.iter().map(|round| round[index]).collect())))
    }
}

impl<'a> Runner<'a> {
    pub fn new(buffers: &'a ReplayBuffers<'a>, kernel: &'a Kernel<'a>, original: &'a Original) -> Self {
        let Launch { global, local, settings } = Launch::of(original);
        Self { buffers, kernel, original, local, global, settings, written: None }
    }

    pub fn with_launch(&self, launch: &Launch) -> Self {
        let Launch { global, local, settings } = launch.clone();
        Self { local, global, settings, written: None, ..*self }
    }

    fn own_launch(&self) -> Launch {
        Launch { global: self.global.clone(), local: self.local.clone(), settings: self.settings.clone() }
    }

    /// The same kernel with another local size.
    pub fn with_local(&self, local: Option<Vec<u64>>) -> Self {
        self.with_launch(&Launch { local, ..self.own_launch() })
    }

    /// The same runner, for a kernel that is known to change no other objects than these.
    pub fn writing(self, objects: &[bool]) -> Self {
        Self { written: Some(objects.to_vec()), ..self }
    }

    /// Runs on the captured inputs, and returns what every object then holds.
    pub fn output(&mut self) -> Result<Vec<Vec<u8>>, Problem> {
        self.written = None;
        self.time()?;
        self.read_outputs()
    }

    /// What every object holds after a launch. From then on, only those that it changed are restored.
    pub(crate) fn read_outputs(&mut self) -> Result<Vec<Vec<u8>>, Problem> {
        let outputs = self.buffers.outputs()?;
        self.written = Some(self.buffers.changed());
        Ok(outputs)
    }

    pub fn time(&self) -> Result<u64, Problem> {
        self.prepare().and_then(|()| self.fire()).map(|span| span.end - span.start)
    }

    /// Sets the arguments, and puts the inputs back.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.buffers.bind(self.kernel, self.own_launch().local_scale(self.original))?;
        for (index, setting) in &self.settings {
            match setting {
                Setting::Value(bytes) => self.kernel.set_bytes(*index, bytes)?,
                Setting::LocalBytes(size) => self.kernel.set_size(*index, *size)?,
            }
        }
        self.buffers.restore(self.written.as_deref())
    }

    /// Launches the kernel, and returns when it ran. Must follow [`Runner::prepare`].
    pub fn fire(&self) -> Result<Range<u64>, Problem> {
        self.launch().or_problem("running the kernel")
    }

    pub(crate) fn launch(&self) -> Result<Range<u64>, i32> {
        self.kernel.launch(self.buffers.dispatch.global_offset, &self.global, self.local.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_are_those_of_the_times() {
        let timing = Timing::of(vec![50, 10, 40, 20, 30]);
        assert_eq!(
            [timing.min_ns, timing.p25_ns, timing.median_ns, timing.p75_ns, timing.max_ns],
            [10, 20, 30, 40, 50]
        );
        assert_eq!(Timing::of(vec![7]).p75_ns, 7);
    }
}
