//! Turns an edit of the source that the driver was given into a patch for the files that it came from.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use clscope_format::problem::Code;
use clscope_model::manifest::Manifest;
use clscope_model::{Problem, Run};
use similar::{Algorithm, DiffTag, TextDiff};

use crate::source_files::{self, Homes};

pub struct Patch {
    /// A unified diff, for `patch -p1` or `git apply`. It has the files' own bytes, whatever their encoding.
    pub diff: Vec<u8>,
    /// Where to apply it. `None` if it is for the file that `replay --save-source` writes.
    pub folder: Option<PathBuf>,
    /// The file and line that each line of the source came from, as far as it is patched.
    homes: Homes,
    pub problem: Option<Problem>,
}

/// Lines of a text that give way to others.
struct Hunk<'a> {
    old: Range<usize>,
    new: &'a [&'a str],
}

impl Patch {
    pub(super) fn of([old, new]: [&str; 2], kernel: &str, file: Option<&Path>, run: &Run, manifest: &Manifest) -> Self {
        let [old_lines, new_lines] = [old, new].map(|text| Vec::from_iter(text.lines()));
        let changes = similar::capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines);
        let changes = changes.iter().filter(|change| change.tag() != DiffTag::Equal);
        let hunks =
            Vec::from_iter(changes.map(|change| Hunk { old: change.old_range(), new: &new_lines[change.new_range()] }));
        let mut candidates = source_files::homes(old, file, run, manifest).into_iter();
        candidates.find_map(|homes| Self::for_files(&old_lines, &hunks, homes)).unwrap_or_else(|| {
            let name = format!("{kernel}.cl");
            let message = format!("No file was found that has the kernel's source as it was built, so the patch is for {name}.");
            let fix = format!("Name the file with --file, or make the edits by hand. `clscope replay --save-source {name}` writes that file.");
            let problem = Some(Problem::note(Code::SourceFileNotFound, message, fix));
            Self { diff: unified(&name, &as_chars(old.as_bytes()), &as_chars(new.as_bytes())), folder: None, homes: Homes::new(), problem }
        })
    }

    fn for_files(source: &[&str], hunks: &[Hunk<'_>], homes: Homes) -> Option<Self> {
        let mut files = BTreeMap::<&Path, (String, Vec<Hunk<'_>>)>::new();
        for hunk in hunks {
            // What is only inserted goes before the next line, or else after the one before.
            let after_previous = || {
                homes
                    .get(&hunk.old.start.checked_sub(1)?)
                    .map(|(path, line)| (path, line + 1, hunk.old.start - 1..hunk.old.start))
            };
            let (path, start, compared) = match homes.get(&hunk.old.start) {
                Some((path, line)) => (path, *line, hunk.old.start..hunk.old.end.max(hunk.old.start + 1)),
                None => after_previous().filter(|_| hunk.old.is_empty())?,
            };
            if !files.contains_key(&**path) {
                files.insert(path, (as_chars(&std::fs::read(path).ok()?), Vec::new()));
            }
            let (text, own) = files.get_mut(&**path)?;
            let lines = text.lines().skip(start + compared.start - hunk.old.start).take(compared.len());
            let [found, expected] = [Vec::from_iter(lines), source.get(compared)?.to_vec()]
                .map(|lines| Vec::from_iter(lines.into_iter().map(ascii_of)));
            (found == expected).then_some(())?;
            own.push(Hunk { old: start..start + hunk.old.len(), new: hunk.new });
        }
        let here = std::env::current_dir().and_then(dunce::canonicalize).ok();
        let holds_all = |folder: &&Path| files.keys().all(|path| path.starts_with(folder));
        let folder =
            here.as_deref().filter(holds_all).or_else(|| files.keys().next()?.ancestors().skip(1).find(holds_all))?;
        let mut diff = Vec::new();
        for (path, (text, hunks)) in &files {
            let name = path.strip_prefix(folder).ok()?.to_str().filter(|name| !name.contains(['\n', '\t']))?;
            diff.extend(unified(&name.replace(std::path::MAIN_SEPARATOR, "/"), text, &applied(text, hunks)?));
        }
        Some(Self { diff, folder: Some(folder.to_owned()), homes: homes.clone(), problem: None })
    }

    /// The file that a line of the source lies in, and its number there.
    pub fn home_of(&self, line: u32) -> Option<(&Path, u32)> {
        self.homes.get(&(line as usize).checked_sub(1)?).map(|(path, line)| (&**path, *line as u32 + 1))
    }
}

/// A character for each byte, so that a file of any encoding comes back as it was.
fn as_chars(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| char::from(byte)).collect()
}

/// What two copies of a line agree in, whatever their encodings and indentation.
fn ascii_of(line: &str) -> String {
    line.chars().filter(char::is_ascii_graphic).collect()
}

/// The text with the hunks, whose lines end as those around them do. `None` if they are out of order.
fn applied(text: &str, hunks: &[Hunk<'_>]) -> Option<String> {
    let (lines, mut out, mut at) = (Vec::from_iter(text.split_inclusive('\n')), String::new(), 0);
    for Hunk { old, new } in hunks {
        out.extend(lines.get(at..old.start)?.iter().copied());
        let end = if lines.get(old.start).or(lines.last())?.ends_with("\r\n") { "\r\n" } else { "\n" };
        out.extend(new.iter().map(|line| as_chars(line.as_bytes()) + end));
        at = old.end;
    }
    out.extend(lines.get(at..)?.iter().copied());
    Some(out)
}

fn unified(name: &str, old: &str, new: &str) -> Vec<u8> {
    // A tab ends a name that has spaces.
    let name = as_chars(name.as_bytes()) + if name.contains(' ') { "\t" } else { "" };
    let diff =
        TextDiff::from_lines(old, new).unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string();
    diff.chars().map(|char| char as u8).collect()
}
