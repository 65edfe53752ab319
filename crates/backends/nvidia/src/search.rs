//! Where the toolkit's CUPTI and nvdisasm may be.

use std::path::{Path, PathBuf};

/// CUPTI's file names, the newest first.
const NAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
const IN_TOOLKIT: [&str; 4] = ["lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib"];
const IN_PYTHON: [&str; 2] =
    ["lib*/python3*/*-packages/nvidia/cu13/lib", "lib*/python3*/*-packages/nvidia/cuda_cupti/lib"];

/// Where to try for CUPTI: bare names, for the system to look for, and then files that exist.
pub fn cupti(asked: Option<&Path>) -> Vec<PathBuf> {
    if let Some(asked) = asked {
        let inside = files_in([asked.to_owned()], &[&[""], &IN_TOOLKIT[..], &IN_PYTHON[..]].concat(), &NAMES);
        return if inside.is_empty() { vec![asked.to_owned()] } else { inside };
    }
    let (in_toolkits, in_pythons) =
        (files_in(toolkits(), &IN_TOOLKIT, &NAMES), files_in(pythons(), &IN_PYTHON, &NAMES));
    NAMES.into_iter().map(PathBuf::from).chain(in_toolkits).chain(in_pythons).collect()
}

pub fn nvdisasm() -> Option<PathBuf> {
    let names = &[&*format!("nvdisasm{}", std::env::consts::EXE_SUFFIX)];
    let in_pythons = files_in(pythons(), &["lib*/python3*/*-packages/nvidia/cu13/bin"], names);
    [files_in(search_path(), &[""], names), files_in(toolkits(), &["bin"], names), in_pythons]
        .concat()
        .into_iter()
        .next()
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from)
}

fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

fn toolkits() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(variable);
    named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
}

/// Whatever has a `bin` on the path may be a Python environment.
fn pythons() -> impl Iterator<Item = PathBuf> {
    let on_path = search_path().into_iter().filter_map(|bin| Some(bin.parent()?.to_owned()));
    variable("VIRTUAL_ENV").into_iter().chain(on_path).chain(variable("HOME").map(|home| home.join(".local")))
}

fn files_in(roots: impl IntoIterator<Item = PathBuf>, folders: &[&str], names: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for root in roots.into_iter().filter(|root| root.is_absolute()) {
        let root = PathBuf::from(glob::Pattern::escape(&root.to_string_lossy()));
        let patterns = folders
            .iter()
            .map(|folder| root.join(folder))
            .flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        found.extend(patterns.flat_map(|pattern| glob::glob(&pattern.to_string_lossy())).flatten().flatten());
    }
    found
}
