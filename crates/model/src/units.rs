//! Times and sizes as messages give them: three figures and a unit. What is unknown is a dash.

pub const UNKNOWN: &str = "-";

/// The value in the largest of `units` that keeps it under 1,000. Each is `step` times the one before.
pub fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = match value {
        _ if unit == 0 && value.fract() == 0.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn time(ns: impl Into<Option<u64>>) -> String {
    match ns.into() {
        None => UNKNOWN.to_owned(),
        Some(ns @ 3_600_000_000_000..) => format!("{:.2} h", ns as f64 / 3.6e12),
        Some(ns) => scaled(ns as f64, 1000.0, &["ns", "µs", "ms", "s"]),
    }
}

pub fn bytes(bytes: impl Into<Option<u64>>) -> String {
    bytes.into().map_or(UNKNOWN.to_owned(), |bytes| scaled(bytes as f64, 1000.0, &["B", "kB", "MB", "GB", "TB"]))
}
