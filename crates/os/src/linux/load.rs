//! How busy the cores that this process may use have been.

use std::fs;

/// Over fewer ticks of the kernel's accounting than this, in all cores together, a share is too coarse.
const LEAST_TICKS: u64 = 40;

/// The kernel's counts for those cores at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CoreTimes {
    cores: u32,
    idle_ticks: u64,
    all_ticks: u64,
}

impl CoreTimes {
    pub fn now() -> Option<Self> {
        // SAFETY: zeros are an empty set, which is valid for writing.
        let allowed = unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then_some(set)?
        };
        // SAFETY: the core lies within the set.
        let is_allowed = |core| core < libc::CPU_SETSIZE as usize && unsafe { libc::CPU_ISSET(core, &allowed) };
        Some(Self::parse(&fs::read_to_string("/proc/stat").ok()?, is_allowed))
    }

    fn parse(stat: &str, is_allowed: impl Fn(usize) -> bool) -> Self {
        let mut sum = Self::default();
        for (core, counts) in stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' ')) {
            // The eighth is the time that a hypervisor took. Guests' times follow, which the first two hold already.
            let ticks: Vec<u64> = counts.split(' ').take(8).map_while(|ticks| ticks.parse().ok()).collect();
            if let (true, [_, _, _, idle, for_disks, ..]) = (core.parse().is_ok_and(&is_allowed), &ticks[..]) {
                (sum.cores, sum.idle_ticks) = (sum.cores + 1, sum.idle_ticks + idle + for_disks);
                sum.all_ticks += ticks.iter().sum::<u64>();
            }
        }
        sum
    }

    /// The number of cores, and the share of their time since `earlier` in which they were not idle.
    pub fn busy_since(self, earlier: Self) -> Option<(u32, f64)> {
        let all = self.all_ticks.checked_sub(earlier.all_ticks).filter(|&ticks| ticks >= LEAST_TICKS)?;
        let idle = self.idle_ticks.saturating_sub(earlier.idle_ticks).min(all);
        (self.cores == earlier.cores).then_some((self.cores, 1.0 - idle as f64 / all as f64))
    }
}

#[test]
fn only_the_allowed_cores_count_and_stolen_time_is_busy() {
    let times = |second: &str| {
        let stat = format!("cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 900 0 0 0 0 0 0 0 0 0\ncpu1 {second}\nctxt 5\n");
        CoreTimes::parse(&stat, |core| core == 1)
    };
    let earlier = times("10 0 0 10 0 0 0 0 0 0");
    assert_eq!(times("50 0 10 30 5 0 0 25 40 0").busy_since(earlier), Some((1, 0.75)));
    assert_eq!(earlier.busy_since(earlier), None);
}
