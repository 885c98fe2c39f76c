//! Sentences that were written for a terminal, made fit for a page.

/// Drops the clauses that name a flag or a command.
pub fn without_commands(advice: &str) -> String {
    let is_flag = |word: &str| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic));
    let names_one = |clause: &str| clause.contains("`opscope ") || clause.split([' ', '`', '(']).any(is_flag);
    advice.split("; ").filter(|clause| !names_one(clause)).collect::<Vec<_>>().join("; ")
}

/// The same for a warning, whose first clause is its statement.
pub fn for_page(warning: &str) -> String {
    match warning.split_once("; ").map(|(statement, advice)| (statement, without_commands(advice))) {
        Some((statement, advice)) if advice.is_empty() => statement.to_owned(),
        Some((statement, advice)) => format!("{statement}; {advice}"),
        None => warning.to_owned(),
    }
}
