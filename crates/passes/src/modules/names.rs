//! Reading and writing the names of modules.

/// A name's stem and the number that ends it: `layers.` and 3.
pub(super) fn numbered(name: &str) -> Option<(&str, u32)> {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

pub(super) fn stem(name: &str) -> Option<&str> {
    numbered(name).map(|(stem, _)| stem)
}

pub(super) fn is_index(name: &str) -> bool {
    stem(name) == Some("")
}

pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}

/// The name of a run of modules: `layers.1–31`, `left … right`, or the one name that all have.
pub(super) fn span(first: &str, last: &str) -> String {
    match (numbered(first), numbered(last)) {
        _ if first == last => first.to_owned(),
        (Some((stem, _)), Some((other, end))) if stem == other => format!("{first}–{end}"),
        _ => format!("{first} … {last}"),
    }
}

/// The modules that a weight's name puts it in, outermost first. An index stays with its list: `h.0`, `attn`.
pub(super) fn weight_modules(name: &str) -> Vec<&str> {
    if let Some((path, _)) = name.rsplit_once('/') {
        return path.split('/').filter(|part| !part.is_empty()).collect();
    }
    let Some((path, _)) = name.rsplit_once('.').filter(|_| !name.contains("::")) else { return Vec::new() };
    let (mut modules, mut rest) = (Vec::new(), path);
    while !rest.is_empty() {
        let mut parts = rest.split('.');
        let head = parts.next().map_or(0, str::len);
        let end = head + parts.next().filter(|part| is_index(part)).map_or(0, |index| index.len() + 1);
        modules.extend(Some(&rest[..end]).filter(|module| !module.is_empty()));
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    modules
}
