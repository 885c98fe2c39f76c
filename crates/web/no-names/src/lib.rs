//! All that the Python parser asks of `unicode_names2`, without its table. So `"\N{…}"` is a syntax error.

pub fn character(_name: &str) -> Option<char> {
    None
}
