//! Numbers in as few bytes as they need. The length is in the first byte's low bits, so that neither writing nor reading
//! branches on it: the log's own varints are quick only for numbers of one byte, and differences of times take three.

const LENGTH_BITS: u32 = 3;
/// This number and greater ones are written as eight bytes of ones, and then whole.
const ESCAPED: u64 = u64::MAX >> LENGTH_BITS;
/// Every number is read as a whole word, so a block ends with this much padding.
const WORD: usize = 8;

/// For each count of bytes after the first, the bits of a word that belong to the number.
const MASKS: [u64; WORD] =
    [0xff, 0xffff, 0xff_ffff, 0xffff_ffff, u64::MAX >> 24, u64::MAX >> 16, u64::MAX >> 8, u64::MAX];

#[derive(Default)]
pub struct Encoder {
    /// Only the first `length` have been written.
    bytes: Vec<u8>,
    length: usize,
}

impl Encoder {
    #[inline(always)]
    pub fn number(&mut self, value: u64) {
        match self.bytes.get_mut(self.length..self.length.wrapping_add(WORD)) {
            Some(room) if value < ESCAPED => {
                let extra = (value << LENGTH_BITS | 1).ilog2() / 8;
                room.copy_from_slice(&(value << LENGTH_BITS | u64::from(extra)).to_le_bytes());
                self.length += 1 + extra as usize;
            }
            _ => self.grow_and_write(value),
        }
    }

    #[cold]
    fn grow_and_write(&mut self, value: u64) {
        self.bytes.resize(self.bytes.len().max(2 * (self.length + WORD)), 0);
        if value < ESCAPED {
            return self.number(value);
        }
        self.bytes[self.length..][..2 * WORD].copy_from_slice([u64::MAX, value].map(u64::to_le_bytes).as_flattened());
        self.length += 2 * WORD;
    }

    #[inline(always)]
    pub fn index(&mut self, index: usize) {
        self.number(index as u64);
    }

    #[inline(always)]
    pub fn optional_index(&mut self, index: Option<usize>) {
        self.number(index.map_or(0, |index| index as u64 + 1));
    }

    /// `value`, as its distance either way from `base`.
    #[inline(always)]
    pub fn near(&mut self, base: u64, value: u64) {
        let difference = value.wrapping_sub(base) as i64;
        self.number((difference << 1 ^ difference >> 63) as u64);
    }

    /// `value`, as its distance from `last`, whose place it then takes.
    #[inline(always)]
    pub fn next(&mut self, last: &mut u64, value: u64) {
        self.near(std::mem::replace(last, value), value);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Returns the block, and starts another.
    pub fn take(&mut self) -> Vec<u8> {
        [&self.bytes[..std::mem::take(&mut self.length)], &[0; WORD]].concat()
    }
}

/// Reads a block that an [`Encoder`] wrote. Past its end every number is 0, so a damaged block cannot cause a panic.
#[derive(Default)]
pub struct Decoder {
    block: Vec<u8>,
    position: usize,
}

impl Decoder {
    pub fn new(block: Vec<u8>) -> Self {
        Self { block, position: 0 }
    }

    /// Starts on the block that `fill` puts in the old one's storage.
    pub fn refill(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        fill(&mut self.block);
        self.position = 0;
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.position + WORD >= self.block.len()
    }

    #[inline(always)]
    fn word(&self) -> u64 {
        // As a narrower number, the position is seen not to overflow.
        let start = self.position as u32 as usize;
        match self.block.get(start..start + WORD).and_then(|bytes| bytes.try_into().ok()) {
            Some(bytes) => u64::from_le_bytes(bytes),
            None => {
                std::hint::cold_path();
                0
            }
        }
    }

    #[inline(always)]
    pub fn number(&mut self) -> u64 {
        let word = self.word();
        let extra = word as u32 & 7;
        self.position += 1 + extra as usize;
        if word == u64::MAX {
            std::hint::cold_path();
            let value = self.word();
            self.position += WORD;
            return value;
        }
        (word & MASKS[extra as usize]) >> LENGTH_BITS
    }

    #[inline(always)]
    pub fn index(&mut self) -> usize {
        self.number() as usize
    }

    #[inline(always)]
    pub fn optional_index(&mut self) -> Option<usize> {
        self.index().checked_sub(1)
    }

    #[inline(always)]
    pub fn near(&mut self, base: u64) -> u64 {
        let folded = self.number();
        base.wrapping_add(folded >> 1 ^ (folded & 1).wrapping_neg())
    }

    #[inline(always)]
    pub fn next(&mut self, last: &mut u64) -> u64 {
        *last = self.near(*last);
        *last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back_unchanged() {
        let values = Vec::from_iter((0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, u64::MAX >> bit, !0 << bit]));
        let (mut encoder, mut last) = (Encoder::default(), 0);
        for &value in &values {
            encoder.number(value);
            encoder.next(&mut last, value);
        }
        let (mut decoder, mut last) = (Decoder::new(encoder.take()), 0);
        for &value in &values {
            assert!(!decoder.is_at_end());
            assert_eq!((decoder.number(), decoder.next(&mut last)), (value, value));
        }
        assert!(decoder.is_at_end());
        assert_eq!([(); 20].map(|()| decoder.number()), [0; 20]);
    }
}
