//! A recipe's texts: the headers that it includes, and how a compiler is made to find the stored ones.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::{Headers, Recipe, Replayable, Step};
use clscope_model::profile::{SourceFile, read_header, source_name};
use clscope_preprocess::{Cause, DeviceMacros, Input, include_folders, included_files, preprocess};
use tempfile::TempDir;

use crate::{Program, ReplayDevice};

/// The name that the compiler is told to call a file, before the file's number.
const MARK: &str = "clscope-file-";

/// Reads from the disk whatever the recipe's sources may include.
pub fn included_headers(recipe: &Recipe, folder: &Path) -> Headers {
    includers(recipe, folder).flat_map(|input| included_files(&input)).collect()
}

/// Whether a source includes a header that is not on the disk, as far as can be told without the device's macros.
pub fn lacks_header(recipe: &Recipe, folder: &Path) -> bool {
    let failure = |input| preprocess(&input, &DeviceMacros::new()).err();
    includers(recipe, folder).filter_map(failure).any(|failure| matches!(failure.cause, Cause::MissingHeader(_)))
}

fn includers<'a>(recipe: &'a Recipe, folder: &'a Path) -> impl Iterator<Item = Input<'a>> {
    recipe.parts().into_iter().filter_map(move |part| match &part.step {
        Step::Source { text, headers } if text.contains("include") => {
            Some(Input { source: text, name: "", options: &part.options, headers, folder, read: &read_header })
        }
        _ => None,
    })
}

/// The `-I` option for a folder, with a space after it. Not every driver takes quotes, so they are there only if they
/// must be.
pub fn include_option(folder: &Path) -> String {
    match folder.display().to_string() {
        folder if folder.contains(' ') => format!("-I \"{folder}\" "),
        folder => format!("-I {folder} "),
    }
}

/// Headers, written out under a temporary folder as they lay under the root.
pub(crate) struct Mirror {
    root: TempDir,
    working_directory: PathBuf,
}

impl Mirror {
    fn create(headers: &Headers, working_directory: &Path) -> io::Result<Self> {
        let mirror = Self { root: TempDir::with_prefix("clscope-")?, working_directory: working_directory.to_owned() };
        for (path, text) in headers {
            let path = mirror.place_of(path);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text.as_bytes())?;
        }
        // Some compilers look here first.
        let here = mirror.place_of(Path::new(""));
        fs::create_dir_all(&here)?;
        std::env::set_current_dir(here)?;
        Ok(mirror)
    }

    /// Where a path lies in the mirror, which is never outside its root.
    fn place_of(&self, path: &Path) -> PathBuf {
        let mut inside = PathBuf::new();
        for component in with_slashes(path, &self.working_directory).components() {
            match component {
                Component::Normal(name) => inside.push(name),
                Component::ParentDir => _ = inside.pop(),
                _ => {}
            }
        }
        self.root.path().join(inside)
    }

    pub fn options(&self, options: &str) -> String {
        let folders = std::iter::once(String::new()).chain(include_folders(options));
        folders.map(|folder| include_option(&self.place_of(folder.as_ref()))).collect::<String>() + options
    }
}

/// The whole path, with forward slashes. If it is from Windows, it reads alike on every system, with its drive as a
/// folder.
fn with_slashes(path: &Path, working_directory: &Path) -> PathBuf {
    let is_from_windows =
        |path: &Path| matches!(path.as_os_str().as_encoded_bytes(), [_, b':', ..] | [b'\\', b'\\', ..]);
    let respelled = |path: &Path| {
        let root = if is_from_windows(path) { "/" } else { "" };
        let text = path.to_string_lossy();
        PathBuf::from(
            root.to_owned()
                + text.trim_start_matches(r"\\?\").replace('\\', "/").replace(':', "").trim_start_matches("//"),
        )
    };
    match is_from_windows(working_directory) {
        true => respelled(working_directory).join(respelled(path)),
        false => working_directory.join(path),
    }
}

impl Drop for Mirror {
    /// Leaves the folder before it is deleted: compilers fail in one that is gone.
    fn drop(&mut self) {
        let _ = std::env::set_current_dir(std::env::temp_dir());
    }
}

impl ReplayDevice {
    /// Builds with these headers in place of those on the disk. It changes the process's working directory.
    pub fn build_with(
        &self,
        recipe: &Recipe,
        headers: &Headers,
        working_directory: &Path,
    ) -> Result<Program<'_>, Problem> {
        let mirror = (!headers.is_empty()).then(|| Mirror::create(headers, working_directory)).transpose();
        let mirror = mirror.map_err(|error| {
            let message = format!("The kernel's headers could not be written out: {error}.");
            Problem::error(Code::ReplayFailed, message, format!("Set {TEMPORARY} to a folder with room."))
        })?;
        self.make(recipe, mirror.as_ref(), false)
    }
}

/// A recipe whose every text names itself to the compiler, so that a line table leads back to the user's own lines.
pub struct Marked {
    pub recipe: Recipe,
    pub headers: Headers,
    pub files: Vec<SourceFile>,
}

impl Marked {
    pub fn new(replayable: &Replayable) -> Self {
        Self::of(&replayable.recipe, &replayable.headers)
    }

    pub fn of(recipe: &Recipe, headers: &Headers) -> Self {
        let (mut recipe, mut headers, mut files) = (recipe.clone(), headers.clone(), Vec::new());
        let mut mark = |name: String, text: &mut Arc<str>| {
            let new = SourceFile::new(name, text.clone());
            let known = files.iter().position(|file: &SourceFile| file.name == new.name && file.text == new.text);
            let file = known.unwrap_or_else(|| {
                files.push(new);
                files.len() - 1
            });
            *text = marked(text, file).into();
        };
        let parts = recipe.parts_mut();
        let count = parts.iter().map(|part| &part.id).collect::<BTreeSet<_>>().len();
        for Recipe { id, step, .. } in parts {
            if let Step::Source { text, headers } = step {
                mark(source_name(id, count), text);
                headers.iter_mut().for_each(|(name, text)| mark(name.clone(), text));
            }
        }
        headers.iter_mut().for_each(|(path, text)| mark(path.display().to_string(), text));
        Self { recipe, headers, files }
    }

    /// The file that the compiler calls `path`. One that is included by an absolute path has no mark.
    pub fn file_named(&self, path: &str) -> Option<usize> {
        match path.rsplit_once(MARK) {
            Some((_, number)) => number.parse().ok().filter(|&file| file < self.files.len()),
            None => self.files.iter().position(|file| Path::new(&file.name) == Path::new(path)),
        }
    }
}

/// A text that names itself to the compiler. Its own `#line` directives are blanked, since lines are to be those of the
/// text as it stands.
fn marked(text: &str, file: usize) -> String {
    let is_renumbering = |line: &str| {
        let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
        directive.is_some_and(|rest| rest.starts_with("line ") || rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let lines = text.trim_start_matches('\u{feff}').split_inclusive('\n');
    let body: String = lines.map(|line| if is_renumbering(line) { "\n" } else { line }).collect();
    format!("#line 1 \"{MARK}{file}\"\n{body}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marked_text_keeps_its_lines() {
        assert_eq!(
            marked("\u{feff}a\r\n  # line 90 \"x\"\r\n#define line 1", 2),
            "#line 1 \"clscope-file-2\"\na\r\n\n#define line 1"
        );
    }

    #[test]
    fn no_path_leads_out_of_the_mirror() {
        let mirror = Mirror { root: TempDir::new().unwrap(), working_directory: "/home/app".into() };
        let root = mirror.root.path();
        assert_eq!(mirror.place_of("../../../../etc/x.h".as_ref()), root.join("etc/x.h"));
        assert_eq!(mirror.place_of("/usr/x.h".as_ref()), root.join("usr/x.h"));
        assert_eq!(mirror.place_of("./cl/x.h".as_ref()), root.join("home/app/cl/x.h"));

        let mirror = Mirror { root: TempDir::new().unwrap(), working_directory: r"C:\app".into() };
        let root = mirror.root.path();
        assert_eq!(mirror.place_of(r"cl\..\inc".as_ref()), root.join("C/app/inc"));
        assert_eq!(mirror.place_of(r"C:\..\..\D:\x.h".as_ref()), root.join("D/x.h"));
    }
}
