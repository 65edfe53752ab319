//! Stores the file and line of each return address in a trace, while the program's binaries are at hand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::{Problem, Run};
use clscope_os::{self as os, wording};

use crate::pipeline::store;

/// Stores a site for each address that is in neither a loader nor a layer.
pub fn resolve(run: &Run, layers: &[PathBuf], folder: &Path) -> Option<Problem> {
    let loaders = run.processes.iter().flat_map(|process| &process.loaders).map(|(path, _)| PathBuf::from(path));
    // A loader that is linked statically is the program.
    let loaders = loaders.filter(|path| os::is_loader(path));
    let between: Vec<_> = loaders.chain(layers.iter().filter_map(|layer| dunce::canonicalize(layer).ok())).collect();

    let mut by_module = BTreeMap::<&str, Vec<u64>>::new();
    for (_, module, address) in &run.return_addresses {
        if !between.iter().any(|path| path == Path::new(&**module)) {
            by_module.entry(module).or_default().push(*address);
        }
    }
    let sites = by_module.into_iter().flat_map(|(module, addresses)| clscope_symbols::call_sites(module, &addresses));
    let sites = Vec::from_iter(sites);
    if let Err(error) = store(&folder.join(layout::CALL_SITES), &sites) {
        let message = format!("The call sites could not be stored: {error}.");
        return Some(Problem::warning(Code::NoCallSites, message, "Record to a disk with room (-o)."));
    }

    (!sites.is_empty() && sites.iter().all(|site| site.line.is_none())).then(|| {
        Problem::note(
            Code::NoCallSites,
            "The code that calls OpenCL has no line table, so call sites show only functions or addresses.",
            format!(
                "{} For Python and the like, the sites are those in the binding's native code.",
                wording::KEEP_LINES
            ),
        )
    })
}
