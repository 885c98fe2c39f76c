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

/// Three significant digits, as model cards give them: `768`, `25.6M`, `6.74B`.
pub fn compact(number: u64) -> String {
    let mut scaled = number as f64;
    let mut units = ["", "K", "M", "B", "T"].as_slice();
    while scaled >= 999.5 && units.len() > 1 {
        (scaled, units) = (scaled / 1000.0, &units[1..]);
    }
    let decimals = if number < 1000 { 0 } else { usize::from(scaled < 99.95) + usize::from(scaled < 9.995) };
    format!("{scaled:.decimals$}{}", units[0])
}

/// A part of a whole, never rounded to all or nothing: `<0.1%`, `2.5%`, `67%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent < 0.1 => "<0.1%".to_owned(),
        percent if percent < 9.95 => format!("{percent:.1}%"),
        percent if (99.5..99.999).contains(&percent) => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!([999, 1000, 999_600, 25_557_032].map(compact), ["999", "1.00K", "1.00M", "25.6M"]);
        assert_eq!([0.0001, 0.025, 0.997, 1.0].map(percent), ["<0.1%", "2.5%", ">99%", "100%"]);
    }
}
