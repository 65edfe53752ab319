//! Takes the place of `code` and `timers` where the launcher never asks for samples.

use crate::thread::Thread;

#[derive(Default)]
pub struct Copied;

#[derive(Default)]
pub struct Timers;

pub struct OwnTimer;

#[derive(Clone, Copy)]
pub enum Armed {}

impl OwnTimer {
    pub const fn new() -> Self {
        Self
    }

    pub fn forget(&self) {}

    pub fn retire(&self) {}
}

pub fn copy_new(_thread: &Thread) {}

pub fn arm(_thread: &Thread) -> Option<Armed> {
    None
}

pub fn disarm(_thread: &Thread, armed: Armed) {
    match armed {}
}
