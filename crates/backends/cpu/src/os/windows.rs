//! Windows lets only administrators read the processor's counters, and keeps CPU time in steps of 16 ms.

use std::io;

use clscope_model::counters::RawCounters;

pub enum Counters {}

impl Counters {
    pub fn of_children() -> Result<Self, String> {
        Err("clscope does not read the processor's counters on Windows".to_owned())
    }

    pub fn of_this_process() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn read(&self) -> RawCounters {
        match *self {}
    }
}

pub fn own_usage() -> RawCounters {
    RawCounters::UNKNOWN
}
