//! Windows tells only administrators of processes and their libraries, so there are no notices.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ProcessEvent;

pub struct Notices;

#[derive(Serialize, Deserialize)]
pub struct SharedNotices;

impl Notices {
    pub fn open(_files: &[PathBuf]) -> Self {
        Self
    }

    pub fn descriptors(&self) -> impl Iterator<Item = &File> {
        std::iter::empty()
    }

    pub fn share(&self) -> SharedNotices {
        SharedNotices
    }

    /// # Safety
    /// Always safe here.
    pub unsafe fn inherit(_shared: &SharedNotices) -> Self {
        Self
    }

    pub fn listen(&mut self) {}

    pub fn are_complete(&self) -> bool {
        false
    }

    pub fn tell_of_opens(&self) -> bool {
        false
    }

    pub fn drain(&self) -> Vec<ProcessEvent> {
        Vec::new()
    }

    pub fn take_opens(&self) -> bool {
        false
    }

    /// Returns how long the caller has still to wait in its own way.
    pub fn wait(&self, timeout: Duration) -> Duration {
        timeout
    }
}
