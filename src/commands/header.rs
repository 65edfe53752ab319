use std::io::{self, Write};

use crate::status;

pub fn run() -> anyhow::Result<u8> {
    io::stdout().write_all(include_bytes!("../../include/clscope.h"))?;
    Ok(status::SUCCESS)
}
