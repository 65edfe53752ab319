use std::fs;
use std::mem::MaybeUninit;

use crate::sampler::Mapping;

/// A process's executable mappings, as they are now.
pub fn code_mappings(process: u32) -> Vec<Mapping> {
    let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    let mapping = |line: &str| {
        let mut fields = line.splitn(6, ' ');
        let (span, rights, offset) = (fields.next()?.split_once('-')?, fields.next()?, fields.next()?);
        let hex = |text| u64::from_str_radix(text, 16).ok().filter(|_| rights.contains('x'));
        let path = fields.nth(2).unwrap_or_default().trim_start().to_owned();
        Some(Mapping { span: hex(span.0)?..hex(span.1)?, offset: hex(offset)?, path })
    };
    String::from_utf8_lossy(&maps).lines().filter_map(mapping).collect()
}

pub fn clock_mhz() -> Option<u64> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").ok()?;
    let rate: f64 =
        cpuinfo.lines().find_map(|line| line.strip_prefix("cpu MHz")?.split_once(':')?.1.trim().parse().ok())?;
    Some(rate.round() as u64)
}

/// User and system time of all descendants that have been waited for.
pub fn descendants_cpu_ns() -> u64 {
    cpu_ns(&usage(libc::RUSAGE_CHILDREN))
}

pub(super) fn usage(whose: i32) -> libc::rusage {
    // SAFETY: zeros are a valid `rusage`, and it is valid for writing.
    unsafe {
        let mut usage = MaybeUninit::zeroed().assume_init();
        libc::getrusage(whose, &mut usage);
        usage
    }
}

pub(super) fn cpu_ns(usage: &libc::rusage) -> u64 {
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000)
        .sum()
}

/// Why perf events are refused, as far as the system says.
pub fn perf_setting() -> String {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_else(|_| "absent".to_owned());
    format!("kernel.perf_event_paranoid is {}", level.trim())
}
