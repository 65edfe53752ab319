//! Reads text as editors save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// Reads a file of at most `limit` bytes. UTF-16 becomes UTF-8, and a byte order mark is dropped. Anything else is left
/// as it is.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe has no size to go by.
    let is_small = file.metadata()?.len() <= limit && file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
    ensure!(is_small, "it is larger than the limit of {} MiB", limit >> 20);
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    ensure!(!bytes.contains(&0), "it holds a zero byte; save it as UTF-8");
    Ok(bytes)
}

/// Like [`read`], with a replacement character in place of whatever is not UTF-8.
pub fn read_string(path: &Path, limit: u64) -> Result<String> {
    let text = String::from_utf8(read(path, limit)?);
    Ok(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
