//! Numbers as people read them: three figures and a unit. What is unknown is a dash.

use clscope_model::count_of;
use clscope_model::units::scaled;
pub use clscope_model::units::{UNKNOWN, bytes, time};

pub fn rate(bytes_per_second: Option<f64>) -> String {
    bytes_per_second.map_or(UNKNOWN.to_owned(), |rate| match rate / 1e9 {
        rate @ ..0.01 => format!("{rate:.4} GB/s"),
        rate => scaled(rate, 1.0, &["GB/s"]),
    })
}

pub fn count(count: u64) -> String {
    count_of(count, "")
}

pub fn large_count(count: u64) -> String {
    scaled(count as f64, 1000.0, &["", "k", "M", "G", "T"]).replace(' ', "")
}

pub fn share(share: impl Into<Option<f64>>) -> String {
    share.into().filter(|share| share.is_finite()).map_or(UNKNOWN.to_owned(), |share| format!("{:.1}%", share * 100.0))
}

/// A bar that is `width` cells long for a share of 1.
pub fn bar(share: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (width * 8) as f64).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let times = [0, 999, 1_000, 9_996, 999_600, 61_230_000_000, 5_400_000_000_000].map(time);
        assert_eq!(times, ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "1.00 ms", "61.2 s", "1.50 h"]);
        assert_eq!([bytes(4), bytes(16_777_216), bytes(None)], ["4 B", "16.8 MB", "-"]);
    }
}
