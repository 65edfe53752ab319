//! Turns the return addresses in a trace into files and lines, while the binaries are at hand.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::manifest::Site;
use clscope_model::{Problem, Run};

use super::folder::write_whole;
use crate::os::{self, wording};

/// Stores a site for each address that is in neither a loader nor a layer.
pub fn resolve(run: &Run, layers: &[PathBuf], folder: &Path) -> io::Result<Option<Problem>> {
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
    let mut sites = Vec::new();
    for (module, addresses) in by_module {
        #[cfg(windows)]
        if let Some(frames) = os::frames_in_pdb(module, &addresses) {
            sites.extend(frames.into_iter().filter_map(|frames| frames.into_iter().find(|site| !is_wrapper(site))));
            continue;
        }
        let symbols = Loader::new(module).inspect_err(|error| log::warn!("no symbols in {module}: {error}")).ok();
        sites.extend(addresses.into_iter().filter_map(|address| site(symbols.as_ref(), module, address)));
    }
    write_whole(&folder.join(layout::CALL_SITES), &serde_json::to_vec(&sites)?)?;

    Ok((!sites.is_empty() && sites.iter().all(|site| site.line.is_none())).then(|| {
        Problem::note(
            Code::NoCallSites,
            "The code that calls OpenCL has no line table, so call sites show only functions or addresses.",
            format!(
                "{} For Python and the like, the sites are those in the binding's native code.",
                wording::KEEP_LINES
            ),
        )
    }))
}

/// `None` inside a wrapper such as `opencl.hpp`, since its caller is the one that the user wants.
fn site(symbols: Option<&Loader>, module: &str, address: u64) -> Option<Site> {
    // A return address lies after its call, which may be on the next line.
    let call = address.saturating_sub(1) + symbols.map_or(0, Loader::relative_address_base);
    let function = symbols.and_then(|symbols| symbols.find_symbol(call));
    let function = function.map(|name| addr2line::demangle_auto(name.into(), None).into_owned());
    let bare = Site { file: None, line: None, function, module: module.to_owned(), address };

    let mut inlined = Vec::new();
    if let Some(mut frames) = symbols.and_then(|symbols| symbols.find_frames(call).ok()) {
        while let Ok(Some(frame)) = frames.next() {
            let (file, line) = frame.location.map_or((None, None), |at| (at.file.map(str::to_owned), at.line));
            let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            inlined.push(Site { file, line, function: function.or_else(|| bare.function.clone()), ..bare.clone() });
        }
    }
    if inlined.is_empty() {
        inlined.push(bare);
    }
    inlined.into_iter().find(|site| !is_wrapper(site))
}

fn is_wrapper(site: &Site) -> bool {
    const FILES: [&str; 4] = ["/CL/", "/boost/compute/", "/include/c++/", "/rustc/"];
    const NAMESPACES: [&str; 4] = ["cl::", "boost::compute::", "cl3::", "opencl3::"];
    let name =
        site.function.as_deref().and_then(|name| name.split(['(', '<']).next()?.rsplit(' ').next()).unwrap_or_default();
    NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
        || site.file.as_ref().is_some_and(|file| FILES.iter().any(|part| file.replace('\\', "/").contains(part)))
}
