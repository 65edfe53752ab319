//! What each kind of work costs on a device, by a short benchmark.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;

use clscope_format::api::cl;
use clscope_model::Problem;
use clscope_replay::{Buffer, Kernel, OrProblem, Program, ReplayDevice, turns};
use serde::{Deserialize, Serialize};

const SOURCE: &str = include_str!("weights.cl");
/// The steps in a benchmark's loop, as in `weights.cl`.
const STEPS: u64 = 8;
const STREAMED_BY_ITEM: u64 = 32;
const WIDE_LANES: f64 = 8.0;
const LONG_ENOUGH_NS: u64 = 2_000_000;
const RUNS: usize = 5;
/// The size of the bandwidth benchmark's data, which is well past any cache.
const STREAMED_BYTES: u64 = 512 << 20;

/// Nanoseconds of the whole device's time, with every part of it busy, for one work-item to do one of these.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Weights {
    /// A multiply-add.
    pub arithmetic: f64,
    /// One lane of a multiply-add on vectors.
    pub wide_arithmetic: f64,
    /// A multiply-add on doubles; `None` if the device has none.
    pub double_arithmetic: Option<f64>,
    pub divide: f64,
    pub divide_integers: f64,
    pub root: f64,
    pub transcendental: f64,
    /// A `native_` function.
    pub native: f64,
    /// A conversion with a stated rounding mode.
    pub rounding: f64,
    pub local_access: f64,
    pub barrier: f64,
    pub cached_access: f64,
    pub global_atomic: f64,
    pub local_atomic: f64,
    /// Moving one byte to or from the device's memory.
    pub byte: f64,
    /// A whole kernel that does next to nothing.
    pub launch: f64,
}

impl Weights {
    /// A device's weights. They are measured once for each device and driver, if there is a `cache` folder to keep them
    /// in.
    pub fn of(device: &ReplayDevice, cache: Option<&Path>) -> Result<Self, Problem> {
        let mut hasher = DefaultHasher::new();
        (
            SOURCE,
            &device.name,
            &device.platform,
            device.text(cl::DRIVER_VERSION),
            device.number(cl::DEVICE_MAX_COMPUTE_UNITS),
        )
            .hash(&mut hasher);
        let file = cache.map(|folder| folder.join(format!("weights-{:016x}.json", hasher.finish())));
        // Workers that run side by side would each measure the device.
        turns::give_up();
        let _lock = cache.and_then(|folder| turns::wait_for(&folder.join("weights.lock")));
        if let Some(kept) = file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok()) {
            return Ok(kept);
        }
        let weights = Self::measure(device)?;
        // Without the cache, the next run only takes longer.
        let _ = cache.zip(file).map(|(folder, file)| {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(&serde_json::to_vec_pretty(&weights)?)?;
            draft.persist(file).map_err(|failure| failure.error)
        });
        Ok(weights)
    }

    /// The weights for a CPU, whose compiler vectorises the benchmark's arithmetic and seldom a real kernel's. There an
    /// operation costs what a load from the cache does, and local memory is no different from any other.
    pub(super) fn without_vectors(self) -> Self {
        let factor = (self.cached_access / self.arithmetic).max(1.0);
        Self {
            arithmetic: self.arithmetic * factor,
            double_arithmetic: self.double_arithmetic.map(|_| self.arithmetic * factor),
            divide: self.divide * factor,
            root: self.root * factor,
            local_access: self.cached_access,
            ..self
        }
    }

    fn measure(device: &ReplayDevice) -> Result<Self, Problem> {
        let program = device.build_text(SOURCE, "-w")?;
        let limit = |question| device.number(question).unwrap_or(u64::MAX);
        let bytes = STREAMED_BYTES
            .min(limit(cl::DEVICE_MAX_MEM_ALLOC_SIZE))
            .min(limit(cl::DEVICE_GLOBAL_MEM_SIZE) / 8)
            .max(1 << 20)
            >> 20
            << 20;
        let group = limit(cl::DEVICE_MAX_WORK_GROUP_SIZE).min(if device.is_cpu() { 64 } else { 256 });
        let items = device.number(cl::DEVICE_MAX_COMPUTE_UNITS).unwrap_or(1).max(1) * 32 * group;
        let benchmark = Benchmark { program, data: device.buffer(&vec![0; bytes as usize])?, items, group };
        let each = |name| benchmark.step(name);
        Ok(Self {
            arithmetic: each("arithmetic")?,
            wide_arithmetic: each("wide_arithmetic")? / WIDE_LANES,
            double_arithmetic: each("double_arithmetic").ok(),
            divide: each("divide")?,
            divide_integers: each("divide_integers")?,
            root: each("root")?,
            transcendental: each("transcendental")?,
            native: each("native")?,
            rounding: each("rounding")?,
            local_access: each("local_access")?,
            barrier: each("wait")?,
            cached_access: each("cached_access")?,
            global_atomic: each("global_atomic")?,
            local_atomic: each("local_atomic")?,
            byte: benchmark.stream(bytes / STREAMED_BY_ITEM)? / bytes as f64,
            launch: benchmark.stream(1)?,
        })
    }
}

struct Benchmark<'a> {
    program: Program<'a>,
    data: Buffer,
    items: u64,
    group: u64,
}

fn time(kernel: &Kernel<'_>, items: u64, group: Option<&[u64]>) -> Result<u64, Problem> {
    kernel.launch([0; 3], &[items], group).map(|span| span.end - span.start).or_problem("measuring the device")
}

/// The least of several runs' times, since whatever else the machine does can only add to one.
fn least(run: impl Fn() -> Result<u64, Problem>) -> Result<f64, Problem> {
    (0..RUNS).try_fold(u64::MAX, |least, _| Ok(least.min(run()?))).map(|ns| ns.max(1) as f64)
}

impl Benchmark<'_> {
    fn step(&self, name: &str) -> Result<f64, Problem> {
        let kernel = self.program.kernel(name)?;
        kernel.set_buffer(0, &self.data)?;
        kernel.set_bytes(2, &1_i32.to_ne_bytes())?;
        let run = |rounds: i32| {
            kernel.set_bytes(1, &rounds.to_ne_bytes())?;
            time(&kernel, self.items, Some(&[self.group]))
        };
        // The first launch may include compiling. A compiler may also see through the loop, and so leave nothing to time.
        let mut rounds = run(1).map(|_| 4)?;
        while rounds < 1 << 14 && run(rounds)? < LONG_ENOUGH_NS {
            rounds *= 4;
        }
        Ok(least(|| run(rounds))? / (self.items * STEPS * rounds as u64) as f64)
    }

    fn stream(&self, items: u64) -> Result<f64, Problem> {
        let kernel = self.program.kernel("stream")?;
        kernel.set_buffer(0, &self.data)?;
        least(|| time(&kernel, items, None))
    }
}
