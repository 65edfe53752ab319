//! Names the host's samples, and says whose they are.

use std::collections::BTreeMap;
use std::path::Path;

use clscope_model::profile::{Hotspot, Part};
use clscope_symbols::function_names;
use rustc_hash::FxHashMap;

use crate::Samples;
use crate::sampler::{Location, Module, ModuleKind};

const NO_SYMBOL: &str = "(no symbol)";

pub fn module_name(module: &Module) -> String {
    Path::new(&module.path).file_name().map_or("(generated code)".into(), |name| name.to_string_lossy()).into_owned()
}

/// The host's hotspots, from sampling periods by where they were spent and on whose behalf.
pub fn of_host(periods: FxHashMap<(Location, Location), u64>, samples: &Samples) -> Vec<Hotspot> {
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

    let hotspot = |((at, owner), periods): ((Location, Location), u64)| {
        let part = match samples.module(owner).kind {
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
        };
        Hotspot {
            part,
            stack: vec![module_name(samples.module(at)), name(at).to_owned()],
            cpu_ns: periods * samples.period_ns,
        }
    };
    periods.into_iter().map(hotspot).collect()
}

/// Joins equal stacks, and adds what the run used beyond them.
pub fn finish(hotspots: &mut Vec<Hotspot>, cpu_ns: Option<u64>) {
    let mut joined = BTreeMap::<_, u64>::new();
    hotspots.drain(..).for_each(|hotspot| *joined.entry((hotspot.part, hotspot.stack)).or_default() += hotspot.cpu_ns);
    let unsampled = cpu_ns.and_then(|ns| ns.checked_sub(joined.values().sum()));
    joined.extend(unsampled.map(|ns| ((Part::Unsampled, Vec::new()), ns)));
    hotspots.extend(joined.into_iter().map(|((part, stack), cpu_ns)| Hotspot { part, stack, cpu_ns }));
}
