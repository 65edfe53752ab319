//! Finds the user's own text for the places in a line table.
//!
//! Runtimes make up a name for a program's source. Headers keep theirs, and are read from the disk,
//! since the run has only just ended. So are all the files of a kernel that was compiled beforehand, as SYCL's are.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use clscope_model::Build;
use clscope_model::profile::{Frame, Outline, SourceFile, read_header, source_name};
use clscope_symbols::{Place, is_librarys_header};

pub struct Sources {
    pub files: Vec<SourceFile>,
    /// How many of the first files are programs' sources; more than one after a link.
    programs: usize,
    /// `#line N "name"`, as the name, N, and where the next line really is.
    directives: Vec<(Option<String>, u32, Frame)>,
    /// Where relative paths start.
    folder: PathBuf,
    by_path: HashMap<String, Option<usize>>,
    /// The files that the line table names, and that are neither a library's nor to be read.
    pub unreadable: BTreeSet<String>,
}

impl Sources {
    pub fn new(parts: &[&Build], folder: &Path) -> Self {
        let name = |part: &Build| source_name(&part.id, parts.len());
        let mut files: Vec<_> =
            parts.iter().filter_map(|part| Some(SourceFile::new(name(part), part.source.clone()?))).collect();
        let programs = files.len();
        let directives =
            files.iter().enumerate().flat_map(|(file, source)| line_directives(file, &source.text)).collect();
        for (name, text) in parts.iter().flat_map(|part| &part.headers) {
            if !files.iter().any(|file| file.name == *name) {
                files.push(SourceFile::new(name.clone(), text.clone()));
            }
        }
        Self {
            files,
            programs,
            directives,
            folder: folder.to_owned(),
            by_path: HashMap::new(),
            unreadable: BTreeSet::new(),
        }
    }

    /// The frames of these places. Those in the headers of the runtime or of SYCL are left out, so a built-in function's
    /// cost is its caller's.
    pub fn frames(&mut self, places: &[Place]) -> Vec<Frame> {
        places.iter().filter_map(|place| self.frame(place)).collect()
    }

    /// Removes a runtime's wrappers from a stack. OpenCL C has no recursion, so a function that seems to call itself is
    /// one.
    pub fn drop_wrappers(&self, stack: &mut Vec<Frame>) {
        let function = |frame: &Frame| Some((frame.file, self.files[frame.file].outline.function_at(frame.line)?));
        stack.dedup_by(|outer, inner| function(outer).is_some() && function(outer) == function(inner));
    }

    /// Whether the kernel was compiled before the run, so that the trace has none of its source.
    pub fn is_precompiled(&self) -> bool {
        self.programs == 0
    }

    /// Whether the line table has named any file at all.
    pub fn has_met_files(&self) -> bool {
        !self.by_path.is_empty()
    }

    /// Outlines a precompiled kernel's files, which hold the host's code too, by the frames that are the kernel's.
    pub fn outline_around<'a>(&mut self, frames: impl Iterator<Item = &'a Frame> + Clone) {
        if self.is_precompiled() {
            for (index, file) in self.files.iter_mut().enumerate() {
                let lines = frames.clone().filter(|frame| frame.file == index).map(|frame| frame.line);
                file.outline = Outline::of_cpp(&file.text, &lines.collect());
            }
        }
    }

    fn frame(&mut self, place: &Place) -> Option<Frame> {
        let (path, line) = (Path::new(&place.file), place.line);
        let name = path.file_name()?.to_string_lossy();
        let is_made_up =
            name.starts_with("tempfile") || name.starts_with('<') || name.bytes().all(|byte| byte.is_ascii_digit());
        let renumbered = self.directives.iter().filter(|(named, first, _)| {
            *first <= line && named.as_ref().map_or(is_made_up, |named| path.ends_with(named))
        });
        let renumbered = renumbered.map(|(_, first, next)| Frame { line: next.line + (line - first), ..*next });
        let plain = (0..self.programs).filter(|_| is_made_up).map(|file| Frame { file, line });

        // Linked programs may share a made-up name, and `#line` may repeat numbers: the function decides.
        let candidates: Vec<_> = renumbered.rev().chain(plain).collect();
        let is_in_function = |frame: &&Frame| {
            self.files[frame.file]
                .outline
                .function_at(frame.line)
                .is_some_and(|span| place.function.contains(&span.function))
        };
        let frame = match candidates.iter().find(is_in_function).or(candidates.first()) {
            Some(&frame) => frame,
            None => Frame { file: self.header(&place.file)?, line },
        };
        Some(frame)
    }

    fn header(&mut self, path: &str) -> Option<usize> {
        if let Some(&known) = self.by_path.get(path) {
            return known;
        }
        let given = (self.programs..self.files.len()).find(|&file| Path::new(path).ends_with(&self.files[file].name));
        let found = given.or_else(|| self.read(&self.folder.join(path)));
        *self.by_path.entry(path.to_owned()).or_insert(found)
    }

    fn read(&mut self, named: &Path) -> Option<usize> {
        let path = named.canonicalize().unwrap_or_else(|_| named.to_owned());
        if is_runtimes_own(&path) || self.is_precompiled() && is_librarys_header(&path) {
            return None;
        }
        // A line table may spell one file's path in several ways.
        let name = path.display().to_string();
        self.files.iter().position(|file| file.name == name).or_else(|| {
            let Some(text) = read_header(&path) else {
                self.unreadable.insert(name);
                return None;
            };
            let file = SourceFile::new(name, text);
            self.files.push(if self.is_precompiled() {
                SourceFile { outline: Outline::default(), ..file }
            } else {
                file
            });
            Some(self.files.len() - 1)
        })
    }
}

fn is_runtimes_own(path: &Path) -> bool {
    path.to_string_lossy().contains("/share/pocl/")
        || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"opencl-c"))
}

fn line_directives(file: usize, text: &str) -> impl Iterator<Item = (Option<String>, u32, Frame)> {
    let mut name = None;
    (2..).zip(text.lines()).filter_map(move |(next, line)| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start();
        let first = rest.strip_prefix("line").unwrap_or(rest).split_whitespace().next()?.parse().ok()?;
        name = rest.split('"').nth(1).map(str::to_owned).or(name.take());
        Some((name.clone(), first, Frame { file, line: next }))
    })
}
