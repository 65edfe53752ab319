//! Numbers and byte strings. Nothing here depends on the width of a pointer.

use std::hint::cold_path;

use crate::api::Object;

const MAX_VARINT: usize = 10;

/// The values last written in this frame. Handles and times are stored as their difference from
/// these, which is usually a byte or two.
#[derive(Clone, Default)]
pub struct History {
    pub ticks: u64,
    pub(crate) device_time: u64,
    pub(crate) handles: [u64; Object::COUNT],
}

impl History {
    pub const fn starting_at(ticks: u64) -> Self {
        Self { ticks, device_time: 0, handles: [0; Object::COUNT] }
    }
}

/// What a pointer argument led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Null,
    /// The memory was not readable, or the length given for it made no sense.
    Unreadable,
    Items(usize),
}

/// Writes into a fixed buffer. Running out of room is noticed once, by [`Encoder::finish`].
pub struct Encoder<'a> {
    free: &'a mut [u8],
    /// What has been written, what did not fit, and `free`.
    size: usize,
    pub(crate) history: &'a mut History,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub fn new(buffer: &'a mut [u8], history: &'a mut History) -> Self {
        Self { size: buffer.len(), free: buffer, history }
    }

    /// The bytes written, or as the error a buffer size that would have been enough.
    #[inline(always)]
    pub fn finish(self) -> Result<usize, usize> {
        let length = self.size - self.free.len();
        if self.free.len() >= MAX_VARINT { Ok(length) } else { Err(length + MAX_VARINT) }
    }

    #[inline(always)]
    fn advance(&mut self, length: usize) {
        self.free = &mut std::mem::take(&mut self.free)[length..];
    }

    /// Counts bytes that do not fit. Nothing fits after them.
    #[inline(always)]
    fn overflow(&mut self, length: usize) {
        cold_path();
        self.size = self.size - self.free.len() + length;
        self.free = &mut [];
    }

    #[inline(always)]
    pub fn number(&mut self, mut value: u64) {
        let Some(room) = self.free.first_chunk_mut::<MAX_VARINT>() else { return self.overflow(MAX_VARINT) };
        if value < 0x80 {
            room[0] = value as u8;
            return self.advance(1);
        }
        cold_path();
        let mut length = 0;
        while value >= 0x80 && length < MAX_VARINT - 1 {
            room[length] = value as u8 | 0x80;
            value >>= 7;
            length += 1;
        }
        room[length] = value as u8;
        self.advance(length + 1);
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) {
        self.number(((value << 1) ^ (value >> 63)) as u64);
    }

    #[inline(always)]
    pub fn handle(&mut self, object: Object, handle: u64) {
        let previous = std::mem::replace(&mut self.history.handles[object as usize], handle);
        self.number(previous ^ handle);
    }

    #[inline(always)]
    pub fn device_time(&mut self, time: u64) {
        let previous = std::mem::replace(&mut self.history.device_time, time);
        self.signed(time.wrapping_sub(previous) as i64);
    }

    #[inline(always)]
    pub fn extent(&mut self, extent: Extent) {
        self.number(match extent {
            Extent::Null => 0,
            Extent::Unreadable => 1,
            Extent::Items(count) => count as u64 + 2,
        });
    }

    /// Writes an extent, and then the bytes.
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.extent(Extent::Items(bytes.len()));
        let Some(room) = self.free.get_mut(..bytes.len()) else { return self.overflow(bytes.len()) };
        copy(bytes, room);
        self.advance(bytes.len());
    }
}

/// Copies a byte string. Most kernel arguments have 4 to 8 bytes, which two words cover with no call to `memcpy`.
#[inline(always)]
fn copy(from: &[u8], to: &mut [u8]) {
    if let (Some(&first), Some(&last), ..=8) = (from.first_chunk::<4>(), from.last_chunk::<4>(), from.len()) {
        to.first_chunk_mut().into_iter().for_each(|word| *word = first);
        to.last_chunk_mut().into_iter().for_each(|word| *word = last);
    } else {
        cold_path();
        to.copy_from_slice(from);
    }
}

/// The bytes end in the middle of a record, or make no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// Reads what an [`Encoder`] wrote, trusting none of it.
pub struct Decoder {
    buffer: Vec<u8>,
    position: usize,
    pub(crate) history: History,
}

impl Decoder {
    pub fn new(buffer: Vec<u8>, start_ticks: u64) -> Self {
        Self { buffer, position: 0, history: History::starting_at(start_ticks) }
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.buffer.len() - self.position
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64, Malformed> {
        match self.buffer.get(self.position) {
            Some(&byte @ ..0x80) => {
                self.position += 1;
                Ok(byte.into())
            }
            Some(&low) if let Some(&high @ ..0x80) = self.buffer.get(self.position + 1) => {
                self.position += 2;
                Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
            }
            _ => {
                cold_path();
                self.long_number()
            }
        }
    }

    fn long_number(&mut self) -> Result<u64, Malformed> {
        let (value, length) = long_varint(&self.buffer[self.position..])?;
        self.position += length;
        Ok(value)
    }

    /// The bytes that are still to be read, and the values that they are relative to.
    #[inline(always)]
    pub(crate) fn rest(&mut self) -> (&[u8], &mut History) {
        (&self.buffer[self.position..], &mut self.history)
    }

    #[inline(always)]
    pub(crate) fn leave(&mut self, remaining: usize) {
        self.position = self.buffer.len() - remaining;
    }

    #[inline(always)]
    pub fn signed(&mut self) -> Result<i64, Malformed> {
        let value = self.number()?;
        Ok((value >> 1) as i64 ^ -((value & 1) as i64))
    }

    #[inline(always)]
    pub fn handle(&mut self, object: Object) -> Result<u64, Malformed> {
        self.history.handles[object as usize] ^= self.number()?;
        Ok(self.history.handles[object as usize])
    }

    #[inline(always)]
    pub fn device_time(&mut self) -> Result<u64, Malformed> {
        self.history.device_time = self.history.device_time.wrapping_add_signed(self.signed()?);
        Ok(self.history.device_time)
    }

    /// Reads an extent. Every item takes at least a byte, so a count that comes back is safe to allocate for.
    #[inline(always)]
    pub fn extent(&mut self) -> Result<Extent, Malformed> {
        match self.number()? {
            0 => Ok(Extent::Null),
            1 => Ok(Extent::Unreadable),
            code if code - 2 <= self.remaining() as u64 => Ok(Extent::Items(code as usize - 2)),
            _ => Err(Malformed),
        }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&[u8], Malformed> {
        let bytes = self.buffer[self.position..].get(..length).ok_or(Malformed)?;
        self.position += length;
        Ok(bytes)
    }
}

/// A number of up to eight bytes, as the recorded process stored it.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Takes a number from the front of `bytes`.
#[inline(always)]
pub(crate) fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let (value, length) = match **bytes {
        [low @ ..0x80, ..] => (low.into(), 1),
        [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
        _ => long_varint(bytes).ok()?,
    };
    *bytes = bytes.get(length..)?;
    Some(value)
}

/// As [`varint`], with no branch on the length for a number of up to eight bytes.
#[inline(always)]
fn long_varint(bytes: &[u8]) -> Result<(u64, usize), Malformed> {
    let word = bytes.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
    let last_bytes = !word & 0x8080_8080_8080_8080;
    if last_bytes == 0 {
        return varint(bytes);
    }
    let groups = word & (last_bytes ^ (last_bytes - 1));
    let pairs = groups & 0x007f_007f_007f_007f | (groups & 0x7f00_7f00_7f00_7f00) >> 1;
    let fours = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    Ok((fours & 0x0fff_ffff | fours >> 32 << 28, last_bytes.trailing_zeros() as usize / 8 + 1))
}

/// The number at the front of `bytes`, and its length.
#[cold]
fn varint(bytes: &[u8]) -> Result<(u64, usize), Malformed> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(MAX_VARINT).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Ok((value, index + 1));
        }
    }
    Err(Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_values_come_back_unchanged() {
        let values =
            Vec::from_iter((0..64).flat_map(|bit| [1 << bit, u64::MAX >> bit, 0x5a5a_1234_c3c3_9876 >> bit, 0]));
        let (mut buffer, mut history) = (vec![0; 16384], History::default());
        let mut encoder = Encoder::new(&mut buffer, &mut history);
        for &value in &values {
            encoder.number(value);
            encoder.signed(value as i64);
            encoder.handle(Object::Event, value);
            encoder.device_time(value);
        }
        let length = encoder.finish().unwrap();
        buffer.truncate(length);

        let mut decoder = Decoder::new(buffer, 0);
        for &value in &values {
            assert_eq!(decoder.number(), Ok(value));
            assert_eq!(decoder.signed(), Ok(value as i64));
            assert_eq!(decoder.handle(Object::Event), Ok(value));
            assert_eq!(decoder.device_time(), Ok(value));
        }
        assert_eq!(decoder.number(), Err(Malformed));
    }

    #[test]
    fn bytes_of_any_length_come_back_unchanged() {
        for length in 0..20 {
            let (bytes, mut buffer, mut history) = (Vec::from_iter(1..=length), vec![0; 32], History::default());
            Encoder::new(&mut buffer, &mut history).bytes(&bytes);
            let mut decoder = Decoder::new(buffer, 0);
            assert_eq!(decoder.extent(), Ok(Extent::Items(bytes.len())));
            assert_eq!(decoder.take(bytes.len()), Ok(&bytes[..]));
        }
    }

    #[test]
    fn an_overflow_names_a_size_that_is_enough() {
        let write = |size| {
            let (mut buffer, mut history) = (vec![0; size], History::default());
            let mut encoder = Encoder::new(&mut buffer, &mut history);
            encoder.bytes(&[7; 100]);
            encoder.number(u64::MAX);
            encoder.finish()
        };
        for size in 0..111 {
            assert_eq!(write(write(size).unwrap_err()), Ok(111));
        }
    }
}
