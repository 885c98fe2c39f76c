//! Finds what a name or pattern on the command line means.

use opscope_passes::modules::{Group, GroupId, Outline};
use wildmatch::WildMatch;

const SUGGESTIONS: usize = 5;

/// A name that matches nothing.
#[derive(Debug, PartialEq, Eq)]
pub struct NoMatch {
    /// What was looked for: `module`, `operator`…
    pub kind: &'static str,
    pub name: String,
    /// The names that were probably meant, the likeliest first.
    pub near: Vec<String>,
}

impl NoMatch {
    pub fn new<'a>(kind: &'static str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let wanted = name.replace(['*', '?'], "").to_lowercase();
        let likeness = |known: &str| {
            let known = known.to_lowercase();
            // People leave out the start of a path more often than its end.
            let start = known.floor_char_boundary(known.len().saturating_sub(wanted.len()));
            let within = if known.contains(&wanted) { 0.9 } else { 0.0 };
            let score = strsim::normalized_damerau_levenshtein(&wanted, &known[start..]).max(within);
            (score * 1000.0) as i32 - known.len().abs_diff(wanted.len()).min(99) as i32
        };
        let mut ranked: Vec<_> =
            known.into_iter().filter(|known| !known.is_empty()).map(|known| (-likeness(known), known)).collect();
        ranked.sort_unstable();
        ranked.dedup();
        let close = ranked.first().map_or(0, |best| best.0 + 250);
        let near = ranked.iter().take(SUGGESTIONS).filter(|known| known.0 <= close).map(|known| known.1.to_owned());
        Self { kind, name: name.to_owned(), near: near.collect() }
    }
}

/// The groups whose whole path a pattern matches; failing that, the end of their path; failing that, their class.
/// Slashes count as dots, so a piece of an ONNX node's name serves too.
pub fn groups_named(outline: &Outline, pattern: &str) -> Result<Vec<GroupId>, NoMatch> {
    let dotted = pattern.trim().trim_matches('/').replace('/', ".");
    let groups = || outline.groups().filter(|(_, group)| group.parent.is_some() && !dotted.is_empty());
    let matching = |pattern: WildMatch, text: fn(&Group) -> &str| {
        let is_match = |group| pattern.matches(text(group)) || pattern.matches(&text(group).replace('–', "-"));
        Some(groups().filter(|(_, group)| is_match(group)).map(|(id, _)| id).collect::<Vec<_>>())
            .filter(|ids| !ids.is_empty())
    };
    // A list such as `layers` is no module of its own; its name stands for its runs.
    let runs = || {
        let is_member = |group: &Group| {
            let stem = group.path.trim_end_matches(|c: char| c.is_ascii_digit() || c == '–').strip_suffix('.');
            stem.is_some_and(|stem| {
                stem.strip_suffix(&dotted).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            })
        };
        let is_outermost =
            |group: &Group| is_member(group) && !group.parent.is_some_and(|parent| is_member(&outline[parent]));
        Some(groups().filter(|(_, group)| is_outermost(group)).map(|(id, _)| id).collect::<Vec<_>>())
            .filter(|ids| !ids.is_empty())
    };
    matching(WildMatch::new(&dotted), |group| &group.path)
        .or_else(|| matching(WildMatch::new_case_insensitive(&format!("*.{dotted}")), |group| &group.path))
        .or_else(runs)
        .or_else(|| matching(WildMatch::new_case_insensitive(&dotted), |group| &group.path))
        .or_else(|| matching(WildMatch::new_case_insensitive(&dotted), |group| &group.class))
        .ok_or_else(|| NoMatch::new("module", pattern, groups().flat_map(|(_, group)| [&*group.path, &*group.class])))
}
