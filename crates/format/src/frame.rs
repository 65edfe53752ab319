//! A frame is a header and some of one thread's records. It can be checked and decoded alone.

use crate::clock::SyncPoint;

pub const MAGIC: [u8; 4] = *b"\xC1SF1";
pub const HEADER_SIZE: usize = 64;
/// Where the header keeps [`Header::length`], which the agent advances after each record.
pub const LENGTH_OFFSET: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Bytes of whole records after the header.
    pub length: u32,
    /// Numbers the threads of one process. Unlike `thread`, it is never reused.
    pub stream: u32,
    /// Numbers the frames of one stream, from 0.
    pub sequence: u32,
    /// The system's id for the thread.
    pub thread: u64,
    /// The ticks from which the first record's time counts.
    pub start_ticks: u64,
    pub sync: SyncPoint,
    /// The checksum of the records, set when the frame is finalized.
    pub checksum: u64,
}

impl Header {
    pub fn to_bytes(self) -> [u8; HEADER_SIZE] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let words = [
            pair(u32::from_le_bytes(MAGIC), self.length),
            pair(self.stream, self.sequence),
            self.thread,
            self.start_ticks,
            self.sync.ticks,
            self.sync.ns,
            self.checksum,
        ];
        let mut bytes = [0; HEADER_SIZE];
        let (body, own_checksum) = bytes.split_at_mut(HEADER_SIZE - 8);
        body.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        own_checksum.copy_from_slice(&checksum(body).to_le_bytes());
        bytes
    }

    /// The header as it goes into a log, ahead of `records`.
    pub fn finalize(self, records: &[u8]) -> [u8; HEADER_SIZE] {
        Self { length: records.len() as u32, checksum: checksum(records), ..self }.to_bytes()
    }

    /// A header from a log, if it is intact.
    pub fn parse_finalized(bytes: &[u8; HEADER_SIZE]) -> Option<Self> {
        Self::parse_open(bytes).filter(|header| header.to_bytes() == *bytes)
    }

    /// A header from a tail, where the checksums are not kept up to date.
    pub fn parse_open(bytes: &[u8; HEADER_SIZE]) -> Option<Self> {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        bytes.starts_with(&MAGIC).then(|| Self {
            length: (word(0) >> 32) as u32,
            stream: word(1) as u32,
            sequence: (word(1) >> 32) as u32,
            thread: word(2),
            start_ticks: word(3),
            sync: SyncPoint { ticks: word(4), ns: word(5) },
            checksum: word(6),
        })
    }
}

/// Fletcher's sums over 32-bit words: cheap enough to run on the program's own threads.
pub fn checksum(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<4>();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    // A `for` over a chain would not be unrolled.
    let (sum, sum_of_sums) = words.iter().chain([&last]).fold((bytes.len() as u64, 0_u64), |(sum, sums), word| {
        let sum = sum.wrapping_add(u32::from_le_bytes(*word).into());
        (sum, sums.wrapping_add(sum))
    });
    sum_of_sums ^ sum.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_bit_is_noticed() {
        let records: Vec<u8> = (0..45).collect();
        let finalized = Header { stream: 3, sequence: 9, thread: 77, ..Header::default() }.finalize(&records);
        let header = Header::parse_finalized(&finalized).unwrap();
        assert_eq!((header.length, header.stream, header.sequence, header.thread), (45, 3, 9, 77));

        for bit in 0..HEADER_SIZE * 8 {
            let mut damaged = finalized;
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Header::parse_finalized(&damaged), None);
        }
        for bit in 0..records.len() * 8 {
            let mut damaged = records.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_ne!(checksum(&damaged), header.checksum);
        }
    }
}
