//! Names the host's samples, and says whose they are.

use std::collections::BTreeMap;
use std::path::Path;

use clscope_model::host_samples::{NativeSample, NativeSamples};
use clscope_model::profile::{Hotspot, Part};
use clscope_symbols::function_names;
use rustc_hash::FxHashMap;

use crate::Samples;
use crate::sampler::{Located, Location, Module, ModuleKind};

const NO_SYMBOL: &str = "(no symbol)";

pub fn module_name(module: &Module) -> String {
    Path::new(&module.path).file_name().map_or("(generated code)".into(), |name| name.to_string_lossy()).into_owned()
}

#[derive(Default)]
pub struct HostTally {
    /// Sampling periods, by where they were spent and on whose behalf.
    periods: FxHashMap<(Location, Location), u64>,
    /// One sample in 2 to the power of `thinning`.
    kept: Vec<Located>,
    thinning: u32,
    seen: u64,
}

impl HostTally {
    /// Bounds the size of the stored samples. A share of 1% still has thousands.
    const MOST_KEPT: usize = 1 << 19;

    pub fn add(&mut self, sample: Located) {
        *self.periods.entry((sample.at, sample.owner)).or_default() += u64::from(sample.periods);
        if self.kept.len() == Self::MOST_KEPT {
            self.kept = self
                .kept
                .drain(..)
                .enumerate()
                .filter(|&(index, _)| is_kept(index as u64, 1))
                .map(|(_, it)| it)
                .collect();
            self.thinning += 1;
        }
        self.seen += 1;
        self.kept.extend(is_kept(self.seen, self.thinning).then_some(sample));
    }
}

/// Picks by a hash, since threads take turns in the samples, and every second one could be the same thread's.
fn is_kept(index: u64, thinning: u32) -> bool {
    index.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= thinning
}

/// The host's hotspots, and its samples' stacks.
pub fn of_host(
    HostTally { periods, kept, thinning, .. }: HostTally,
    samples: &mut Samples,
) -> (Vec<Hotspot>, NativeSamples) {
    let nodes = samples.take_stacks();
    let samples = &*samples;
    let mut by_module = BTreeMap::<u32, Vec<Location>>::new();
    for location in periods.keys().flat_map(|&(at, owner)| [at, owner]) {
        by_module.entry(location.module).or_default().push(location);
    }
    let named = |locations: Vec<Location>| {
        let offsets = locations.iter().map(|location| location.offset.into());
        let names = function_names(&samples.module(locations[0]).path, offsets).unwrap_or_default();
        locations.into_iter().zip(names).filter_map(|(location, name)| Some((location, name?)))
    };
    let names: FxHashMap<_, _> = by_module.into_values().flat_map(named).collect();
    let name = |location| names.get(&location).map_or(NO_SYMBOL, String::as_str);

    let part = |owner: Location| {
        match samples.module(owner).kind {
            // Some runtimes have their compiler inside them.
            ModuleKind::Runtime
                if ["llvm", "clang", "DeviceBackend", "SPIRV"].iter().any(|word| name(owner).contains(word)) =>
            {
                Part::Compiler
            }
            ModuleKind::Runtime => Part::Runtime,
            ModuleKind::Compiler => Part::Compiler,
            ModuleKind::Clscope => Part::Clscope,
            ModuleKind::BuiltIns => Part::Kernels,
            ModuleKind::Generated if !samples.module(owner).path.is_empty() => Part::Kernels,
            ModuleKind::Generated | ModuleKind::System | ModuleKind::Program => Part::Program,
        }
    };
    let hotspot = |((at, owner), periods): ((Location, Location), u64)| Hotspot {
        part: part(owner),
        stack: vec![module_name(samples.module(at)), name(at).to_owned()],
        cpu_ns: periods * samples.period_ns,
    };
    let native = |sample: Located| NativeSample {
        ns: sample.ns,
        thread: sample.thread.into(),
        part: part(sample.owner),
        cpu_ns: (u64::from(sample.periods) * samples.period_ns) << thinning,
        stack: sample.stack as usize,
        is_whole: sample.is_whole,
    };
    let stacks = kept.into_iter().map(native).filter(|sample| sample.part != Part::Kernels).collect();
    (
        periods.into_iter().map(hotspot).collect(),
        NativeSamples { modules: samples.module_paths(), nodes, samples: stacks },
    )
}

/// Joins equal stacks, and adds what the run used beyond them.
pub fn finish(hotspots: &mut Vec<Hotspot>, cpu_ns: Option<u64>) {
    let mut joined = BTreeMap::<_, u64>::new();
    hotspots.drain(..).for_each(|hotspot| *joined.entry((hotspot.part, hotspot.stack)).or_default() += hotspot.cpu_ns);
    let unsampled = cpu_ns.and_then(|ns| ns.checked_sub(joined.values().sum()));
    joined.extend(unsampled.map(|ns| ((Part::Unsampled, Vec::new()), ns)));
    hotspots.extend(joined.into_iter().map(|((part, stack), cpu_ns)| Hotspot { part, stack, cpu_ns }));
}
