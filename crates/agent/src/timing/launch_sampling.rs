//! Launch sampling: which launches `--time-every N` times.
//!
//! Of every N launches of a kernel, one is drawn. Taking each Nth would miss a cost that comes in a cycle. Kernels that
//! collide in these tables share a count, which leaves each launch its chance of one in N.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use clscope_format::api::Function::{self, clEnqueueCopyBuffer, clEnqueueReadBuffer, clEnqueueWriteBuffer};
use clscope_format::api::param;

const BITS: u32 = 12;
/// Kernel objects that collide in [`PLACES`] are taken for one kind, and then share their streaks.
const HANDLE_BITS: u32 = 15;

/// A kind of command: a hash of a kernel's name, or of a function and the magnitude of its size.
pub type Kind = u16;
pub const KINDS: usize = 1 << BITS;

/// Each kernel object's place in [`LAUNCHES`]. That goes by name, since some libraries create an object for every launch.
static PLACES: [AtomicU16; 1 << HANDLE_BITS] = [const { AtomicU16::new(0) }; _];
static LAUNCHES: [AtomicU64; 1 << BITS] = [const { AtomicU64::new(0) }; _];

pub fn note_kernel(handle: u64, name: &[u8]) {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    place_of(handle).store(bucket(hasher.finish()) as u16, Relaxed);
}

#[inline]
pub fn kind_of_kernel(handle: u64) -> Kind {
    place_of(handle).load(Relaxed)
}

#[inline]
fn place_of(handle: u64) -> &'static AtomicU16 {
    &PLACES[hash_of_bits(handle, HANDLE_BITS)]
}

/// The kind of the command that a call enqueues.
#[inline(always)]
pub fn kind_of(function: Function, args: &[u64]) -> Kind {
    let bytes = match (function.spec().kernel, function) {
        (Some(kernel), _) => return kind_of_kernel(args[kernel]),
        (_, clEnqueueReadBuffer | clEnqueueWriteBuffer) => args[param::clEnqueueReadBuffer::size],
        (_, clEnqueueCopyBuffer) => args[param::clEnqueueCopyBuffer::size],
        _ => 0,
    };
    bucket((function as u64) << 8 | u64::from(bytes.leading_zeros())) as Kind
}

#[inline]
pub fn is_chosen(handle: u64, every: u32) -> bool {
    let place = kind_of_kernel(handle);
    is_drawn(LAUNCHES[usize::from(place)].fetch_add(1, Relaxed), place.into(), every.into())
}

/// Whether a kernel's launch of this number is timed. The first always is, so that every kernel has a time.
fn is_drawn(launch: u64, seed: u64, every: u64) -> bool {
    let round = launch / every;
    launch % every == if round == 0 { 0 } else { scrambled(round << BITS | seed) % every }
}

pub fn bucket(value: u64) -> usize {
    hash_of_bits(value, BITS)
}

fn hash_of_bits(value: u64, bits: u32) -> usize {
    (scrambled(value) >> (u64::BITS - bits)) as usize
}

pub fn scrambled(value: u64) -> u64 {
    let step = |value: u64| (value ^ value >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let value = step(step(value));
    value ^ value >> 32
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_round_has_one_draw_and_no_place_in_it_is_favoured() {
        let drawn = Vec::from_iter((0..32_000).filter(|&launch| super::is_drawn(launch, 7, 8)));
        assert!(drawn.iter().map(|launch| launch / 8).eq(0..4000) && drawn[0] == 0);
        for place in 0..8 {
            let times = drawn.iter().filter(|&launch| launch % 8 == place).count();
            assert!((420..580).contains(&times), "{place}: {times}");
        }
    }
}
