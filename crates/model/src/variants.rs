//! Tells apart the builds of one kernel name, by what differs in their options and `#define`s.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Build, KernelId, Run, clipped};

/// More settings than this, or longer values, would not fit a table.
const MOST_SETTINGS: usize = 6;
const LONGEST_VALUE: usize = 24;

/// A build's macros with their values, and its other options, which have none.
type Settings<'a> = BTreeMap<&'a str, Option<&'a str>>;

/// What sets each kernel apart from the others of its name. A kernel whose name is its own has no entry.
pub fn of(run: &Run) -> BTreeMap<KernelId, String> {
    let mut by_name = FxHashMap::<&str, Vec<(KernelId, usize)>>::default();
    for (id, kernel) in run.kernels.iter().enumerate() {
        by_name.entry(&kernel.name).or_default().extend(kernel.build.map(|build| (id, build)));
    }
    // Kernels of one source have the same builds, and a tuner builds one source with many options.
    let (mut by_builds, mut by_source, mut variants) = (FxHashMap::default(), FxHashMap::default(), BTreeMap::new());
    for namesakes in by_name.into_values().filter(|namesakes| namesakes.len() > 1) {
        let (kernels, builds): (Vec<_>, Vec<_>) = namesakes.into_iter().unzip();
        let labels = by_builds.entry(builds).or_insert_with_key(|builds: &Vec<usize>| {
            let builds = Vec::from_iter(builds.iter().map(|&build| &run.builds[build]));
            labels(&builds, &Vec::from_iter(builds.iter().map(|build| settings(build, run, &mut by_source))))
        });
        variants.extend(kernels.into_iter().zip(labels.iter().cloned()));
    }
    variants
}

fn settings<'a>(build: &'a Build, run: &'a Run, by_source: &mut FxHashMap<*const u8, Settings<'a>>) -> Settings<'a> {
    let mut settings = Settings::new();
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

/// Picks settings one at a time, each the one that tells most builds apart. Builds that are still alike get their ids.
fn labels(builds: &[&Build], settings: &[Settings<'_>]) -> Vec<String> {
    // For each setting, the builds that have it. Most have the same value in all, and are dropped at once.
    let mut holders = BTreeMap::<&str, Vec<(usize, Option<&str>)>>::new();
    for (build, settings) in settings.iter().enumerate() {
        settings.iter().for_each(|(&name, &value)| holders.entry(name).or_default().push((build, value)));
    }
    holders.retain(|_, held| held.len() < builds.len() || held.iter().any(|(_, value)| *value != held[0].1));

    let (mut groups, mut sizes, mut chosen) = (vec![0; builds.len()], vec![builds.len()], BTreeSet::new());
    while chosen.len() < MOST_SETTINGS {
        let new_groups = |held: &[(usize, Option<&str>)]| {
            let mut counts = FxHashMap::<usize, usize>::default();
            held.iter().for_each(|&(build, _)| *counts.entry(groups[build]).or_default() += 1);
            let made = FxHashSet::from_iter(held.iter().map(|&(build, value)| (groups[build], value))).len();
            made - counts.into_iter().filter(|&(group, count)| count == sizes[group]).count()
        };
        // A value that is derived from another is usually the longer.
        let length =
            |held: &[(usize, Option<&str>)]| held.iter().map(|(_, value)| value.map_or(0, str::len)).sum::<usize>();
        let scored = holders.iter().map(|(&name, held)| (std::cmp::Reverse(new_groups(held)), length(held), name));
        let Some((std::cmp::Reverse(1..), _, name)) = scored.min() else { break };
        chosen.insert(name);
        let mut numbers = FxHashMap::default();
        sizes.clear();
        for (group, settings) in groups.iter_mut().zip(settings) {
            let next = numbers.len();
            *group = *numbers.entry((*group, settings.get(name))).or_insert(next);
            *crate::entry(&mut sizes, *group) += 1;
        }
    }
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
    use crate::{Kernel, Origin};

    fn variants(builds: &[(&str, &str)]) -> Vec<String> {
        let mut run = Run::default();
        for (index, &(source, options)) in builds.iter().enumerate() {
            let (binaries, headers, inputs, logs, failed, line_tables) = Default::default();
            let (id, origin, source, options) =
                (format!("b{index}"), Origin::Source, Some(source.into()), options.into());
            run.builds.push(Build {
                id,
                origin,
                source,
                binaries,
                headers,
                inputs,
                options,
                logs,
                failed,
                line_tables,
            });
            run.kernels.push(Kernel { name: "k".into(), build: Some(index) });
        }
        of(&run).into_values().collect()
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
