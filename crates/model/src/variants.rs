//! Tells apart the builds of one kernel name, by what differs in their options, `#define`s and constants.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::spirv::constant_text;
use crate::{Build, KernelId, Origin, Run, clipped};

/// More settings than this, or longer values, would not fit a table.
const MOST_SETTINGS: usize = 6;
const LONGEST_VALUE: usize = 24;
/// Keeps the time linear in the number of builds, even if each has macros of its own.
const MOST_TRIED: usize = 256;

/// A build's macros with their values, and its other options, which have none.
type Settings<'a> = BTreeMap<&'a str, Option<&'a str>>;

/// What sets each kernel apart from the others of its name. A kernel whose name is its own has no entry.
pub fn of(run: &Run) -> BTreeMap<KernelId, String> {
    let mut by_name = FxHashMap::<&str, Vec<(KernelId, usize)>>::default();
    for (id, kernel) in run.kernels.iter().enumerate() {
        by_name.entry(&kernel.name).or_default().extend(kernel.build.map(|build| (id, build)));
    }
    let constants = Vec::from_iter(run.builds.iter().map(|build| constants(build, run)));
    // Kernels of one source have the same builds, and a tuner builds one source with many options.
    let (mut by_builds, mut by_source, mut variants) = (FxHashMap::default(), FxHashMap::default(), BTreeMap::new());
    for namesakes in by_name.into_values().filter(|namesakes| namesakes.len() > 1) {
        let (kernels, builds): (Vec<_>, Vec<_>) = namesakes.into_iter().unzip();
        let labels = by_builds.entry(builds).or_insert_with_key(|builds: &Vec<usize>| {
            let all_settings = Vec::from_iter(builds.iter().map(|&build| {
                let mut settings = settings(&run.builds[build], run, &mut by_source);
                settings.extend(constants[build].iter().map(|(name, value)| (&**name, Some(&**value))));
                settings
            }));
            labels(&Vec::from_iter(builds.iter().map(|&build| &run.builds[build])), &all_settings)
        });
        variants.extend(kernels.into_iter().zip(labels.iter().cloned()));
    }
    for kernel in read_alike(run) {
        let name = &run.kernels[kernel].name;
        variants.entry(kernel).and_modify(|label| *label += &format!(", {name}")).or_insert_with(|| name.clone());
    }
    variants
}

/// The kernels whose readable name is also that of another mangled name, as with two local classes of one function.
fn read_alike(run: &Run) -> Vec<KernelId> {
    let mut by_readable = FxHashMap::<&str, Vec<KernelId>>::default();
    run.demangled.iter().for_each(|(&kernel, name)| by_readable.entry(name).or_default().push(kernel));
    let differ =
        |kernels: &Vec<KernelId>| kernels.iter().any(|&it| run.kernels[it].name != run.kernels[kernels[0]].name);
    by_readable.into_values().filter(differ).flatten().collect()
}

fn settings<'a>(build: &'a Build, run: &'a Run, by_source: &mut FxHashMap<*const u8, Settings<'a>>) -> Settings<'a> {
    let mut settings = Settings::new();
    let build =
        build.inputs.first().filter(|_| build.origin == Origin::Binary).map_or(build, |&input| &run.builds[input]);
    for build in build.inputs.iter().map(|&input| &run.builds[input]).chain([build]) {
        let mut words = build.options.split_whitespace();
        while let Some(word) = words.next() {
            let definition =
                word.strip_prefix("-D").map(|rest| if rest.is_empty() { words.next() } else { Some(rest) });
            let (name, value) = match definition.flatten() {
                Some(definition) => {
                    definition.split_once('=').map_or((definition, None), |(name, value)| (name, Some(value)))
                }
                None => (word, None),
            };
            settings.insert(name, value);
        }
        if let Some(source) = &build.source {
            settings.extend(&*by_source.entry(source.as_ptr()).or_insert_with(|| defines(source)));
        }
    }
    settings
}

/// The names and values of the specialization constants in a build, or in its inputs.
fn constants(build: &Build, run: &Run) -> Vec<(String, String)> {
    let all = build.inputs.iter().map(|&input| &run.builds[input]).chain([build]).flat_map(|part| &part.constants);
    all.map(|(id, value)| (format!("constant {id}"), constant_text(value))).collect()
}

/// The first definition of each macro that takes no arguments.
fn defines(source: &str) -> Settings<'_> {
    let definitions = source.lines().rev().filter_map(|line| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
        let rest = rest.split("//").next()?.trim();
        let (name, value) =
            rest.split_once(char::is_whitespace).map_or((rest, None), |(name, value)| (name, Some(value.trim())));
        (!name.is_empty() && !name.contains('(')).then_some((name, value))
    });
    definitions.collect()
}

/// Takes each setting that tells more builds apart. Those with fewest values come first, since a setting that is derived
/// from others has more. Builds that are still alike get their ids.
fn labels(builds: &[&Build], settings: &[Settings<'_>]) -> Vec<String> {
    // For each setting, how many builds have it, and its values.
    let mut values = BTreeMap::<&str, (usize, BTreeSet<Option<&str>>)>::new();
    for (&name, &value) in settings.iter().flatten() {
        let (holders, values) = values.entry(name).or_default();
        *holders += 1;
        values.insert(value);
    }
    let variety = values.into_iter().map(|(name, (holders, values))| {
        let length: usize = values.iter().flatten().map(|value| value.len()).sum();
        (values.len() + usize::from(holders < builds.len()), length, name)
    });
    let candidates = BTreeSet::from_iter(variety.filter(|&(variety, ..)| variety > 1));

    let (mut groups, mut count, mut chosen) = (vec![0; builds.len()], 1, BTreeSet::new());
    for (.., name) in candidates.into_iter().take(MOST_TRIED) {
        let mut numbers = FxHashMap::default();
        let split = Vec::from_iter(groups.iter().zip(settings).map(|(&group, settings)| {
            let next = numbers.len();
            *numbers.entry((group, settings.get(name))).or_insert(next)
        }));
        if numbers.len() > count && chosen.len() < MOST_SETTINGS {
            (groups, count) = (split, numbers.len());
            chosen.insert(name);
        }
    }
    let mut sizes = vec![0; count];
    groups.iter().for_each(|&group| sizes[group] += 1);
    let label = |index: usize| {
        let mut is_whole = sizes[groups[index]] == 1;
        let mut words = Vec::from_iter(chosen.iter().map(|&name| match settings[index].get(name) {
            Some(Some(value)) => {
                is_whole &= value.chars().count() <= LONGEST_VALUE;
                format!("{name}={}", clipped(value, LONGEST_VALUE))
            }
            Some(None) => name.to_owned(),
            None => format!("no {name}"),
        }));
        words.extend((!is_whole).then(|| builds[index].id.clone()));
        words.join(", ")
    };
    (0..builds.len()).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kernel;

    fn variants(builds: &[(&str, &str)]) -> Vec<String> {
        let mut run = Run::default();
        for (index, &(source, options)) in builds.iter().enumerate() {
            let (id, origin, source, options) =
                (format!("b{index}"), Origin::Source, Some(source.into()), options.into());
            run.builds.push(Build { id, origin, source, options, ..Build::default() });
            run.kernels.push(Kernel { name: "k".into(), build: Some(index) });
        }
        of(&run).into_values().collect()
    }

    #[test]
    fn kernels_that_read_alike_show_their_mangled_names() {
        let mut run = Run::default();
        for name in ["_ZTSZ4mainE1K", "_ZTSZ4mainE1K_0", "_ZTSZ4mainE1L"] {
            run.add_kernel(Kernel { name: name.into(), build: None });
        }
        run.variants = of(&run);
        let names = [0, 1, 2].map(|kernel| run.display_name(kernel));
        assert_eq!(names, ["main::K [_ZTSZ4mainE1K]", "main::K [_ZTSZ4mainE1K_0]", "main::L"]);
    }

    #[test]
    fn builds_are_named_by_the_fewest_settings_that_differ() {
        let tuned = [
            ("#define N 9\n#define T 8\n#define G 128", "-DU=1"),
            ("#define N 9\n# define T 4 // x\n#define G 256", "-DU=1"),
        ];
        assert_eq!(variants(&tuned), ["T=8", "T=4"]);
        assert_eq!(
            variants(&[("", "-D A=1 -DB=1"), ("", "-DA=2 -DB=1"), ("", "-DA=2 -DB=2")]),
            ["A=1, B=1", "A=2, B=1", "A=2, B=2"]
        );
        assert_eq!(variants(&[("", "-w"), ("", "-w -cl-mad-enable")]), ["no -cl-mad-enable", "-cl-mad-enable"]);
        assert_eq!(variants(&[("x", "-DA"), ("y", "-DA"), ("z", "")]), ["A, b0", "A, b1", "no A"]);
        assert!(variants(&[("x", "-DA")]).is_empty());
    }
}
