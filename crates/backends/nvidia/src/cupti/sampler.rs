//! Samples warps' program counters, with the reason that each was waiting.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr::null;

use clscope_model::Problem;

use super::{Cupti, Fields, Version};
use crate::attribute::{At, Samples};
use crate::cuda::Handle;
use crate::ffi;

const REASON_PREFIX: &str = "smsp__pcsamp_warps_issue_stalled_";
const REASON_LENGTH: usize = 128;
const ADDRESSES_AT_ONCE: usize = 4096;
/// Room for several rounds' samples. CUPTI's own choice is 512 MB, which is slow to set up and to free.
const HARDWARE_BYTES: u64 = 64 << 20;
/// CUPTI's threads would sleep for 100 ms at a time, and sampling cannot end while they do.
const WORKERS_SLEEP_MS: u64 = 2;

/// `CUpti_PCSamplingData`
#[repr(C)]
struct Data {
    size: usize,
    capacity: usize,
    total_samples: u64,
    dropped_samples: u64,
    count: usize,
    remaining: usize,
    range: u64,
    addresses: *mut AddressData,
    foreign_samples: u64,
    is_hardware_full: u8,
}

/// `CUpti_PCSamplingPCData`, as far as all releases have it. They lie [`address_stride`] apart.
#[repr(C)]
struct AddressData {
    size: usize,
    cubin_checksum: u64,
    offset: u64,
    function_index: [u32; 2],
    function: *const c_char,
    reason_count: usize,
    /// Each reason's number, and its samples.
    reasons: *mut [u32; 2],
}

/// `CUpti_PCSamplingConfigurationInfo`
#[repr(C)]
struct Setting {
    kind: u32,
    status: u32,
    value: [u64; 3],
}

pub struct Sampler<'a> {
    cupti: &'a Cupti,
    context: Handle,
    /// The names of the stall reasons, by number.
    reasons: BTreeMap<u32, String>,
    /// A buffer that CUPTI may fill at any time, and one that it fills on request.
    buffers: [*mut Data; 2],
    samples: BTreeMap<(String, u64), Samples>,
    pub dropped: u64,
}

/// The distance between address records. Later releases end the structure with a number, which is padded to a word.
fn address_stride(version: Version) -> usize {
    size_of::<AddressData>() + if version >= Version::CORRELATES_SAMPLES { size_of::<u64>() } else { 0 }
}

/// Allocates a buffer for samples, which is never freed.
fn new_buffer(reasons: usize, version: Version) -> *mut Data {
    let stride = address_stride(version);
    let addresses: *mut AddressData = vec![0_u64; ADDRESSES_AT_ONCE * stride / 8].leak().as_mut_ptr().cast();
    for index in 0..ADDRESSES_AT_ONCE {
        let address = AddressData {
            size: stride,
            cubin_checksum: 0,
            offset: 0,
            function_index: [0; 2],
            function: null(),
            reason_count: 0,
            reasons: vec![0_u64; reasons].leak().as_mut_ptr().cast(),
        };
        // SAFETY: there is room for that many, and the stride keeps them aligned.
        unsafe { addresses.byte_add(index * stride).write(address) };
    }
    Box::leak(Box::new(Data {
        size: size_of::<Data>(),
        capacity: ADDRESSES_AT_ONCE,
        total_samples: 0,
        dropped_samples: 0,
        count: 0,
        remaining: 0,
        range: 0,
        addresses,
        foreign_samples: 0,
        is_hardware_full: 0,
    }))
}

impl<'a> Sampler<'a> {
    /// Enables sampling of each multiprocessor once in `2^period` cycles. Only modules that are loaded later are seen.
    pub fn enable(cupti: &'a Cupti, context: Handle, period: u32) -> Result<Self, Problem> {
        const PERIOD: u32 = 1;
        const HARDWARE_BUFFER_SIZE: u32 = 4;
        const START_AND_STOP: u32 = 6;
        const BUFFER: u32 = 8;
        const WORKERS_SLEEP: u32 = 9;
        let mut count = 0_usize;
        // SAFETY: the fields are each function's, and the lists are as long as said.
        unsafe {
            cupti.call("cuptiPCSamplingEnable", context, 0)?;
            cupti.call("cuptiPCSamplingGetNumStallReasons", Fields(context, &raw mut count, (), ()), 0)?;
            let (mut numbers, mut names) = (vec![0_u32; count], vec![[0 as c_char; REASON_LENGTH]; count]);
            let mut pointers: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
            cupti.call(
                "cuptiPCSamplingGetStallReasons",
                Fields(context, count, numbers.as_mut_ptr(), pointers.as_mut_ptr()),
                0,
            )?;
            let reason = |(number, name): (u32, *mut c_char)| {
                Some((number, ffi::text(name).strip_prefix(REASON_PREFIX)?.to_owned()))
            };
            let reasons = numbers.into_iter().zip(pointers).filter_map(reason).collect();

            let buffers = [(); 2].map(|()| new_buffer(count, cupti.version));
            let set = |settings: &[(u32, u64)]| {
                let setting = |&(kind, value)| Setting { kind, status: 0, value: [value, 0, 0] };
                let mut settings = Vec::from_iter(settings.iter().map(setting));
                let fields = Fields(context, settings.len(), settings.as_mut_ptr(), ());
                cupti.call("cuptiPCSamplingSetConfigurationAttribute", fields, 0).map(drop)
            };
            set(&[
                (PERIOD, period.into()),
                (START_AND_STOP, 1),
                (BUFFER, buffers[0] as u64),
                (HARDWARE_BUFFER_SIZE, HARDWARE_BYTES),
            ])?;
            // Early releases lack this one, and are only slower without it.
            _ = set(&[(WORKERS_SLEEP, WORKERS_SLEEP_MS)]);
            Ok(Self { cupti, context, reasons, buffers, samples: BTreeMap::new(), dropped: 0 })
        }
    }

    /// Samples whatever `work` runs and waits for.
    pub fn sample(&mut self, work: impl FnOnce() -> Result<(), Problem>) -> Result<(), Problem> {
        // SAFETY: the fields are each function's, and the buffer is as large as it says.
        unsafe {
            self.cupti.call("cuptiPCSamplingStart", self.context, 0)?;
            work()?;
            self.cupti.call("cuptiPCSamplingStop", self.context, 0)?;
            loop {
                self.cupti.call("cuptiPCSamplingGetData", Fields(self.context, self.buffers[1], (), ()), 0)?;
                if self.take(self.buffers[1]) == 0 {
                    return Ok(());
                }
            }
        }
    }

    /// Takes a buffer's samples, and returns how many addresses are still to come.
    unsafe fn take(&mut self, buffer: *mut Data) -> usize {
        // SAFETY: the buffer is ours, and CUPTI has filled as much of it as it says.
        unsafe {
            let data = &mut *buffer;
            for index in 0..std::mem::take(&mut data.count).min(ADDRESSES_AT_ONCE) {
                let address = &*data.addresses.byte_add(index * address_stride(self.cupti.version));
                let samples = self.samples.entry((ffi::text(address.function), address.offset)).or_default();
                for &[reason, count] in std::slice::from_raw_parts(address.reasons, address.reason_count) {
                    self.reasons
                        .get(&reason)
                        .into_iter()
                        .for_each(|reason| *samples.entry(reason.clone()).or_default() += u64::from(count));
                }
            }
            self.dropped += std::mem::take(&mut data.dropped_samples);
            data.remaining
        }
    }

    /// Roughly how many samples there are so far.
    pub fn count(&self) -> u64 {
        let all = self.samples.values().flatten();
        all.filter(|(reason, _)| !reason.ends_with(crate::stalls::NOT_ISSUED)).map(|(_, count)| count).sum()
    }

    pub fn finish(&mut self) -> Result<Vec<At<Samples>>, Problem> {
        // SAFETY: as in `sample`.
        unsafe {
            self.cupti.call("cuptiPCSamplingDisable", self.context, 0)?;
            self.take(self.buffers[0]);
        }
        Ok(std::mem::take(&mut self.samples)
            .into_iter()
            .map(|((function, offset), seen)| At { function, offset, seen })
            .collect())
    }
}

#[cfg(all(test, unix, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn samples_are_read_where_each_release_writes_them() {
        // The size of `CUpti_PCSamplingPCData` in the headers of 12.1, 12.3, 12.4 and 13.5.
        for (version, size) in [(18, 56), (21, 56), (22, 64), (130_501, 64)] {
            let library = Box::leak(Box::new(libloading::os::unix::Library::this().into()));
            let cupti = Cupti { library, version: Version(version) };
            let (buffers, reasons) = ([new_buffer(1, cupti.version); 2], BTreeMap::from([(5, "wait".to_owned())]));
            let (context, samples) = (std::ptr::null_mut(), BTreeMap::new());
            let mut sampler = Sampler { cupti: &cupti, context, reasons, buffers, samples, dropped: 0 };
            // SAFETY: this fills the buffer as CUPTI does, by the headers' offsets in words.
            unsafe {
                (*buffers[0]).count = ADDRESSES_AT_ONCE;
                for index in 0..ADDRESSES_AT_ONCE {
                    let words = &mut *(*buffers[0]).addresses.byte_add(index * size).cast::<[usize; 7]>();
                    assert_eq!(words[0], size);
                    (words[2], words[4], words[5]) = (16 * index, c"kernel".as_ptr() as usize, 1);
                    *(words[6] as *mut [u32; 2]) = [5, index as u32];
                }
                sampler.take(buffers[0]);
            }
            assert_eq!(sampler.samples.len(), ADDRESSES_AT_ONCE);
            for ((function, offset), seen) in &sampler.samples {
                assert_eq!((&**function, seen["wait"]), ("kernel", offset / 16));
            }
        }
    }
}
