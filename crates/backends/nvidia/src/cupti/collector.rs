//! Reads the whole GPU's counters at intervals. Unlike NVIDIA's other tools, this sees OpenCL's kernels.

use std::ffi::{CString, c_char};
use std::ops::Range;
use std::ptr::{null, null_mut};

use clscope_format::clock::Clock;
use clscope_model::Problem;
use clscope_model::counters::{Quantity, RawCounters, Reading};

use super::{Cupti, Fields, Version};
use crate::cuda::{Cuda, Handle};
use crate::{cannot_sample, ffi};

const PM_SAMPLING: usize = 1;
/// CUPTI drops the waiting readings that do not fit into a batch.
pub const READINGS_AT_ONCE: u32 = 4000;
const HARDWARE_BUFFER_BYTES: usize = 256 << 20;

/// The names under which chips may have each metric, and how it is summed over their parts. The most wanted come first.
const METRICS: [(&[&str], &str); 10] = [
    (&["dram__bytes_read", "dram__bytes_op_read"], "sum"),
    (&["dram__bytes_write", "dram__bytes_op_write"], "sum"),
    (&["sm__inst_executed_realtime"], "sum"),
    (&["sm__cycles_elapsed"], "avg"),
    (&["sm__cycles_active"], "avg"),
    (&["sm__warps_active"], "avg.pct_of_peak_sustained_elapsed"),
    (&["lts__t_sectors"], "sum"),
    (&["lts__average_t_sector_hit_rate_realtime"], "ratio"),
    (&["l1tex__t_sectors_lookup_hit"], "sum"),
    (&["l1tex__t_sectors_lookup_miss"], "sum"),
];

/// CUPTI's object for working out metrics.
#[derive(Clone, Copy)]
struct Host<'a>(&'a Cupti, Handle);

// SAFETY: it only does sums on a batch, with no CUDA context, and one thread uses it at a time.
unsafe impl Sync for Host<'_> {}

pub struct Collector<'a> {
    evaluator: Evaluator<'a>,
    sampler: Handle,
    /// The batch that was decoded last, and is yet to be evaluated.
    decoded: Batch,
    spare: Batch,
    /// Buffers that CUPTI keeps pointers into.
    _lent: [Vec<u8>; 2],
}

struct Evaluator<'a> {
    host: Host<'a>,
    /// The metrics that are read, each with its place in [`METRICS`].
    metrics: Vec<(usize, CString)>,
}

struct Batch {
    image: Vec<u8>,
    /// Each reading's time, on the system's monotonic clock.
    spans: Vec<Range<u64>>,
}

fn pointers(metrics: &[(usize, CString)]) -> Vec<*const c_char> {
    metrics.iter().map(|(_, name)| name.as_ptr()).collect()
}

impl Cupti {
    /// How far CUPTI's clock is ahead of the system's monotonic one.
    ///
    /// Its clock is the host's wall clock. That of OpenCL's events looks the same, but is the GPU's, and drifts away.
    fn clocks_lead(&self) -> Result<i64, Problem> {
        let mut tightest = (u64::MAX, 0);
        for _ in 0..3 {
            let (before, mut ns) = (Clock::System.ticks(), 0);
            // SAFETY: the output is a number.
            unsafe { self.cuptiGetTimestamp(&mut ns) }.map_err(|failure| self.problem(failure))?;
            let after = Clock::System.ticks();
            tightest = tightest.min((after - before, ns.wrapping_sub(before.midpoint(after)) as i64));
        }
        Ok(tightest.1)
    }
}

impl<'a> Host<'a> {
    fn new(cupti: &'a Cupti, chip: *const c_char, availability: &[u8]) -> Result<Self, Problem> {
        // The last two are the place for the host, and the name of a ready-made set of metrics.
        let fields = Fields(PM_SAMPLING, chip, availability.as_ptr(), [null_mut(); 2]);
        let padding = cupti.version.lacks(Version::HAS_METRIC_SETS, size_of::<usize>());
        // SAFETY: the fields are the function's.
        Ok(Self(cupti, unsafe { cupti.call("cuptiProfilerHostInitialize", fields, padding) }?.3[0]))
    }

    /// The chip's own name for each of the metrics that it has. Those of its "triage" groups are made to fit together.
    fn metrics(self) -> Result<Vec<(usize, CString)>, Problem> {
        let mut names = Vec::new();
        for kind in 0..2_usize {
            // SAFETY: the fields are the function's, and it gives a list as long as it says.
            unsafe {
                let Fields(.., list, count) = self.0.call(
                    "cuptiProfilerHostGetBaseMetrics",
                    Fields(self.1, kind, null::<*const c_char>(), 0_usize),
                    0,
                )?;
                names.extend((0..count).map(|index| ffi::text(*list.add(index))));
            }
        }
        let find = |base: &&str| {
            let in_group = names.iter().find(|name| name.contains("Triage") && name.rsplit('.').next() == Some(base));
            in_group.or_else(|| names.iter().find(|name| name == base))
        };
        let metric = |(place, (bases, sum)): (usize, &(&[&str], &str))| {
            Some((place, CString::new(format!("{}.{sum}", bases.iter().find_map(find)?)).ok()?))
        };
        Ok(METRICS.iter().enumerate().filter_map(metric).collect())
    }

    /// The configuration image for these metrics; `None` unless the hardware can count them all at once. The host can
    /// be configured only once.
    fn configure(self, metrics: &[(usize, CString)]) -> Option<Vec<u8>> {
        let (Self(cupti, host), names) = (self, pointers(metrics));
        // SAFETY: the fields are each function's, and the lists are as long as said.
        unsafe {
            cupti.call("cuptiProfilerHostConfigAddMetrics", Fields(host, names.as_ptr(), names.len(), ()), 0).ok()?;
            let mut image =
                vec![0_u8; cupti.call("cuptiProfilerHostGetConfigImageSize", Fields(host, 0_usize, (), ()), 0).ok()?.1];
            cupti.call("cuptiProfilerHostGetConfigImage", Fields(host, image.len(), image.as_mut_ptr(), ()), 0).ok()?;
            let passes = cupti
                .call("cuptiProfilerHostGetNumOfPasses", Fields(image.len(), image.as_mut_ptr(), 0_usize, ()), 0)
                .ok()?
                .2;
            (passes == 1).then_some(image)
        }
    }
}

impl<'a> Collector<'a> {
    pub fn start(cupti: &'a Cupti, cuda: &Cuda, interval_ns: u64) -> Result<Self, Problem> {
        const IN_CYCLES: u32 = 0;
        const IN_NANOSECONDS: u32 = 1;
        const KEEP_OLDEST: u32 = 0;
        cupti.initialize()?;
        let (device, chip) = (cuda.device as usize, cupti.chip(cuda)?);
        // SAFETY: the fields are each function's, and the lists are as long as said.
        unsafe {
            let size = cupti
                .call("cuptiPmSamplingGetCounterAvailability", Fields(device, 0_usize, null_mut::<u8>(), ()), 0)?
                .1;
            let mut availability = vec![0; size];
            cupti.call(
                "cuptiPmSamplingGetCounterAvailability",
                Fields(device, size, availability.as_mut_ptr(), ()),
                0,
            )?;

            let mut metrics = Host::new(cupti, chip, &availability)?.metrics()?;
            let (host, configuration) = loop {
                let host = Host::new(cupti, chip, &availability)?;
                match host.configure(&metrics) {
                    Some(configuration) => break (host, configuration),
                    None => _ = metrics.pop().ok_or_else(|| cannot_sample("the GPU has none of the counters"))?,
                }
            };
            let sampler = cupti.call("cuptiPmSamplingEnable", Fields(device, null_mut(), (), ()), 0)?.1;
            let sizes = [configuration.len(), configuration.as_ptr() as usize, HARDWARE_BUFFER_BYTES];
            let configure = |unit| {
                let padding = cupti.version.lacks(Version::HAS_APPEND_MODE, size_of_val(&KEEP_OLDEST));
                cupti.call(
                    "cuptiPmSamplingSetConfig",
                    Fields(sampler, sizes, interval_ns, [unit, KEEP_OLDEST]),
                    padding,
                )
            };
            // Turing and the A100 count only cycles, which take about a nanosecond.
            configure(IN_NANOSECONDS).or_else(|problem| configure(IN_CYCLES).map_err(|_| problem))?;
            let names = pointers(&metrics);
            let asked = Fields(sampler, [names.as_ptr() as usize, names.len()], READINGS_AT_ONCE, 0_usize);
            let size = cupti.call("cuptiPmSamplingGetCounterDataSize", asked, 0)?.3;
            let [decoded, spare] = [(); 2].map(|()| Batch { image: vec![0; size], spans: Vec::new() });
            cupti.call("cuptiPmSamplingStart", sampler, 0)?;
            let evaluator = Evaluator { host, metrics };
            Ok(Self { evaluator, sampler, decoded, spare, _lent: [availability, configuration] })
        }
    }

    /// Decodes the readings that are waiting, and shows `each` those of the call before. Either takes about half of the
    /// shortest interval for a reading, so one after the other they would fall behind the GPU.
    pub fn read(&mut self, each: &mut dyn FnMut(Reading)) -> Result<(), Problem> {
        let Self { evaluator, sampler, decoded, spare, .. } = self;
        let readings = std::thread::scope(|scope| {
            let evaluating = scope.spawn(|| evaluator.readings(decoded));
            spare.decode(evaluator.host.0, *sampler)?;
            evaluating.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        std::mem::swap(decoded, spare);
        readings.into_iter().for_each(each);
        Ok(())
    }

    pub fn stop(mut self, each: &mut dyn FnMut(Reading)) -> Result<(), Problem> {
        let cupti = self.evaluator.host.0;
        // SAFETY: as in `start`.
        unsafe { cupti.call("cuptiPmSamplingStop", self.sampler, 0) }?;
        self.read(each)?;
        self.evaluator.readings(&self.decoded)?.into_iter().for_each(each);
        // SAFETY: as above.
        unsafe { cupti.call("cuptiPmSamplingDisable", self.sampler, 0) }.map(drop)
    }
}

impl Batch {
    fn decode(&mut self, cupti: &Cupti, sampler: Handle) -> Result<(), Problem> {
        let (start, size, lead) = (self.image.as_mut_ptr(), self.image.len(), cupti.clocks_lead()?);
        self.spans.clear();
        // SAFETY: the fields are each function's, and the image is as long as said.
        unsafe {
            cupti.call("cuptiPmSamplingCounterDataImageInitialize", Fields(sampler, size, start, ()), 0)?;
            cupti.call("cuptiPmSamplingDecodeData", Fields(sampler, [start as usize, size], 0_u32, 0_u8), 3)?;
            let [.., completed] =
                cupti.call("cuptiPmSamplingGetCounterDataInfo", Fields(start, size, [0_usize; 3], ()), 0)?.2;
            for index in 0..completed {
                let asked = Fields(sampler, [start as usize, size, index], [0_u64; 2], ());
                let [begin, end] = cupti.call("cuptiPmSamplingCounterDataGetSampleInfo", asked, 0)?.2;
                self.spans.push(begin.saturating_add_signed(-lead)..end.saturating_add_signed(-lead));
            }
        }
        Ok(())
    }
}

impl Evaluator<'_> {
    fn readings(&self, batch: &Batch) -> Result<Vec<Reading>, Problem> {
        let (Host(cupti, host), names) = (self.host, pointers(&self.metrics));
        let mut values = vec![0.0; names.len()];
        let reading = |(index, span): (usize, &Range<u64>)| {
            let place = [batch.image.as_ptr() as usize, batch.image.len(), index];
            let asked = Fields(host, place, [names.as_ptr() as usize, names.len()], values.as_mut_ptr());
            // SAFETY: the fields are the function's, and the lists are as long as said.
            unsafe { cupti.call("cuptiProfilerHostEvaluateToGpuValues", asked, 0) }?;
            Ok(Reading { span: span.clone(), amounts: self.raw_counters(&values, span.end.saturating_sub(span.start)) })
        };
        batch.spans.iter().enumerate().map(reading).collect()
    }

    fn raw_counters(&self, values: &[f64], ns: u64) -> RawCounters {
        use Quantity::*;
        let mut all = [f64::NAN; METRICS.len()];
        // A rate is NaN where there was nothing to count.
        self.metrics
            .iter()
            .zip(values)
            .for_each(|(&(place, _), &value)| all[place] = if value.is_nan() { 0.0 } else { value });
        let [read, written, instructions, cycles, active, warps_percent, l2, l2_rate, l1_hits, l1_misses] = all;
        let (ns_per_cycle, mut amounts) = (ns as f64 / cycles.max(1.0), RawCounters::UNKNOWN);
        let quantities =
            [DramReadBytes, DramWriteBytes, Instructions, BusyNs, OccupiedNs, L2Lookups, L2Hits, L1Hits, L1Lookups];
        let found = [
            read,
            written,
            instructions,
            active * ns_per_cycle,
            warps_percent / 100.0 * ns as f64,
            l2,
            l2 * l2_rate,
            l1_hits,
            l1_hits + l1_misses,
        ];
        quantities.into_iter().zip(found).for_each(|(quantity, amount)| amounts[quantity] = amount);
        amounts
    }
}
