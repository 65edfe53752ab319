//! Names kernels' lines by the files that their source was read from, where those can be found.

mod matching;
mod search;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clscope_model::counters::Counters;
use clscope_model::manifest::{Manifest, file_name};
use clscope_model::profile::{Avoidable, KernelLines, Part, Profile, read_header, source_name};
use clscope_model::{KernelId, Run};
use clscope_symbols::OwnCode;
use matching::Origins;

/// The most that is read of candidate files, in all.
const MOST_BYTES: usize = 64 << 20;

/// For lines of a source, the file that each came from and its place there, all counted from 0.
pub type Homes = BTreeMap<usize, (PathBuf, usize)>;

/// The ways in which a source may lie in files, the likeliest first: in the `named` one alone; or else in files of OpenCL C,
/// or as a string in the host's code.
pub fn homes(source: &str, named: Option<&Path>, run: &Run, manifest: &Manifest) -> Vec<Homes> {
    let inside = |path: &Path| {
        let (pairs, path) = (matching::pairs(source, &read_header(path)?), dunce::canonicalize(path).ok()?);
        Some(Homes::from_iter(pairs.into_iter().map(|(at, line)| (at, (path.clone(), line)))))
    };
    if let Some(path) = named {
        return Vec::from_iter(inside(path));
    }
    let SourceFiles { files, .. } = SourceFiles::find(run, manifest, &OwnCode::default());
    let origins = matching::origins(source, &Vec::from_iter(files.iter().map(|(_, text)| &**text)));
    let home = |(at, origin): (usize, Option<(usize, u32)>)| {
        origin.map(|(file, line)| (at, (files[file].0.clone().into(), line as usize - 1)))
    };
    let callers = run.stacks.frames.iter().filter_map(|frame| frame.file.as_ref()).chain(&manifest.command);
    let callers = BTreeSet::from_iter(callers.map(|file| Path::new(&manifest.working_directory).join(file)));
    let mut embedded = Vec::from_iter(
        callers.iter().filter_map(|path| inside(path)).filter(|homes| homes.len() * 3 > source.lines().count()),
    );
    embedded.sort_by_key(|homes| std::cmp::Reverse(homes.len()));
    [vec![origins.into_iter().enumerate().filter_map(home).collect()], embedded].concat()
}

pub struct SourceFiles<'a> {
    run: &'a Run,
    /// The candidates' paths and texts.
    files: Vec<(String, Arc<str>)>,
    /// By the address of a source's text, which builds may share.
    origins: HashMap<*const u8, Origins>,
    kernels: HashMap<(&'a str, Option<&'a str>), KernelId>,
}

impl<'a> SourceFiles<'a> {
    pub fn find(run: &'a Run, manifest: &Manifest, own_code: &OwnCode) -> Self {
        let has_source = run.builds.iter().any(|build| build.source.is_some());
        let paths = if has_source { search::candidates(run, manifest, own_code) } else { Vec::new() };
        let files = paths.iter().filter_map(|path| Some((path.display().to_string(), read_header(path)?)));
        let mut bytes = 0;
        let files = files.take_while(|(_, text)| {
            bytes += text.len();
            bytes <= MOST_BYTES
        });
        let key = |kernel: &'a clscope_model::Kernel| (&*kernel.name, kernel.build.map(|build| &*run.builds[build].id));
        Self {
            run,
            files: files.collect(),
            origins: HashMap::new(),
            kernels: run.kernels.iter().map(key).zip(0..).collect(),
        }
    }

    pub fn name_lines(&mut self, profile: &mut Profile) {
        let mut by_display_name = HashMap::new();
        for lines in &mut profile.kernels {
            let Some(&kernel) = self.kernels.get(&(&*lines.name, lines.build.as_deref())) else { continue };
            by_display_name.insert(lines.display_name.insert(self.run.display_name(kernel)).clone(), kernel);
            self.name_kernels_lines(kernel, lines);
        }
        for hotspot in profile.hotspots.iter_mut().filter(|hotspot| hotspot.part == Part::Kernels) {
            if let [kernel, .., leaf] = &mut hotspot.stack[..]
                && let Some((&kernel, (file, line))) = by_display_name.get(kernel).zip(leaf.rsplit_once(':'))
                && let Some((path, line)) = line.parse().ok().and_then(|line| self.origin(kernel, file, line))
            {
                *leaf = format!("{}:{line}", file_name(&path));
            }
        }
    }

    pub fn name_counters_lines(&mut self, counters: &mut Counters) {
        for counted in &mut counters.kernels {
            if let Some(&kernel) = self.kernels.get(&(&*counted.name, counted.build.as_deref())) {
                self.name_avoidable(kernel, &mut counted.avoidable);
            }
        }
    }

    fn name_kernels_lines(&mut self, kernel: KernelId, lines: &mut KernelLines) {
        for line in &mut lines.lines {
            let source_line = line.line;
            line.source_line = self.rename(kernel, &mut line.file, &mut line.line).then_some(source_line);
        }
        for region in lines.loops.iter_mut().chain(&mut lines.functions) {
            self.rename_span(kernel, &mut region.file, [&mut region.first_line, &mut region.last_line]);
        }
        for saving in &mut lines.savings {
            self.rename_span(kernel, &mut saving.file, [&mut saving.first_line, &mut saving.last_line]);
        }
        for mix in lines.machine_code.iter_mut().flat_map(|code| code.lines.iter_mut().chain(&mut code.loops)) {
            if let Some(file) = &mut mix.file {
                self.rename_span(kernel, file, [&mut mix.first_line, &mut mix.last_line]);
            }
        }
        let machine_code = lines.machine_code.iter_mut().flat_map(|code| &mut code.instructions);
        for instruction in lines.instructions.iter_mut().chain(machine_code) {
            if let (Some(file), Some(line)) = (&mut instruction.file, &mut instruction.line) {
                self.rename(kernel, file, line);
            }
        }
        self.name_avoidable(kernel, &mut lines.avoidable);
    }

    fn name_avoidable(&mut self, kernel: KernelId, avoidable: &mut [Avoidable]) {
        avoidable.iter_mut().for_each(|it| _ = self.rename(kernel, &mut it.file, &mut it.line));
    }

    fn rename_span(&mut self, kernel: KernelId, file: &mut String, [first, last]: [&mut u32; 2]) {
        if let [Some((found, from)), Some((last_found, to))] =
            [*first, *last].map(|line| self.origin(kernel, file, line))
            && found == last_found
        {
            (*file, *first, *last) = (found, from, to);
        }
    }

    /// Returns whether the line was found in a file.
    fn rename(&mut self, kernel: KernelId, file: &mut String, line: &mut u32) -> bool {
        self.origin(kernel, file, *line).map(|origin| (*file, *line) = origin).is_some()
    }

    fn origin(&mut self, kernel: KernelId, file: &str, line: u32) -> Option<(String, u32)> {
        let parts = self.run.compiled_parts(self.run.kernels[kernel].build?);
        let source = parts.iter().find(|part| source_name(&part.id, parts.len()) == file)?.source.as_ref()?;
        let origins = self
            .origins
            .entry(source.as_ptr())
            .or_insert_with(|| matching::origins(source, &Vec::from_iter(self.files.iter().map(|(_, text)| &**text))));
        let (file, line) = (*origins.get((line as usize).checked_sub(1)?)?)?;
        Some((self.files[file].0.clone(), line))
    }
}
