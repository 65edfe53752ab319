//! A kernel is native code, and a trace may come from a stranger. So a capture is signed, with a key that only the
//! user who recorded it has, over everything that a replay would build, run or load.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};

use clscope_model::capture::Replayable;
use clscope_os as os;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const KEY_FILE: &str = "capture-key";

/// The signature of a capture, and of the environment `variables` in its manifest.
pub fn of(replayable: &Replayable, variables: &BTreeMap<String, String>) -> io::Result<String> {
    let mut unsigned = replayable.clone();
    (unsigned.capture.seal, unsigned.folder) = Default::default();
    // A fraction may not survive JSON to the last bit, and decides nothing.
    unsigned.capture.original.peers = None;
    let mut mac = Hmac::<Sha256>::new_from_slice(&key()?).map_err(io::Error::other)?;
    mac.update(&serde_json::to_vec(&(unsigned, variables))?);
    replayable.contents().map_err(io::Error::other)?.iter().for_each(|bytes| mac.update(bytes));
    Ok(mac.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn key() -> io::Result<Vec<u8>> {
    let folder = os::cache_folder()?;
    let path = folder.join(KEY_FILE);
    if File::open(&path).is_err() {
        let (mut key, mut file) = ([0; 32], tempfile::NamedTempFile::new_in(folder)?);
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        file.write_all(&key)?;
        // Another launcher may have been quicker.
        let _ = file.persist_noclobber(&path);
    }
    fs::read(path)
}
