//! Lets a program's binary be traced to its source: logs a hash of each binary that the program fetches, and looks up
//! each that it loads in the launcher's cache.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clscope_format::api::{Object, cl, param};
use clscope_format::capture::Wire;
use clscope_format::layout;
use clscope_format::provenance::{Lookup, Provenance};
use clscope_format::record::Topic;
use clscope_format::sha256::{Digest, sha256};

use crate::call::Call;
use crate::driver::Live;
use crate::{lines, memory, os};

/// The hashes of the binaries that a successful `clGetProgramInfo` has just written, one for each of the program's
/// devices. Empty if it asked for something else.
pub fn fetched(call: &Call<'_>) -> Vec<Option<Digest>> {
    use param::clGetProgramInfo::{param_name, param_value, param_value_size, program};
    const WORD: usize = size_of::<usize>();
    if call.args[param_name] as u32 != cl::PROGRAM_BINARIES || call.args[param_value] == 0 {
        return Vec::new();
    }
    // SAFETY: the driver has just answered for this program, which under `--lines` may be the unmodified build.
    let asked = unsafe { Live::new(call.driver(), Object::Program, call.forwarded(program)) };
    let sizes = asked.bytes(cl::PROGRAM_BINARY_SIZES).unwrap_or_default();
    let digest = |(index, size): (usize, u64)| {
        (size > 0 && index < call.args[param_value_size] as usize / WORD).then_some(())?;
        // SAFETY: the list is the call's, and the driver has filled each buffer in it that is not null.
        unsafe { memory::bytes(memory::item(call.args[param_value], index, WORD)?, size as usize) }.map(sha256)
    };
    memory::numbers(&sizes, WORD).enumerate().map(digest).collect()
}

pub fn note_fetch(call: &Call<'_>) {
    let digests = fetched(call);
    for digest in digests.iter().flatten() {
        call.thread.note(Topic::BinaryFetched, call.args[0], digests.len() as u64, digest);
    }
    if let Some(log) = call.thread.log().filter(|_| digests.iter().any(Option::is_some) && cache_folder().is_some()) {
        // Without the file, the launcher only fails to remember the sources.
        let _ = os::with_descriptors(|| File::create(log.beside(layout::BINARIES_FETCHED)).map(drop));
    }
}

/// The binaries that a `clCreateProgramWithBinary` is given. `None` if any cannot be read.
pub fn loaded<'a>(call: &'a Call<'_>) -> Option<Vec<&'a [u8]>> {
    use param::clCreateProgramWithBinary::{binaries, lengths};
    // SAFETY: the pointers and lengths are the call's.
    let binary = |(address, length): (u64, u64)| unsafe { memory::bytes(address, length as usize) };
    call.items(binaries).zip(call.items(lengths)).map(binary).collect()
}

/// Logs the source that has replaced a new program's binary; or what the cache knows of its binaries, if that is the same
/// for all.
pub fn note_load(call: &Call<'_>) -> Option<()> {
    if let Some(recipe) = lines::builds::replaced_by(call.returned) {
        let provenance = Provenance { recipe, headers: Vec::new(), folder: String::new() };
        call.thread.note(Topic::BinarySource, call.returned, Lookup::Replaced as u64, &provenance.to_bytes());
        return Some(());
    }
    let folder = cache_folder()?;
    let mut found = loaded(call)?.into_iter().map(|binary| read_cached(&folder, &sha256(binary)));
    let provenance = found.next()?.filter(|first| found.all(|other| other.as_ref() == Some(first)))?;
    let (lookup, value) = objection(&provenance).unwrap_or_else(|| (Lookup::Found, provenance.to_bytes()));
    call.thread.note(Topic::BinarySource, call.returned, lookup as u64, &value);
    Some(())
}

/// What a binary was built from, if the cache knows, and the same would be built now.
pub fn cached(binary: &Digest) -> Option<Provenance> {
    read_cached(&cache_folder()?, binary).filter(|provenance| objection(provenance).is_none())
}

fn cache_folder() -> Option<PathBuf> {
    std::env::var_os(layout::env::SOURCES).map(PathBuf::from)
}

fn read_cached(folder: &Path, binary: &Digest) -> Option<Provenance> {
    let contents = os::with_descriptors(|| {
        let (mut file, mut contents) = (File::open(folder.join(Provenance::file_name(binary)))?, Vec::new());
        // The launcher removes the files that have gone unused for longest.
        let _ = file.set_modified(SystemTime::now());
        file.read_to_end(&mut contents).map(|_| contents)
    });
    Provenance::from_file(&contents.ok()?, binary)
}

/// Why a build of the source would now get other headers than the binary did, with the path that is to blame.
fn objection(Provenance { headers, folder, .. }: &Provenance) -> Option<(Lookup, Vec<u8>)> {
    if !folder.is_empty() && fs::canonicalize(".").ok().is_none_or(|own| Some(own) != fs::canonicalize(folder).ok()) {
        return Some((Lookup::OtherFolder, folder.clone().into()));
    }
    let is_same = |(path, digest): &&(String, Digest)| {
        Path::new(path).is_file() && os::with_descriptors(|| fs::read(path)).is_ok_and(|text| sha256(&text) == *digest)
    };
    headers.iter().find(|header| !is_same(header)).map(|(path, _)| (Lookup::HeaderChanged, path.clone().into()))
}
