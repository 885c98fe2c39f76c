//! The documents that `--json` prints.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    members: T,
}

/// The version, then the members of a struct or map.
pub fn document(members: impl Serialize) -> String {
    serde_json::to_string_pretty(&Versioned { version: 1, members }).expect("documents have only string keys")
}

/// A document of one list.
pub fn list_document(key: &str, items: &[impl Serialize]) -> String {
    document(BTreeMap::from([(key, items)]))
}
