//! Names the host's samples, and says whose they are.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use addr2line::demangle_auto;
use clscope_model::profile::{Hotspot, Part};
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

use crate::Samples;
use crate::sampler::{Location, Module, ModuleKind};

const NO_SYMBOL: &str = "(no symbol)";

pub fn module_name(module: &Module) -> String {
    Path::new(&module.path).file_name().map_or("(generated code)".into(), |name| name.to_string_lossy()).into_owned()
}

/// From periods, by where they were spent and on whose behalf.
pub fn of_host(periods: FxHashMap<(Location, Location), u64>, samples: &Samples) -> Vec<Hotspot> {
    let mut by_module = BTreeMap::<u32, Vec<Location>>::new();
    for location in periods.keys().flat_map(|&(at, owner)| [at, owner]) {
        by_module.entry(location.module).or_default().push(location);
    }
    let named =
        |locations: Vec<Location>| name_functions(&samples.module(locations[0]).path, locations).unwrap_or_default();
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

fn name_functions(path: &str, locations: Vec<Location>) -> Option<Vec<(Location, String)>> {
    // SAFETY: the program has just been running this file; nothing rewrites such files in place.
    let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    let symbols = elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let mut symbols: Vec<_> = symbols.collect();
    symbols.sort_unstable_by_key(ObjectSymbol::address);

    let name = |location: Location| {
        let address = elf.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            u64::from(location.offset)
                .checked_sub(start)
                .filter(|&into| into < size)
                .map(|into| segment.address() + into)
        })?;
        let symbol = symbols[..symbols.partition_point(|symbol| symbol.address() <= address)].last()?;
        let name = symbol.name().ok().filter(|_| address - symbol.address() < symbol.size())?;
        Some((location, without_parameters(&demangle_auto(name.into(), None)).to_owned()))
    };
    Some(locations.into_iter().filter_map(name).collect())
}

fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    let start = name.char_indices().rev().find(|&(_, character)| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        character == '(' && depth == 0
    });
    start
        .filter(|&(at, _)| at > 0 && name.trim_end_matches(" const").ends_with(')'))
        .map_or(name, |(at, _)| &name[..at])
}

/// Joins equal stacks, and adds what the run used beyond them.
pub fn finish(hotspots: &mut Vec<Hotspot>, cpu_ns: Option<u64>) {
    let mut joined = BTreeMap::<_, u64>::new();
    hotspots.drain(..).for_each(|hotspot| *joined.entry((hotspot.part, hotspot.stack)).or_default() += hotspot.cpu_ns);
    let unsampled = cpu_ns.and_then(|ns| ns.checked_sub(joined.values().sum()));
    joined.extend(unsampled.map(|ns| ((Part::Unsampled, Vec::new()), ns)));
    hotspots.extend(joined.into_iter().map(|((part, stack), cpu_ns)| Hotspot { part, stack, cpu_ns }));
}
