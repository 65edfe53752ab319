//! Finds the files that kernels' source may have been read from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clscope_model::Run;
use clscope_model::manifest::Manifest;
use clscope_symbols::OwnCode;
use walkdir::{DirEntry, WalkDir};

const EXTENSIONS: [&str; 9] = ["cl", "clh", "clc", "ocl", "opencl", "kernel", "inc", "h", "cu"];
/// Bounds on the search under each folder, so that a run from a home folder stays quick.
const DEEPEST: usize = 6;
const MOST_ENTRIES: usize = 20_000;

/// The likeliest come first: those that the command names, and then those in each folder, nearest first.
pub fn candidates(run: &Run, manifest: &Manifest, own_code: &OwnCode) -> Vec<PathBuf> {
    let working_folder = Path::new(&manifest.working_directory);
    let named =
        Vec::from_iter(manifest.command.iter().map(|word| working_folder.join(word)).filter(|path| path.is_file()));
    let included =
        run.builds.iter().flat_map(|build| include_folders(&build.options)).map(|folder| working_folder.join(folder));
    let callers = run.stacks.frames.iter().filter_map(|frame| {
        let path = Path::new(frame.file.as_deref().unwrap_or(&frame.module));
        package_of(path)
            .or_else(|| path.parent().filter(|_| path.is_absolute() && own_code.contains(frame)))
            .map(Path::to_owned)
    });
    let beside_named = named.iter().filter_map(|path| path.parent().map(Path::to_owned));
    let mut seen = BTreeSet::new();
    let folders = [working_folder.to_owned()].into_iter().chain(included).chain(beside_named).chain(callers);
    let folders = Vec::from_iter(folders.filter(|folder| seen.insert(folder.clone())));

    let files = named.iter().cloned().chain(folders.iter().flat_map(|folder| files_under(folder)));
    let files = files.filter(|path| {
        path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
    });
    let mut seen = BTreeSet::new();
    files.filter_map(|path| dunce::canonicalize(path).ok()).filter(|path| seen.insert(path.clone())).collect()
}

fn include_folders(options: &str) -> impl Iterator<Item = &str> {
    let folders = options.split("-I").skip(1).filter_map(|rest| match rest.trim_start().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split_whitespace().next(),
    });
    folders.filter(|folder| !folder.is_empty())
}

/// The folder of the installed Python package that a file lies in.
fn package_of(file: &Path) -> Option<&Path> {
    let is_packages = |folder: &Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    file.ancestors().skip(1).find(|folder| folder.parent().is_some_and(is_packages))
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = name.starts_with('.') || name.ends_with(".clscope") || name.ends_with("-packages");
        entry.depth() == 0 || !is_foreign && !matches!(&*name, "node_modules" | "__pycache__")
    };
    // Files come before folders, so that the limit cannot cost the nearest.
    let order = |entry: &DirEntry| (entry.file_type().is_dir(), entry.file_name().to_owned());
    let entries = WalkDir::new(folder).max_depth(DEEPEST).same_file_system(true).sort_by_key(order).into_iter();
    let mut entries = Vec::from_iter(entries.filter_entry(is_searched).take(MOST_ENTRIES).flatten());
    entries.sort_by_key(DirEntry::depth);
    entries.into_iter().filter(|entry| !entry.file_type().is_dir()).map(DirEntry::into_path).collect()
}
