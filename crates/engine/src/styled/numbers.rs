//! Numbers as people read them.

pub use opscope_view::numbers::{counted, grouped};

/// `97.5 MiB`
pub fn bytes(size: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match size.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{size} B"),
        power => format!("{:.1} {}", size as f64 / 1024f64.powi(power as i32), UNITS[power as usize - 1]),
    }
}

/// `4.5`, `6.56`, `16`
pub fn bits(bits: f64) -> String {
    ((bits * 100.0).round() / 100.0).to_string()
}

/// A bar of up to `width` columns for `part` of `whole`. Any part but zero shows.
pub fn bar(part: u64, whole: u64, width: usize) -> String {
    let halves = (part as f64 / whole.max(1) as f64 * (2 * width) as f64).ceil() as usize;
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}
