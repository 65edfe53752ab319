//! Before 4.0, PoCL runs a function that has no line table. The same file holds an unused debug copy,
//! compiled from the same code, that has one. So instructions borrow their lines from their matches.

use std::time::{Duration, Instant};

use similar::{Algorithm, capture_diff_slices_deadline};

use super::Decoded;

/// A longer stretch with no counterpart is left without lines.
const LONGEST_GUESS: usize = 24;
/// After this, the matching settles for a rougher answer.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The symbol of a function's debug copy.
pub fn name_of(symbol: &str) -> Option<&str> {
    symbol.strip_suffix("_workgroup").or_else(|| symbol.strip_suffix("_workgroup_fast"))
}

/// For each instruction of `running`, the address of its counterpart in `copy`.
pub fn match_up(running: &[Decoded], copy: &[Decoded]) -> Vec<Option<u64>> {
    let mnemonics = |code: &[Decoded]| code.iter().map(|instruction| instruction.mnemonic() as u32).collect::<Vec<_>>();
    let changes = capture_diff_slices_deadline(
        Algorithm::Myers,
        &mnemonics(running),
        &mnemonics(copy),
        Some(Instant::now() + TIME_LIMIT),
    );
    let mut matches = vec![None; running.len()];
    let mut next_in_copy = 0;
    for change in changes {
        let (own, length) = (change.old_range(), change.new_range().len());
        // Where the two differ, registers were spilled or instructions reordered, but the place is the same.
        if own.len() <= length + LONGEST_GUESS {
            for (step, index) in own.clone().enumerate() {
                matches[index] = copy.get(next_in_copy + step * length / own.len()).map(Decoded::address);
            }
        }
        next_in_copy += length;
    }
    matches
}
