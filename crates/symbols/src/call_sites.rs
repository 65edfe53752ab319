//! From return addresses in the host program to the lines that called OpenCL.

use addr2line::Loader;
use clscope_model::manifest::Site;

/// A site for each of a module's return addresses, other than those inside a wrapper such as `opencl.hpp`.
pub fn call_sites(module: &str, addresses: &[u64]) -> Vec<Site> {
    #[cfg(windows)]
    if let Some(frames) = crate::pdb::frames_in_pdb(module, addresses) {
        return frames.into_iter().filter_map(|frames| frames.into_iter().find(|site| !is_wrapper(site))).collect();
    }
    let symbols = Loader::new(module).inspect_err(|error| log::warn!("no symbols in {module}: {error}")).ok();
    addresses.iter().filter_map(|&address| site(symbols.as_ref(), module, address)).collect()
}

/// The innermost frame at a return address that is not a wrapper's, since the user wants the wrapper's caller.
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
