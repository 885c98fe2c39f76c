//! Reading and writing the names of modules.

/// A name's stem and the number that ends it: `layers.` and 3.
pub(super) fn numbered(name: &str) -> Option<(&str, u32)> {
    // Keras's applications count the blocks of a stage in letters: `block2a`.
    if let [.., b'0'..=b'9', letter @ b'a'..=b'z'] = name.as_bytes()
        && name.starts_with("block")
    {
        return Some((&name[..name.len() - 1], u32::from(letter - b'a')));
    }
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
        (Some((stem, _)), Some((other, _))) if stem == other => format!("{first}–{}", &last[stem.len()..]),
        _ => format!("{first} … {last}"),
    }
}

/// The name of a repeat. Where its numbers skip, a range would claim too many: `flows.6, 4, 2, 0`.
pub(super) fn series(names: &[&str]) -> String {
    let (first, last) = (names[0], names[names.len() - 1]);
    let number = |name: &&str| numbered(name).filter(|&(own, _)| Some(own) == stem(first)).map(|(_, number)| number);
    let Some(numbers) = names.iter().map(number).collect::<Option<Vec<_>>>() else { return span(first, last) };
    match numbers[..] {
        _ if numbers.array_windows().all(|[a, b]| a.abs_diff(*b) <= 1) => span(first, last),
        [_, second, _, _, .., end] => format!("{first}, {second} … {end}"),
        _ => numbers[1..].iter().fold(first.to_owned(), |name, number| format!("{name}, {number}")),
    }
}

/// Converters name weights after an operator or a numbered value, with dots that mean nothing: `arith.constant7`,
/// `input.7_bias`.
fn is_made_up(name: &str, last: &str) -> bool {
    let follows_number = last.starts_with(|letter: char| letter.is_ascii_digit()) && !is_index(last);
    let is_mlir =
        ["arith.constant", "std.constant"].iter().any(|it| name.starts_with(it)) || last.starts_with("pseudo_");
    name.contains("::") || follows_number || is_mlir
}

/// The modules that a weight's name puts it in, outermost first. An index stays with its list: `h.0`, `attn`.
pub(super) fn weight_modules(name: &str) -> Vec<&str> {
    if let Some((path, _)) = name.rsplit_once('/') {
        return path.split('/').filter(|part| !part.is_empty()).collect();
    }
    let Some((path, _)) = name.rsplit_once('.').filter(|&(_, last)| !is_made_up(name, last)) else { return Vec::new() };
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

/// Whether a class only holds other modules.
pub fn is_container(class: &str) -> bool {
    matches!(class, "" | "Sequential" | "ModuleList" | "ModuleDict")
}
