//! Where CUPTI may be.

use std::path::{Path, PathBuf};

/// CUPTI's file names, the newest first.
const NAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
const IN_TOOLKIT: [&str; 4] = ["lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib"];
const IN_PYTHON: [&str; 2] =
    ["lib*/python3*/*-packages/nvidia/cu13/lib", "lib*/python3*/*-packages/nvidia/cuda_cupti/lib"];

/// Where to try for CUPTI: bare names, for the system to look for, and then files that exist.
pub fn candidates(asked: Option<&Path>) -> Vec<PathBuf> {
    if let Some(asked) = asked {
        let inside = files_in([asked.to_owned()], &[&[""], &IN_TOOLKIT[..], &IN_PYTHON[..]].concat());
        return if inside.is_empty() { vec![asked.to_owned()] } else { inside };
    }
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(variable);
    let toolkits = toolkits.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    // Whatever has a `bin` on the path may be a Python environment.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let pythons = std::env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned()));
    let pythons =
        variable("VIRTUAL_ENV").into_iter().chain(pythons).chain(variable("HOME").map(|home| home.join(".local")));
    NAMES
        .into_iter()
        .map(PathBuf::from)
        .chain(files_in(toolkits, &IN_TOOLKIT))
        .chain(files_in(pythons, &IN_PYTHON))
        .collect()
}

fn files_in(roots: impl IntoIterator<Item = PathBuf>, folders: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for root in roots.into_iter().filter(|root| root.is_absolute()) {
        let root = PathBuf::from(glob::Pattern::escape(&root.to_string_lossy()));
        let patterns = folders.iter().flat_map(|folder| NAMES.map(|name| root.join(folder).join(name)));
        found.extend(patterns.flat_map(|pattern| glob::glob(&pattern.to_string_lossy())).flatten().flatten());
    }
    found
}
