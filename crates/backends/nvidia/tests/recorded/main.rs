//! Tests on what an H200 and its driver (580.178) really gave, so that they need no GPU.
//!
//! Each `.ptx` is OpenCL's binary for the `.cl` of that name, built with `-nv-line-info`. The others come from
//! `clscope internal cuda TRACE --save STEM`, on captures of `tests/programs/known-split.cl`. A `.sass` is
//! nvdisasm 13.5's text for the cubin, with runs of spaces squeezed.

mod adaptation;
mod attribution;
mod sass;

use std::path::{Path, PathBuf};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(path)
}

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(in_repository("crates/backends/nvidia/tests/recorded/h200").join(name)).unwrap()
}

fn ptx(name: &str) -> String {
    String::from_utf8(recorded(&format!("{name}.ptx"))).unwrap()
}
