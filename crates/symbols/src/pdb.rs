//! Places in code from Microsoft's compilers, which keep their line tables in a `.pdb` file.

use std::fs::File;
use std::path::{Path, PathBuf};

use clscope_model::manifest::Site;
use object::{Object, ReadCache};
use pdb_addr2line::ContextPdbData;
use pdb_addr2line::pdb::PDB;

/// For each return address, the functions that it lies in, the innermost first. `None` without a matching file.
pub fn frames_in_pdb(module: &str, addresses: &[u64]) -> Option<Vec<Vec<Site>>> {
    let pdb = ContextPdbData::try_from_pdb(open_pdb(module.as_ref())?).ok()?;
    let context = pdb.make_context().ok()?;
    let frames = |&address: &u64| {
        // A return address lies after its call, which may be on the next line.
        let found = context.find_frames(address.saturating_sub(1) as u32).ok().flatten();
        let sites = found.into_iter().flat_map(|found| found.frames).map(|frame| Site {
            file: frame.file.map(String::from),
            line: frame.line,
            function: frame.function,
            module: module.to_owned(),
            address,
        });
        sites.collect()
    };
    Some(addresses.iter().map(frames).collect())
}

/// Opens a module's PDB, beside the module or where the linker left it. One from another build would give wrong lines.
fn open_pdb(module: &Path) -> Option<PDB<'static, File>> {
    let data = &ReadCache::new(File::open(module).ok()?);
    let file = object::File::parse(data).ok()?;
    let named = file.pdb_info().ok()??;
    let path = PathBuf::from(&*String::from_utf8_lossy(named.path()));
    [module.with_file_name(path.file_name()?), path].into_iter().find_map(|path| {
        let mut pdb = PDB::open(File::open(path).ok()?).ok()?;
        (pdb.pdb_information().ok()?.guid.to_bytes_le() == named.guid()).then_some(pdb)
    })
}
