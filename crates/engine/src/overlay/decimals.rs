//! Numbers as spreadsheets write them. A column uses one decimal mark throughout.

const BLANKS: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"];

pub fn is_blank(cell: &str) -> bool {
    BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}

/// Whether a cell is a number with either decimal mark.
pub fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

/// The decimal mark of a column, or else a cell that could be read in two ways.
pub fn mark<'a>(cells: impl Iterator<Item = &'a str>, may_group_by_points: bool) -> Result<char, &'a str> {
    let mut doubtful = None;
    for cell in cells {
        match (parse(cell, '.'), parse(cell, ',')) {
            (Some(_), None) => return Ok('.'),
            (None, Some(_)) => return Ok(','),
            (Some(a), Some(b)) if a != b && (may_group_by_points || cell.contains(',')) => {
                _ = doubtful.get_or_insert(cell)
            }
            _ => {}
        }
    }
    doubtful.map_or(Ok('.'), Err)
}

/// A cell such as `1.250` beside whole numbers such as `980`, where nothing shows the decimal mark.
pub fn may_be_thousands<'a>(mut cells: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let doubtful = mark(cells.clone(), true).err();
    doubtful.filter(|_| cells.any(|cell| cell.parse::<i64>().is_ok()))
}

/// The other mark may part thousands, as may spaces and apostrophes. A percentage keeps its figure.
pub fn parse(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.trim_start_matches('\'').trim_end_matches('%').trim().replace('−', "-");
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
    let mut groups = whole.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}']);
    let (first, rest) = (groups.next()?, groups.collect::<Vec<_>>());
    let leading = first.trim_start_matches(['-', '+']);
    let are_thousands = (1..=3).contains(&leading.len())
        && !leading.starts_with('0')
        && rest.iter().all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    let point = if cell.contains(mark) { "." } else { "" };
    let number: f64 = format!("{first}{}{point}{fraction}", rest.concat()).parse().ok()?;
    ((rest.is_empty() || are_thousands) && number.is_finite()).then_some(number)
}
