//! The captures' files. Equal contents are kept once, and each slot holds only its latest capture.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use clscope_format::capture::Refusal;
use clscope_format::frame::checksum;

use super::Refused;
use super::choice::Chosen;
use crate::log::Log;
use crate::os;

#[derive(Default)]
pub struct Store {
    files: BTreeMap<u64, Stored>,
    written: u64,
    /// Each slot's capture, and its files.
    slots: BTreeMap<u32, (u32, Vec<u64>)>,
}

struct Stored {
    size: u64,
    checksum: u64,
    users: usize,
}

impl Store {
    /// Stores a capture's contents. Returns the number of each content's file, or `None` if a later capture has the
    /// slot already.
    pub fn keep(
        &mut self,
        log: &Log,
        budget: u64,
        serial: u32,
        Chosen { slot }: Chosen,
        contents: &[Vec<u8>],
        superseded: impl FnOnce(u32),
    ) -> Result<Option<Vec<u64>>, Refused> {
        let earlier = slot.and_then(|slot| self.slots.get(&slot)).cloned();
        if earlier.as_ref().is_some_and(|&(earlier, _)| earlier > serial) {
            return Ok(None);
        }
        let (files, fresh) = self.assign(log, contents);
        let earlier_files = earlier.as_ref().map_or(&[][..], |(_, files)| files);
        let needed: u64 = fresh.iter().map(|(_, bytes)| bytes.len() as u64).sum();
        let freed = self.bytes_used_only_by(earlier_files);
        if !log.charge_captures(needed, freed, budget) {
            self.release(log, &files);
            return Err((Refusal::OverBudget, needed));
        }

        // The earlier one goes first, so that the budget holds at every moment.
        self.release(log, earlier_files);
        slot.into_iter().for_each(|slot| _ = self.slots.remove(&slot));
        if let Some((earlier, _)) = earlier {
            superseded(earlier);
        }
        if let Err(error) = fresh.iter().try_for_each(|&(file, bytes)| write(&log.capture_path(file), bytes)) {
            log.charge_captures(0, self.bytes_used_only_by(&files), budget);
            self.release(log, &files);
            return Err((Refusal::Disk, error.raw_os_error().unwrap_or(0) as u64));
        }
        self.slots.extend(slot.map(|slot| (slot, (serial, files.clone()))));
        Ok(Some(files))
    }

    pub fn forget_files(&mut self) {
        *self = Self { written: self.written, ..Self::default() };
    }

    /// Finds or names a file for each content, and says which are still to be written.
    fn assign<'a>(&mut self, log: &Log, contents: &'a [Vec<u8>]) -> (Vec<u64>, Vec<(u64, &'a [u8])>) {
        let (mut files, mut fresh) = (Vec::new(), Vec::<(u64, &[u8])>::new());
        for bytes in contents {
            let (size, checksum) = (bytes.len() as u64, checksum(bytes));
            let is_equal = |file: u64| match fresh.iter().find(|&&(unwritten, _)| unwritten == file) {
                Some((_, other)) => other == bytes,
                None => holds(&log.capture_path(file), bytes).unwrap_or(false),
            };
            let mut alike = self.files.iter().filter(|(_, stored)| (stored.size, stored.checksum) == (size, checksum));
            let file = alike.find(|&(&file, _)| is_equal(file)).map(|(&file, _)| file).unwrap_or_else(|| {
                self.written += 1;
                fresh.push((self.written, bytes));
                self.written
            });
            self.files.entry(file).or_insert(Stored { size, checksum, users: 0 }).users += 1;
            files.push(file);
        }
        (files, fresh)
    }

    fn bytes_used_only_by(&self, files: &[u64]) -> u64 {
        let uses = |file: &u64| files.iter().filter(|&other| other == file).count();
        self.files.iter().filter(|(file, stored)| stored.users == uses(file)).map(|(_, stored)| stored.size).sum()
    }

    fn release(&mut self, log: &Log, files: &[u64]) {
        for &file in files {
            match self.files.get_mut(&file) {
                Some(stored) if stored.users > 1 => stored.users -= 1,
                _ => {
                    self.files.remove(&file);
                    let _ = fs::remove_file(log.capture_path(file));
                }
            }
        }
    }
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    os::with_descriptors(|| os::write_at(&File::create(path)?, bytes, 0))
}

fn holds(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let (mut file, mut read) = (File::open(path)?, vec![0; 1 << 16]);
    for expected in bytes.chunks(read.len()) {
        file.read_exact(&mut read[..expected.len()])?;
        if read[..expected.len()] != *expected {
            return Ok(false);
        }
    }
    Ok(true)
}
