//! Opens what a command is given to read: a trace's folder, or one of AMD's files.

use std::path::Path;

use anyhow::Result;
use clscope_model::{OpenError, Trace};

use crate::saved_text;

pub fn open(path: &Path) -> Result<Trace> {
    open_rank(path, None)
}

/// Only that rank, if one is given.
pub fn open_rank(path: &Path, rank: Option<u32>) -> Result<Trace> {
    match rank {
        _ if !path.is_file() => Ok(Trace::open_rank(path, rank)?),
        None => Ok(clscope_amd::open(path, &read_text)?),
        Some(rank) => Err(OpenError::NoSuchRank { path: path.to_owned(), rank }.into()),
    }
}

pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    saved_text::read_string(path, limit).map_err(|error| error.to_string())
}
