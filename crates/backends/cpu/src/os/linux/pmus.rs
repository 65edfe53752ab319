//! The performance monitoring units of a hybrid processor, which has one for each kind of core.
//!
//! A hardware event counts on one unit only, and by default on the first. To name another, its number goes into the upper
//! half of the event's `config`, as Linux's `tools/perf/Documentation/intel-hybrid.txt` describes.

use std::fs;
use std::path::Path;

const PMU_SHIFT: u32 = 32;

/// The performance monitoring units of a hybrid CPU's cores. Empty where all cores are alike, since older kernels
/// refuse an event that names its unit.
pub struct CorePmus(Vec<Pmu>);

struct Pmu {
    number: u32,
    /// The unit's processors that are online.
    processors: Vec<i32>,
}

/// The processors in a list such as `0-3,8`.
pub fn processors_in(list: &str) -> Vec<i32> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}

impl CorePmus {
    pub fn of_this_machine() -> Self {
        Self::in_sysfs(Path::new("/sys"))
    }

    fn in_sysfs(root: &Path) -> Self {
        // Only cores' units have `cpus`. Those of caches and memory controllers have `cpumask`.
        let pmu = |folder: fs::DirEntry| {
            let read = |name| fs::read_to_string(folder.path().join(name)).ok();
            Some(Pmu { processors: processors_in(&read("cpus")?), number: read("type")?.trim().parse().ok()? })
        };
        let folders = fs::read_dir(root.join("bus/event_source/devices")).into_iter().flatten().flatten();
        let mut pmus: Vec<_> = folders.filter_map(pmu).collect();
        if pmus.len() < 2 {
            pmus.clear();
        }
        pmus.retain(|pmu| !pmu.processors.is_empty());
        pmus.sort_by_key(|pmu| pmu.number);
        Self(pmus)
    }

    /// The `config` of each event that it takes to count a hardware event on every core.
    pub fn configs(&self, event: u32) -> Vec<u64> {
        if self.0.is_empty() { vec![event.into()] } else { self.0.iter().map(|pmu| pmu.config(event)).collect() }
    }

    /// The `config` of a hardware event on one processor. `None` if no unit covers it.
    pub fn config_on(&self, event: u32, processor: i32) -> Option<u64> {
        let covering = self.0.iter().find(|pmu| pmu.processors.contains(&processor));
        if self.0.is_empty() { Some(event.into()) } else { covering.map(|pmu| pmu.config(event)) }
    }
}

impl Pmu {
    fn config(&self, event: u32) -> u64 {
        u64::from(self.number) << PMU_SHIFT | u64::from(event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INSTRUCTIONS: u32 = 1;

    /// Each unit's name, number, and the file that lists its processors with what that says.
    fn machine(units: &[(&str, u32, &str, &str)]) -> CorePmus {
        let root = tempfile::tempdir().unwrap();
        let others = [("software", 1, "uevent", ""), ("uncore_imc_0", 20, "cpumask", "0")];
        for (name, number, file, list) in units.iter().chain(&others) {
            let folder = root.path().join("bus/event_source/devices").join(name);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("type"), format!("{number}\n")).unwrap();
            fs::write(folder.join(file), format!("{list}\n")).unwrap();
        }
        CorePmus::in_sysfs(root.path())
    }

    #[test]
    fn each_kind_of_core_gets_an_event_of_its_own() {
        let pmus = machine(&[("cpu_core", 4, "cpus", "0-15"), ("cpu_atom", 8, "cpus", "16-19,21")]);
        assert_eq!(pmus.configs(INSTRUCTIONS), [0x4_0000_0001, 0x8_0000_0001]);
        assert_eq!(
            [0, 15, 16, 20, 21].map(|processor| pmus.config_on(0, processor)),
            [Some(0x4_0000_0000), Some(0x4_0000_0000), Some(0x8_0000_0000), None, Some(0x8_0000_0000)]
        );
    }

    #[test]
    fn a_kind_whose_cores_are_all_offline_gets_none() {
        let pmus = machine(&[("cpu_core", 4, "cpus", ""), ("cpu_atom", 8, "cpus", "16-23")]);
        assert_eq!(pmus.configs(INSTRUCTIONS), [0x8_0000_0001]);
    }

    #[test]
    fn where_cores_are_alike_the_event_names_no_unit() {
        for units in [&[][..], &[("cpu", 4, "rdpmc", "1")], &[("armv8_pmuv3_0", 9, "cpus", "0-71")]] {
            let pmus = machine(units);
            assert_eq!((pmus.configs(INSTRUCTIONS), pmus.config_on(INSTRUCTIONS, 3)), (vec![1], Some(1)));
        }
    }
}
