//! Finds which lines of a program's source are lines of which files.

use std::cmp::Reverse;
use std::collections::HashMap;

/// The share of a file's telling lines that the source must have. Programs fill in templates, and drop directives.
const LEAST_SHARE: f64 = 0.9;

/// For each line of a source, counted from 0, the file that it came from and its line there, counted from 1.
pub type Origins = Vec<Option<(usize, u32)>>;

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim)
}

/// Whether a line is unlikely to be in two texts by chance.
fn is_telling(line: &str) -> bool {
    line.len() > 3 && !line.starts_with("#include")
}

/// Each telling line's place; `None` for one that comes more than once.
fn places<'a>(lines: &[&'a str]) -> HashMap<&'a str, Option<usize>> {
    let mut places = HashMap::new();
    for (place, &line) in lines.iter().enumerate().filter(|(_, line)| is_telling(line)) {
        places.entry(line).and_modify(|known| *known = None).or_insert(Some(place));
    }
    places
}

/// Of files that are equally alike, the earlier wins.
pub fn origins(source: &str, files: &[&str]) -> Origins {
    let source = Vec::from_iter(lines(source));
    let in_source = places(&source);
    let mut matches = Vec::new();
    for (index, text) in files.iter().enumerate() {
        let telling = || lines(text).filter(|line| is_telling(line));
        let (all, mut missing) = (telling().count(), telling().filter(|line| !in_source.contains_key(line)));
        let allowed = (all as f64 * (1.0 - LEAST_SHARE)) as usize;
        let missed = missing.by_ref().take(allowed + 1).count();
        if all > 0 && missed <= allowed {
            matches.push((Reverse(all - missed), missed, index));
        }
    }
    matches.sort_unstable();
    let mut origins = vec![None; source.len()];
    for (.., index) in matches {
        let pairs = align(&source, &in_source, &Vec::from_iter(lines(files[index])));
        // A copy of a file that has been placed, or a part of it, adds nothing.
        if pairs.iter().filter(|&&(at, _)| is_telling(source[at])).all(|&(at, _)| origins[at].is_none()) {
            pairs.into_iter().for_each(|(at, line)| _ = origins[at].get_or_insert((index, line as u32 + 1)));
        }
    }
    origins
}

/// Pairs of places in the source and in one file, which may hold much else.
pub fn pairs(source: &str, file: &str) -> Vec<(usize, usize)> {
    let source = Vec::from_iter(lines(source));
    align(&source, &places(&source), &Vec::from_iter(lines(file)))
}

/// Pairs of places in the source and in the file. Lines that each has once are anchors, from which runs of equal lines
/// grow. Lines between two anchors that are equally far apart in both are paired too, edited or not.
fn align(source: &[&str], in_source: &HashMap<&str, Option<usize>>, file: &[&str]) -> Vec<(usize, usize)> {
    let in_file = places(file);
    let anchors = file.iter().filter_map(|line| in_source.get(line).copied()?.zip(in_file[line]));
    let mut pairs = Vec::<(usize, usize)>::new();
    for (at, line) in anchors {
        let (next_at, next_line) = pairs.last().map_or((0, 0), |&(at, line)| (at + 1, line + 1));
        let (Some(source_gap), Some(file_gap)) = (at.checked_sub(next_at), line.checked_sub(next_line)) else {
            continue;
        };
        let equal_before =
            (1..=source_gap.min(file_gap)).take_while(|back| source[at - back] == file[line - back]).count();
        let before = if source_gap == file_gap && !pairs.is_empty() { file_gap } else { equal_before };
        let after = source[at..].iter().zip(&file[line..]).take_while(|(one, other)| one == other).count();
        pairs.extend((at - before..at + after).zip(line - before..));
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELPERS: &str = "\u{feff}float twice(float x)\r\n{\r\n    return 2 * x;\r\n}\r\n";
    const KERNEL: &str = "#include \"helpers.cl\"\nkernel void k(global float *a)\n{\n    a[0] = twice(a[0]);\n}\n";

    #[test]
    fn joined_files_are_found_behind_what_was_put_before_them() {
        let source = format!("#define N 4\n{}{}", &HELPERS[3..], KERNEL.split_once('\n').unwrap().1);
        let expected =
            [None].into_iter().chain((1..=4).map(|line| Some((2, line)))).chain((2..=5).map(|line| Some((1, line))));
        let stale = KERNEL.replace("twice(a[0])", "0");
        assert_eq!(origins(&source, &[&stale, KERNEL, HELPERS, KERNEL]), Vec::from_iter(expected));
    }

    #[test]
    fn a_line_that_a_template_filled_in_keeps_its_place() {
        let template =
            String::from_iter((0..20).map(|line| format!("a[{line}] = {};\n", if line == 7 { "%d" } else { "0" })));
        assert_eq!(origins(&template.replace("%d", "5"), &[&template])[7], Some((0, 8)));
    }
}
