//! Numbers as people read them.

/// `25,557,032`
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 operator`, `2,048 operators`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `97.5 MiB`
pub fn bytes(size: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match size.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{size} B"),
        power => format!("{:.1} {}", size as f64 / 1024f64.powi(power as i32), UNITS[power as usize - 1]),
    }
}

/// A bar of up to `width` columns for `part` of `whole`. Any part but zero shows.
pub fn bar(part: u64, whole: u64, width: usize) -> String {
    let halves = (part as f64 / whole.max(1) as f64 * (2 * width) as f64).ceil() as usize;
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}
