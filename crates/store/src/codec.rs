//! Numbers as words of 32 bits, which nearly all differences of times fit. Varints would take less room, and three
//! times the instructions.

const WORD: usize = 4;
/// This word is followed by a number that no word can hold, in two more.
const ESCAPE: u32 = 1 << 31;

#[derive(Default)]
pub struct Encoder(Vec<[u8; WORD]>);

impl Encoder {
    #[inline(always)]
    pub fn number(&mut self, value: u64) {
        // Small negative numbers fit too, as words with their sign.
        match i32::try_from(value as i64) {
            Ok(word) if word as u32 != ESCAPE => self.0.push(word.to_le_bytes()),
            _ => self.escaped(value),
        }
    }

    #[cold]
    fn escaped(&mut self, value: u64) {
        self.0.extend([ESCAPE, value as u32, (value >> 32) as u32].map(u32::to_le_bytes));
    }

    #[inline(always)]
    pub fn index(&mut self, index: usize) {
        self.number(index as u64);
    }

    #[inline(always)]
    pub fn optional_index(&mut self, index: Option<usize>) {
        self.number(index.map_or(0, |index| index as u64 + 1));
    }

    /// Writes `value` as its distance either way from `base`.
    #[inline(always)]
    pub fn near(&mut self, base: u64, value: u64) {
        self.number(value.wrapping_sub(base));
    }

    /// Writes `value` as its distance from `last`, whose place it then takes.
    #[inline(always)]
    pub fn next(&mut self, last: &mut u64, value: u64) {
        self.near(std::mem::replace(last, value), value);
    }

    #[inline]
    pub fn bytes_written(&self) -> usize {
        self.0.len() * WORD
    }

    /// Returns the block, and starts another.
    pub fn take(&mut self) -> Vec<u8> {
        let block = self.0.as_flattened().to_vec();
        self.0.clear();
        block
    }
}

/// Reads a block that an [`Encoder`] wrote. Past its end every number is 0, so a damaged block cannot cause a panic.
#[derive(Default)]
pub struct Decoder {
    block: Vec<u8>,
    /// The count of words that have been read.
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
        self.position >= self.block.len() / WORD
    }

    #[inline(always)]
    fn word(&mut self) -> u32 {
        let Some(&word) = self.block.as_chunks().0.get(self.position) else {
            std::hint::cold_path();
            return 0;
        };
        self.position += 1;
        u32::from_le_bytes(word)
    }

    #[inline(always)]
    pub fn number(&mut self) -> u64 {
        match self.word() {
            ESCAPE => {
                std::hint::cold_path();
                u64::from(self.word()) | u64::from(self.word()) << 32
            }
            word => word as i32 as u64,
        }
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
        base.wrapping_add(self.number())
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
