//! Hashes that stand for what they are made of, and so must not collide as a table's quick ones may.

use std::hash::{DefaultHasher, Hash, Hasher};

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
