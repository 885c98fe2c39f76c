//! A table that costs only what is put in it, for a picture of a small part of a large model.

use std::{
    hash::Hash,
    ops::{Index, IndexMut},
};

use rustc_hash::FxHashMap;

/// Any key that was never set has the default value.
pub struct Sparse<K, V> {
    entries: FxHashMap<K, V>,
    unset: V,
}

impl<K, V: Default> Default for Sparse<K, V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), unset: V::default() }
    }
}

impl<K: Eq + Hash, V> Index<K> for Sparse<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        self.entries.get(&key).unwrap_or(&self.unset)
    }
}

impl<K: Eq + Hash, V: Default> IndexMut<K> for Sparse<K, V> {
    fn index_mut(&mut self, key: K) -> &mut V {
        self.entries.entry(key).or_default()
    }
}
