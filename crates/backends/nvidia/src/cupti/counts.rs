//! Exact counts for each machine instruction, from a launch of a copy that CUPTI has patched.

use std::ffi::{CStr, c_char};
use std::ptr::null;

use clscope_model::Problem;

use super::{Cupti, Fields, Version};
use crate::attribute::{At, Counts};
use crate::cuda::{Cuda, Handle};
use crate::ffi;

/// CUPTI's names for the metrics, in the order of [`Counts`].
const METRICS: [&CStr; 4] = [
    c"smsp__sass_inst_executed",
    c"smsp__sass_thread_inst_executed",
    c"smsp__sass_sectors_mem_global",
    c"smsp__sass_sectors_mem_global_ideal",
];

#[repr(C)]
struct Properties {
    chip: *const c_char,
    name: *const c_char,
    id: u64,
    descriptions: [usize; 2],
}

#[repr(C)]
struct Configuration {
    count: usize,
    /// Each metric's id, and 0 for a sum over the whole GPU.
    metrics: *const [u64; 2],
    device: u32,
}

#[repr(C)]
struct Enable {
    context: Handle,
    patches_lazily: u8,
}

/// What has been counted, and where to put it.
#[repr(C)]
struct Extent<T> {
    context: Handle,
    records: usize,
    values_each: usize,
    output: T,
}

/// `CUpti_SassMetrics_Data`
#[repr(C)]
struct Record {
    size: usize,
    private: usize,
    cubin_checksum: u32,
    function_index: u32,
    function: *const c_char,
    offset: u32,
    /// Each metric's id, and its value.
    values: *mut [u64; 2],
}

impl Cupti {
    /// Counts a kernel's instructions. `launch` launches it once, and waits. Only the first kernel launched is patched.
    ///
    /// Load its module before this. After sampling, CUPTI may leave one that is loaded in here unpatched.
    pub fn count(&self, cuda: &Cuda, launch: impl FnOnce() -> Result<(), Problem>) -> Result<Vec<At<Counts>>, Problem> {
        self.require(Version::COUNTS_INSTRUCTIONS, "counting instructions")?;
        let context = cuda.context;
        // SAFETY: the fields are each function's, and the lists are as long as said.
        unsafe {
            let chip = self.chip(cuda)?;
            let mut metrics = Vec::new();
            for name in METRICS {
                let asked = Properties { chip, name: name.as_ptr(), id: 0, descriptions: [0; 2] };
                metrics.push([self.call("cuptiSassMetricsGetProperties", asked, 0)?.id, 0]);
            }
            let configuration =
                Configuration { count: metrics.len(), metrics: metrics.as_ptr(), device: cuda.device as u32 };
            self.call("cuptiSassMetricsSetConfig", configuration, 4)?;
            self.call("cuptiSassMetricsEnable", Enable { context, patches_lazily: 1 }, 7)?;
            launch()?;

            let asked = Extent { context, records: 0, values_each: 0, output: () };
            let Extent { records: count, values_each, .. } =
                self.call("cuptiSassMetricsGetDataProperties", asked, 0)?;
            // Another process may be waiting for the GPU's profiler. If this fails, it is freed when this one ends.
            let release = || {
                _ = self.call("cuptiSassMetricsDisable", Fields(context, 0_usize, (), ()), 0);
                _ = self.call("cuptiSassMetricsUnsetConfig", cuda.device as u32, 4);
            };
            if count == 0 {
                release();
                return Ok(Vec::new());
            }
            let mut values = vec![vec![[0_u64; 2]; values_each]; count];
            let record = |values: &mut Vec<[u64; 2]>| Record {
                size: size_of::<Record>(),
                private: 0,
                cubin_checksum: 0,
                function_index: 0,
                function: null(),
                offset: 0,
                values: values.as_mut_ptr(),
            };
            let mut records: Vec<_> = values.iter_mut().map(record).collect();
            // This block's stated size leaves out its last field.
            let flush = Extent { context, records: count, values_each, output: records.as_mut_ptr() };
            self.call("cuptiSassMetricsFlushData", flush, size_of::<usize>())?;

            let counted = |(record, values): (&Record, &Vec<[u64; 2]>)| {
                let sum = |metric: usize| {
                    values.iter().filter(|[id, _]| *id == metrics[metric][0]).map(|[_, value]| value).sum()
                };
                let seen = Counts { instructions: sum(0), lanes: sum(1), sectors: sum(2), ideal_sectors: sum(3) };
                At { function: ffi::text(record.function), offset: record.offset.into(), seen }
            };
            let counts = records.iter().zip(&values).map(counted).collect();
            release();
            Ok(counts)
        }
    }
}
