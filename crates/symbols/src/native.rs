//! From return addresses in a program or a library to functions and lines.

use addr2line::Loader;
use clscope_model::manifest::Site;

use crate::own_code::is_wrapper;

/// A site for each of a module's return addresses, other than those inside a wrapper such as `opencl.hpp`.
pub fn call_sites(module: &str, addresses: &[u64]) -> Vec<Site> {
    let frames = frames_at(module, addresses, true).into_iter();
    frames.filter_map(|frames| frames.into_iter().find(|site| !is_wrapper(site))).collect()
}

/// For each return address, the function that it lies in, after any that were inlined there. Lines take far longer to
/// read than names do.
pub fn frames_at(module: &str, addresses: &[u64], wants_lines: bool) -> Vec<Vec<Site>> {
    #[cfg(windows)]
    let in_pdb = crate::pdb::frames_in_pdb(module, addresses);
    #[cfg(not(windows))]
    let in_pdb = None;
    let (names, has_lines) = names_at(module, addresses);
    let in_dwarf = || {
        let loader = (wants_lines && has_lines).then(|| Loader::new(module));
        let loader = loader?.inspect_err(|error| log::warn!("no lines in {module}: {error}")).ok()?;
        Some(addresses.iter().map(|&address| frames_in_dwarf(&loader, module, address)).collect())
    };
    let mut all: Vec<Vec<Site>> = in_pdb.or_else(in_dwarf).unwrap_or_default();
    all.resize(addresses.len(), Vec::new());
    for ((frames, &address), name) in all.iter_mut().zip(addresses).zip(names) {
        if frames.is_empty() {
            frames.push(Site { file: None, line: None, function: None, module: module.to_owned(), address });
        }
        frames.iter_mut().filter(|frame| frame.function.is_none()).for_each(|frame| frame.function = name.clone());
    }
    all
}

/// A return address lies after its call, which may be on the next line, or in the next function.
fn call_before(address: u64) -> u64 {
    address.saturating_sub(1)
}

/// The symbol at each address, and whether the module may have lines.
#[cfg(target_os = "linux")]
fn names_at(module: &str, addresses: &[u64]) -> (Vec<Option<String>>, bool) {
    let read = crate::functions::Symbols::of(module, |symbols| {
        (addresses.iter().map(|&address| symbols.name_at(call_before(address))).collect(), symbols.has_line_table())
    });
    read.unwrap_or_else(|| (vec![None; addresses.len()], false))
}

#[cfg(windows)]
fn names_at(module: &str, addresses: &[u64]) -> (Vec<Option<String>>, bool) {
    let loader = Loader::new(module).ok();
    let name = |&address: &u64| {
        let loader = loader.as_ref()?;
        let name = loader.find_symbol(call_before(address) + loader.relative_address_base())?;
        Some(addr2line::demangle_auto(name.into(), None).into_owned())
    };
    (addresses.iter().map(name).collect(), loader.is_some())
}

fn frames_in_dwarf(loader: &Loader, module: &str, address: u64) -> Vec<Site> {
    let Ok(mut frames) = loader.find_frames(call_before(address) + loader.relative_address_base()) else {
        return Vec::new();
    };
    let sites = std::iter::from_fn(|| frames.next().ok()?).map(|frame| {
        let (file, line) = frame.location.map_or((None, None), |at| (at.file.map(str::to_owned), at.line));
        let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
        Site { file, line, function, module: module.to_owned(), address }
    });
    sites.collect()
}
